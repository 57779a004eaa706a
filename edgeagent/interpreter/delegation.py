"""Replacing sets of nodes by delegate kernels, which turns an execution plan into the steps that run."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeagent.arrays import numpy_dtype, to_array, to_value
from edgeagent.delegates.base import Delegate, Kernel, Monitor
from edgeagent.errors import Unsupported
from edgeagent.interpreter.nodes import Nodes
from edgeagent.interpreter.operators import OPAQUE_DTYPES, Shape, boxed
from edgeagent.interpreter.order import Edge, Group, predecessors, split
from edgeagent.interpreter.shapes import Shapes
from edgeagent.model.cut import Piece, shared_cutter, shared_model
from edgeagent.model.effects import called_subgraphs, reachable_subgraphs, touches_resources
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import OMITTED, Tensor
from edgeagent.model.schema import CUSTOM_PREFIX
from edgeagent.model.write import write_model
from edgeagent.values import Value


@dataclass(frozen=True, eq=False)
class Delegation:
    """A delegate, and the terms on which it is offered nodes."""

    delegate: Delegate
    wants: Callable[[int], Container[int]]  # The nodes that it would take, by subgraph.
    max_partitions: int | None = None  # For each subgraph. The largest are kept.
    min_nodes: int = 1
    # The nodes on constants that go with the nodes that read them. None: those that it wants.
    carries: Callable[[int], Container[int]] | None = None
    may_refuse: bool = False  # Whether a partition that it refuses passes to the next delegate.

    @property
    def is_accelerator(self) -> bool:
        return self.delegate.config.is_accelerator


@dataclass(eq=False)
class Partition:
    """Nodes that one delegate kernel runs."""

    delegation: Delegation
    piece: Piece
    kernel: Kernel
    tensors: Sequence[Tensor]

    def run(self, *inputs: np.ndarray) -> None:
        tensors = [self.tensors[index] for index in self.piece.inputs]
        values = [as_value(array, tensor) for array, tensor in zip(inputs, tensors, strict=True)]
        for position, value in enumerate(values):
            self.kernel.resize(position, value.shape)
        for position, value in enumerate(values):
            self.kernel.write(position, value)
        self.kernel.invoke()


class Attempt(NamedTuple):
    """All that preparing a partition depends on."""

    delegation: Delegation
    piece: Piece
    shapes: tuple[tuple[int, Shape], ...]
    constants: tuple[tuple[int, bytes], ...]


@dataclass(slots=True)
class Step:
    """One node on the interpreter's own kernels, or a partition on a delegate's."""

    name: str  # The operator, or the delegate's backend.
    nodes: Group
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    partition: Partition | None = None


@dataclass
class Layout:
    """A subgraph, prepared for one set of input shapes and one list of delegates."""

    shapes: Shapes
    steps: list[Step] = field(default_factory=list)
    # What each attempt to prepare a partition gave: a kernel, or the reason for refusing it.
    attempts: dict[Attempt, Partition | str] = field(default_factory=dict)

    def refusals(self, node: int | None = None) -> list[str]:
        """Why delegates refused partitions: all, or those that had this node."""
        return [
            outcome
            for attempt, outcome in self.attempts.items()
            if isinstance(outcome, str) and (node is None or node in attempt.piece.nodes)
        ]

    def close(self, keep: "Layout | None" = None) -> None:
        for attempt, outcome in self.attempts.items():
            if isinstance(outcome, Partition) and not (keep and keep.attempts.get(attempt) is outcome):
                outcome.kernel.close()


class Partitioner:
    """Offers a subgraph's nodes to one delegate after another."""

    def __init__(
        self,
        file: ModelFile,
        nodes: Nodes,
        plan: Sequence[int],
        edges: Sequence[Edge],
        shapes: Shapes,
        monitor: Monitor,
    ) -> None:
        self._file = file
        self._nodes = nodes
        self._source = nodes.source
        self._edges = edges
        self._shapes = shapes
        self._monitor = monitor
        self._folded = set(shapes.folded.values())
        self._plan = [number for number in plan if number not in self._folded]

    def lay_out(self, delegations: Sequence[Delegation], previous: Layout | None) -> Layout:
        """Kernels of the previous layout are used again where nothing that they depend on has changed."""
        layout = Layout(self._shapes)
        groups: list[Group] = [(number,) for number in self._plan]
        taken: dict[int, Partition] = {}
        try:
            for turn, delegation in enumerate(delegations):
                runs = self.runs(delegation, delegations[:turn], groups, taken)
                groups = []
                for is_chosen, members in runs:
                    numbers = tuple(group[0] for group in members)
                    if is_chosen and (partition := self._attempt(delegation, numbers, layout, previous)):
                        taken.update(dict.fromkeys(numbers, partition))
                        groups.append(numbers)
                    else:
                        groups += members
        except BaseException:
            layout.close(keep=previous)
            raise
        for group in groups:
            if partition := taken.get(group[0]):
                name, piece = partition.delegation.delegate.config.backend, partition.piece
                layout.steps.append(Step(name, group, piece.inputs, piece.outputs, partition))
            else:
                node = self._source.nodes[group[0]]
                layout.steps.append(Step(node.op, group, node.inputs, node.outputs))
        return layout

    def runs(
        self,
        delegation: Delegation,
        earlier: Sequence[Delegation],
        groups: Sequence[Group],
        taken: Container[int],
    ) -> list[tuple[bool, list[Group]]]:
        """The groups in a new order, in runs. Those marked true are the delegate's partitions."""
        wanted = delegation.wants(self._nodes.number)
        offered = (number for number in self._plan if number not in taken and number in wanted)
        chosen = {number for number in offered if self._may_take(delegation, earlier, number)}
        runs = split(groups, self._predecessors, chosen)
        sizes = {position: len(members) for position, (is_chosen, members) in enumerate(runs) if is_chosen}
        largest = sorted(sizes, key=lambda position: -sizes[position])[: delegation.max_partitions]
        kept = {position for position in largest if sizes[position] >= delegation.min_nodes}
        return [(position in kept, members) for position, (_, members) in enumerate(runs)]

    def piece(self, delegation: Delegation, numbers: Group) -> Piece:
        """A partition's boundary. Inputs that are known already are among its inputs."""
        members = set(numbers)
        made = sorted(
            {index for number in numbers for index in self._source.nodes[number].outputs} - {OMITTED}
        )
        outputs = made
        if not self._nodes.settings.preserve_all_tensors:
            outputs = [index for index in made if not members.issuperset(self._readers.get(index, ()))]
        carried = _Both(self._folded, (delegation.carries or delegation.wants)(self._nodes.number))
        return shared_cutter(self._file, self._nodes.number).piece(numbers, outputs or made, carried)

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        return predecessors(self._source, self._plan, self._edges)

    @cached_property
    def _readers(self) -> dict[int, list[int | None]]:
        """The nodes that read each tensor. None stands for the subgraph's caller."""
        readers: dict[int, list[int | None]] = {index: [None] for index in self._source.outputs}
        for number in self._plan:
            for index in self._source.nodes[number].inputs:
                readers.setdefault(index, []).append(number)
        return readers

    @cached_property
    def _shared_state(self) -> set[int]:
        """Variable tensors that more than one party sees, and that so cannot move into a delegate."""
        users = Counter(index for node in self._source.nodes for index in set(node.inputs))
        users.update((*self._source.inputs, *self._source.outputs))
        return {index for index in self._nodes.variables if users[index] > 1}

    def _may_take(self, delegation: Delegation, earlier: Sequence[Delegation], number: int) -> bool:
        delegate, node = delegation.delegate, self._source.nodes[number]
        if number in self._nodes.user_kernels:
            return False
        for index in (*node.inputs, *node.outputs):
            if index == OMITTED:
                continue
            dtype = self._source.tensors[index].dtype
            if index in self._shared_state or (dtype in OPAQUE_DTYPES and not delegate.holds_objects):
                return False
            if not delegate.allows_dynamic_tensors and (self._shapes.of[index] is None or dtype == "string"):
                return False
        if node.op.startswith(CUSTOM_PREFIX):
            return True
        model = shared_model(self._file)
        if node.op == "CALL_ONCE" or touches_resources(model, self._source, node):
            return False
        called = reachable_subgraphs(model, [node]) if called_subgraphs(node) else ()
        return all(self._may_claim(delegation, earlier, subgraph) for subgraph in called)

    def _may_claim(self, delegation: Delegation, earlier: Sequence[Delegation], subgraph: int) -> bool:
        """Whether a delegate may have a whole called subgraph: it wants all, and nothing is another's."""
        wanted, others = delegation.wants(subgraph), [other.wants(subgraph) for other in earlier]
        custom_ops = self._nodes.settings.custom_ops
        return all(
            number in wanted
            and node.op.removeprefix(CUSTOM_PREFIX) not in custom_ops
            and not any(number in other for other in others)
            for number, node in enumerate(shared_model(self._file).subgraphs[subgraph].nodes)
        )

    def _attempt(
        self, delegation: Delegation, numbers: Group, layout: Layout, previous: Layout | None
    ) -> Partition | None:
        piece = self.piece(delegation, numbers)
        tensors = self._source.tensors
        known = [index for index in piece.inputs if self._shapes.is_known(index)]
        constants = {
            index: bytes(as_value(self._shapes.value(index), tensors[index]).data) for index in known
        }
        piece = replace(piece, inputs=tuple(index for index in piece.inputs if index not in constants))
        shapes = self._real_shapes(piece, every=not delegation.delegate.allows_dynamic_tensors)
        fixed = () if delegation.delegate.allows_dynamic_tensors else tuple(shapes.items())
        attempt = Attempt(delegation, piece, fixed, tuple(constants.items()))
        outcome = previous and previous.attempts.get(attempt)
        if not outcome:
            try:
                outcome = self._prepare(delegation, piece, shapes, constants)
            except Unsupported as error:
                if not delegation.may_refuse:
                    raise
                outcome = str(error)
        layout.attempts[attempt] = outcome
        return outcome if isinstance(outcome, Partition) else None

    def _real_shapes(self, piece: Piece, every: bool) -> dict[int, Shape]:
        """The static shapes of a piece's tensors: all, or those that the file does not state."""
        shapes = {}
        for number in piece.nodes:
            node = self._source.nodes[number]
            for index in (*node.inputs, *node.outputs):
                if index != OMITTED and (shape := self._shapes.of[index]) is not None:
                    tensor = self._source.tensors[index]
                    if shape != tensor.shape or (every and -1 in (tensor.shape_signature or ())):
                        shapes[index] = shape
        return shapes

    def _prepare(
        self,
        delegation: Delegation,
        piece: Piece,
        shapes: Mapping[int, Shape],
        constants: Mapping[int, bytes],
    ) -> Partition:
        source = self._source
        whole = Piece(tuple(range(len(source.nodes))), source.inputs, source.outputs)
        has_all = len(piece.nodes) == len(source.nodes) and sorted(piece.outputs) == sorted(source.outputs)
        is_as_stated = all(self._shapes.of[index] == source.tensors[index].shape for index in piece.inputs)
        if (
            self._nodes.number == 0
            and has_all
            and is_as_stated
            and list(piece.inputs) == sorted(source.inputs)
        ):
            piece, file = whole, self._file
        else:
            file = write_model(shared_cutter(self._file, self._nodes.number).cut(piece, shapes, constants))
        kernel = delegation.delegate.prepare(file)
        kernel.monitor = self._monitor
        return Partition(delegation, piece, kernel, source.tensors)


@dataclass(frozen=True)
class _Both:
    first: Container[int]
    second: Container[int]

    def __contains__(self, number: object) -> bool:
        return number in self.first and number in self.second


def as_value(array: np.ndarray, tensor: Tensor) -> Value:
    """An array as a delegate takes it: in the tensor's own type, whatever the precision that made it."""
    if tensor.dtype in OPAQUE_DTYPES:
        return Value(tensor.dtype, (), array.item())
    return to_value(array.astype(numpy_dtype(tensor.dtype), copy=False))


def as_array(value: Value) -> np.ndarray:
    return boxed(value.data) if value.dtype in OPAQUE_DTYPES else to_array(value)
