"""What is known before an inference: the shapes of tensors, and the values that no input can change."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from edgeagent.arrays import blank
from edgeagent.errors import Unsupported
from edgeagent.flex.registry import keeps_shape
from edgeagent.interpreter.nodes import Nodes
from edgeagent.interpreter.operators import OPAQUE_DTYPES, Shape
from edgeagent.model.effects import RANDOM_OPS
from edgeagent.model.graph import OMITTED, Node, Tensor

_SHAPE_READERS = ("SHAPE", "RANK")


class Shapes:
    """Prepares the nodes of a plan, in order, for one set of input shapes.

    A numpy kernel is prepared by running it on zeros. Where the file states a shape, that is taken instead:
    it costs nothing, and a wrong one only makes a tensor dynamic. But a node that reads a shape is folded
    into a constant, so in a graph that has one the file is not trusted, and every shape `is_exact`.
    """

    def __init__(
        self,
        nodes: Nodes,
        plan: Sequence[int],
        inputs: Mapping[int, Shape | None],
        ordered: Container[int],
        is_lazy: bool,
    ) -> None:
        """`ordered` nodes must keep their place, and so are never folded. If `is_lazy`, only constants are."""
        self._nodes = nodes
        self._tensors = nodes.source.tensors
        self.of: list[Shape | None] = [tensor.shape for tensor in self._tensors]  # None: dynamic.
        self.is_exact = not is_lazy and any(
            nodes.source.nodes[number].op in _SHAPE_READERS for number in plan
        )
        self.folded: dict[int, int] = {}  # The tensors computed ahead of an inference, each with its node.
        self.failure: Exception | None = None  # The first node that these shapes do not suit.
        self._values: dict[int, np.ndarray] = {}
        for index, shape in inputs.items():
            self.of[index] = shape
        for number in plan:
            node = nodes.source.nodes[number]
            if is_lazy and not all(map(self.is_known, nodes.inputs_of(number))):
                self._record(node, None)
            else:
                self._prepare(number, node, may_fold=number not in ordered)
        nodes.reseed()

    def is_known(self, index: int) -> bool:
        return index in self.folded or index in self._nodes.constants

    def value(self, index: int) -> np.ndarray:
        """A known tensor's value. Folded nodes run when first needed, so weights that a delegate takes never do."""
        if index not in self.folded:
            return self._nodes.constant(index)
        pending = [index]
        while pending:
            if pending[-1] in self._values:
                pending.pop()
                continue
            number = self.folded[pending[-1]]
            node = self._nodes.source.nodes[number]
            needed = () if node.op in _SHAPE_READERS else node.inputs
            if missing := [other for other in needed if other in self.folded and other not in self._values]:
                pending += missing
            else:
                results = self._nodes.run(number, self._stand_ins(node, 0))
                self._values.update(zip(node.outputs, results, strict=True))
        return self._values[index]

    def _prepare(self, number: int, node: Node, may_fold: bool) -> None:
        inputs = [i for i in self._nodes.inputs_of(number) if self._tensors[i].dtype != "resource"]
        shapes = None
        if all(self.of[index] is not None for index in inputs):
            try:
                shapes = self._output_shapes(number, node, inputs)
            except Unsupported as error:
                self.failure = self.failure or error
        self._record(node, shapes)
        is_pure = number in self._nodes.shape_inputs and node.op not in RANDOM_OPS
        if may_fold and is_pure and shapes and (node.op in _SHAPE_READERS or all(map(self.is_known, inputs))):
            self.folded.update(dict.fromkeys(node.outputs, number))

    def _record(self, node: Node, shapes: Sequence[Shape | None] | None) -> None:
        for position, index in enumerate(node.outputs):
            if index != OMITTED:
                is_opaque = self._tensors[index].dtype in OPAQUE_DTYPES
                self.of[index] = shapes[position] if shapes and not is_opaque else None

    def _output_shapes(self, number: int, node: Node, inputs: list[int]) -> Sequence[Shape | None] | None:
        if user_kernel := self._nodes.user_kernels.get(number):
            try:
                given = user_kernel.prepare([None if i == OMITTED else self.of[i] for i in node.inputs])
                if given is None:
                    return None
                return [tuple(shape) for shape, _ in zip(given, node.outputs, strict=True)]
            except Exception as error:
                raise self._nodes.failure(number, error) from error
        if keeps_shape(node):
            return [self.of[node.inputs[0]]]
        positions = self._nodes.shape_inputs.get(number)
        if positions and not all(self.is_known(node.inputs[position]) for position in positions):
            return None
        stated = None
        if not self.is_exact and all(self.of[index] == self._tensors[index].shape for index in inputs):
            stated = [
                _stated_shape(self._tensors[index], any_batch=positions == ()) for index in node.outputs
            ]
        if positions is None or (stated and None not in stated):
            return stated
        try:
            results = self._nodes.run(number, self._stand_ins(node, 0))
        except Unsupported:
            # Zeros are valid indices but not valid divisors.
            results = self._nodes.run(number, self._stand_ins(node, 1))
        return [result.shape for result in results]

    def _stand_ins(self, node: Node, fill: int) -> list[np.ndarray | None]:
        """The node's inputs: their values if known, else arrays of the right shape and type."""
        arrays: list[np.ndarray | None] = []
        for index in node.inputs:
            if index == OMITTED:
                arrays.append(None)
            elif self.is_known(index) and node.op not in _SHAPE_READERS:
                arrays.append(self.value(index))
            else:
                array = blank(self.of[index] or (), self._nodes.dtype(index))
                if fill and not array.dtype.hasobject:
                    array.fill(fill)
                arrays.append(array)
        return arrays


def _stated_shape(tensor: Tensor, any_batch: bool) -> Shape | None:
    """The file's shape, if it is a real one. Converters write an empty one, or 1, for what they do not know."""
    signature = tensor.shape_signature or ()
    return tensor.shape if tensor.shape and -1 not in (signature[1:] if any_batch else signature) else None
