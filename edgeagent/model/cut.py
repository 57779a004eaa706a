"""Cutting a set of nodes out of a model, as a valid model of its own."""

import copy
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from edgeagent.errors import InputError
from edgeagent.model.effects import (
    RANDOM_OPS,
    has_side_effects,
    reachable_subgraphs,
    renumber_calls,
    touches_resources,
)
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import OMITTED, Model, Node, Subgraph, Tensor
from edgeagent.plan import Cut
from edgeagent.values import Bytes

Shapes = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Piece:
    """Where a cut meets the rest of its subgraph. All numbers are the uncut model's."""

    nodes: tuple[int, ...]  # Node i of the cut-out model is nodes[i]. Includes those carried along.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Cutter:
    """Cuts pieces out of one subgraph, each at a cost that grows with the piece and not with the model."""

    def __init__(self, model: Model, subgraph: int = 0) -> None:
        self.model = model
        self.graph = model.subgraphs[subgraph]
        self.producers: dict[int, int] = {}
        self.consumers: dict[int, list[int]] = defaultdict(list)
        self.constant_nodes: set[int] = set()  # They give the same outputs whatever the model's inputs.
        self._inputs = set(self.graph.inputs)
        self._outputs = set(self.graph.outputs)
        self._initializers: list[int] = []
        for number, node in enumerate(self.graph.nodes):
            for index in node.inputs:
                self.consumers[index].append(number)
            if node.op == "CALL_ONCE":
                self._initializers.append(number)
            elif self._gives_constants(node):
                self.constant_nodes.add(number)
            for index in node.outputs:
                self.producers[index] = number
        self.producers.pop(OMITTED, None)

    def piece(
        self, nodes: Iterable[int], outputs: Sequence[int] | None = None, carry: Container[int] | None = None
    ) -> Piece:
        """The boundary of a cut. Inputs and default outputs are in order of tensor index.

        The nodes that make its weights and resource handles are carried along, so that a driver sees the
        same pattern as in the whole model. `carry` limits which may be; the others' results become inputs.
        """
        chosen = set(nodes)
        if not chosen or min(chosen) < 0 or max(chosen) >= len(self.graph.nodes):
            last = len(self.graph.nodes) - 1
            raise InputError(f"A cut needs at least one node, and only nodes from 0 to {last}.")
        if outputs is None:
            outputs = self._default_outputs(chosen)
        for index in outputs:
            if self.producers.get(index) not in chosen:
                raise InputError(
                    f"Tensor {index} cannot be an output of this cut: none of its nodes makes it."
                )
        needed = (chosen - self.constant_nodes) | {self.producers[index] for index in outputs}
        needed = needed or set(chosen)
        if any(touches_resources(self.model, self.graph, self.graph.nodes[number]) for number in needed):
            needed.update(number for number in self._initializers if carry is None or number in carry)
        inputs = set()
        pending = list(needed)
        for number in pending:
            for index in self.graph.nodes[number].inputs:
                producer = self.producers.get(index)
                if producer in needed:
                    continue
                if producer in self.constant_nodes and (
                    carry is None or producer in carry or producer in chosen
                ):
                    needed.add(producer)
                    pending.append(producer)
                elif producer is not None or index in self._inputs:
                    inputs.add(index)
        return Piece(tuple(sorted(needed)), tuple(sorted(inputs)), tuple(outputs))

    def cut(
        self, piece: Piece, shapes: Shapes | None = None, values: Mapping[int, Bytes] | None = None
    ) -> Model:
        """The piece as a model, which shares its constants' bytes.

        `shapes` fixes tensors' real shapes, and `values` turns tensors that are not its inputs into constants.
        """
        shapes, values = shapes or {}, values or {}
        graph = Subgraph(name=self.graph.name)
        renumbered = {OMITTED: OMITTED}

        def keep(index: int) -> int:
            if index not in renumbered:
                tensor = copy.copy(self.graph.tensors[index])
                renumbered[index] = graph.add_tensor(tensor)
                tensor.data = values.get(index, tensor.data)
                if index in shapes:
                    tensor.shape, tensor.shape_signature, tensor.has_rank = tuple(shapes[index]), None, True
                if tensor.quantization and hasattr(tensor.quantization.details, "scales"):
                    # Blockwise quantisation keeps its scales and zero points in tensors of their own.
                    details = copy.copy(tensor.quantization.details)
                    details.scales, details.zeroPoints = keep(details.scales), keep(details.zeroPoints)
                    tensor.quantization = replace(tensor.quantization, details=details)
            return renumbered[index]

        def keep_all(indices: Iterable[int]) -> tuple[int, ...]:
            return tuple(map(keep, indices))

        nodes = [self.graph.nodes[number] for number in piece.nodes]
        called = reachable_subgraphs(self.model, nodes)
        renumber = {old: new for new, old in enumerate(called, 1)}.__getitem__
        graph.inputs = keep_all(piece.inputs)
        for node in nodes:
            moved = copy.copy(renumber_calls(node, renumber))
            moved.inputs, moved.outputs = keep_all(node.inputs), keep_all(node.outputs)
            moved.intermediates = keep_all(node.intermediates)
            graph.nodes.append(moved)
        graph.outputs = keep_all(piece.outputs)
        subgraphs = [graph]
        for number in called:
            inner = self.model.subgraphs[number]
            subgraphs.append(replace(inner, nodes=[renumber_calls(node, renumber) for node in inner.nodes]))
        return Model(subgraphs, description=self.model.description)

    def _gives_constants(self, node: Node) -> bool:
        if node.op in ("VAR_HANDLE", "HASHTABLE"):
            return True
        for index in node.inputs:
            if index != OMITTED and not self._is_constant(index, self.graph.tensors[index]):
                return False
        is_opaque = (
            node.op in RANDOM_OPS or node.op.startswith("CUSTOM:") or has_side_effects(self.graph, node)
        )
        return bool(node.outputs) and not is_opaque

    def _is_constant(self, index: int, tensor: Tensor) -> bool:
        if tensor.is_variable or tensor.dtype == "resource" or index in self._inputs:
            return False
        return tensor.data is not None or self.producers.get(index) in self.constant_nodes

    def _default_outputs(self, chosen: set[int]) -> list[int]:
        """What the rest of the graph reads, but not weights, which each reader makes for itself."""
        made = sorted({index for number in chosen for index in self.graph.nodes[number].outputs} - {OMITTED})
        made = [index for index in made if self.graph.tensors[index].dtype != "resource"]

        def is_read_outside(index: int) -> bool:
            is_weight = self.producers[index] in self.constant_nodes
            return not is_weight and not chosen.issuperset(self.consumers[index])

        wanted = [index for index in made if index in self._outputs or is_read_outside(index)]
        return wanted or [index for index in made if chosen.isdisjoint(self.consumers[index])]


_models: WeakKeyDictionary[ModelFile, tuple[Model, dict[int, Cutter]]] = WeakKeyDictionary()


def shared_model(file: ModelFile) -> Model:
    """The file's graph, parsed once for as long as the file object lives. Do not edit it."""
    if file not in _models:
        _models[file] = file.read(), {}
    return _models[file][0]


def shared_cutter(file: ModelFile, subgraph: int = 0) -> Cutter:
    model = shared_model(file)
    cutters = _models[file][1]
    if subgraph not in cutters:
        cutters[subgraph] = Cutter(model, subgraph)
    return cutters[subgraph]


def cut_piece(file: ModelFile, cut: Cut, signature: str | None = None) -> Piece:
    """The tensors that a cut's kernel takes and gives, in the order of its ports."""
    return shared_cutter(file, file.signature(signature).subgraph).piece(cut.nodes, cut.outputs)


def cut_model(file: ModelFile, cut: Cut, signature: str | None = None) -> Model:
    cutter = shared_cutter(file, file.signature(signature).subgraph)
    return cutter.cut(cutter.piece(cut.nodes, cut.outputs), dict(cut.shapes))
