"""The tools with which a rule replaces a node. Tensors keep their indices; new ones are appended."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgeagent.kernels import constant_array
from edgeagent.model.graph import OMITTED, Model, Node, Tensor
from edgeagent.model.schema import schema

Rule = Callable[["Editor", Node], Node | None]

_UNPACKING = ("DENSIFY", "DEQUANTIZE")
_TIED_TO_NUMBERING = ("model_control_dependencies", "OfflineMemoryAllocation")


class Editor:
    def __init__(self, model: Model, subgraph: int) -> None:
        self._model, self._graph = model, model.subgraphs[subgraph]
        self.tensors = self._graph.tensors
        self._producers = {index: node for node in self._graph.nodes for index in node.outputs}
        self._replacements: dict[int, list[Node]] = {}
        self._before: list[Node] = []

    def replace(self, number: int, rule: Rule) -> bool:
        self._before = []
        if (node := rule(self, self._graph.nodes[number])) is not None:
            self._replacements[number] = [*self._before, node]
        return node is not None

    def stored(self, index: int) -> Tensor | None:
        """The constant behind a tensor, which may be sparse or narrower than the tensor itself."""
        if index == OMITTED:
            return None
        steps = self._unpacking(index)
        tensor = self.tensors[steps[-1].inputs[0] if steps else index]
        is_blockwise = tensor.quantization and tensor.quantization.details
        return None if tensor.data is None or is_blockwise else tensor

    def with_values(self, index: int, change: Callable[[np.ndarray, int], np.ndarray]) -> int:
        """A new, dense tensor like this constant one. `change` gets the stored values and the stored zero."""
        stored = self.stored(index)
        assert stored is not None
        zero_points = stored.quantization.zero_points if stored.quantization else ()
        array = change(constant_array(stored), zero_points[0] if zero_points else 0)
        new = self._add(stored, array.shape, dtype=array.dtype.name, data=array.tobytes())
        for step in self._unpacking(index):
            if step.op == "DEQUANTIZE":
                widened = self._add(self.tensors[index], array.shape)
                self._before.append(replace(step, inputs=(new,), outputs=(widened,)))
                return widened
        return new

    def reshaped(self, index: int, shape: Sequence[int]) -> int:
        """A new tensor with this one's values. One size may be -1."""
        known = np.prod([size for size in shape if size != -1], dtype=int)
        sizes = [int(np.prod(self.tensors[index].shape) // known) if size == -1 else size for size in shape]
        new = self._add(self.tensors[index], sizes, shape_signature=tuple(shape) if -1 in shape else None)
        self._before.append(self.reshape_node(index, new, shape))
        return new

    def reshape_node(self, source: int, target: int, shape: Sequence[int]) -> Node:
        name = f"{self.tensors[target].name}/shape"
        sizes = self._graph.add_tensor(Tensor(name, "int32", (len(shape),), np.array(shape, "<i4").tobytes()))
        return Node("RESHAPE", (source, sizes), (target,), schema.ReshapeOptionsT(list(shape)))

    def finish(self) -> Model:
        """The edited model, without the weights that nothing reads any more."""
        graph = self._graph
        was_read = {index for node in graph.nodes for index in node.inputs}
        nodes = [
            new for number, node in enumerate(graph.nodes) for new in self._replacements.get(number, [node])
        ]
        read, graph.nodes = {OMITTED, *graph.inputs, *graph.outputs}, []
        for node in reversed(nodes):
            if node.op not in _UNPACKING or not read.isdisjoint(node.outputs):
                graph.nodes.append(node)
                read.update(node.inputs, node.outputs)
        graph.nodes.reverse()
        for index in was_read - read:
            self.tensors[index] = Tensor(f"unused_{index}", "float32", (1,))
        for name in _TIED_TO_NUMBERING:
            self._model.metadata.pop(name, None)
        return self._model

    def _unpacking(self, index: int) -> list[Node]:
        """The nodes that make a tensor by unpacking another, the last one first."""
        steps: list[Node] = []
        while (node := self._producers.get(index)) and node.op in _UNPACKING and len(steps) < len(_UNPACKING):
            steps.append(node)
            index = node.inputs[0]
        return steps

    def _add(self, like: Tensor, shape: Sequence[int], **changes: object) -> int:
        fields: dict = {"shape_signature": None, "sparsity": None, "data": None, **changes}
        name = f"{like.name}/rewritten_{len(self.tensors)}"
        return self._graph.add_tensor(replace(like, name=name, shape=tuple(shape), **fields))
