"""What a tensor is (measurements, indices, ranked rows, chance), as told by the nodes that make it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from edgeagent.model.cut import Cutter
from edgeagent.model.effects import RANDOM_OPS, reachable_subgraphs
from edgeagent.model.graph import Model, Node, Quantization, Tensor

_DETECTOR = "CUSTOM:TFLite_Detection_PostProcess"
_RESHAPES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
_RANKERS = {"TOPK_V2", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", _DETECTOR}
# Rows keep their ranking through these, and through nothing that mixes one row with another.
_ROW_WISE = _RESHAPES | {
    "ADD", "CAST", "CONCATENATION", "DEQUANTIZE", "DIV", "FLOOR_DIV", "FLOOR_MOD", "GATHER", "GATHER_ND", "LOGISTIC",
    "MAXIMUM", "MINIMUM", "MUL", "PACK", "PAD", "PADV2", "QUANTIZE", "SELECT", "SELECT_V2", "SLICE", "SPLIT",
    "SPLIT_V", "STRIDED_SLICE", "SUB", "TILE", "TRANSPOSE", "UNPACK",
}  # fmt: skip
_FINE_STEPS = {"int16": 16}  # Kernels for 16 bits use tables, which are not good to the last bit.
_RANDOM_FLEX = ("Random", "Multinomial", "TruncatedNormal")


class Kind(Enum):
    VALUES = auto()
    IDS = auto()  # Only equality means anything, though rounding upstream may flip a few.
    EXACT = auto()  # Ids that no rounding can reach.
    CHOICE = auto()  # The positions of the best scores. Ties may go either way.
    RANDOM = auto()


@dataclass(frozen=True)
class Role:
    name: str
    kind: Kind = Kind.VALUES
    quantization: Quantization | None = None  # How the array stores real numbers.
    step: float = 0.0  # The gap between neighbouring values, where they were rounded to a grid.
    scores: int | None = None  # For a choice: the tensor that it is made from,
    axis: int = -1  # along this axis,
    sign: int = 1  # taking the greatest (1) or the least (-1).
    ranking: int | None = None  # For rows in order of score, such as detections: the node that ranked them.
    has_batch: bool = False  # Its first axis is a batch, and so never those rows.
    is_count: bool = False  # It tells how many of those rows are filled.
    has_bands: bool = True  # Its small parts are judged apart from its large ones.


def is_quantized(tensor: Tensor) -> bool:
    return "int" in tensor.dtype and bool(tensor.quantization and tensor.quantization.scales)


def is_random(model: Model, node: Node) -> bool:
    inner = (
        found for number in reachable_subgraphs(model, [node]) for found in model.subgraphs[number].nodes
    )
    return any(
        found.op in RANDOM_OPS
        or (found.op.startswith("CUSTOM:") and any(word in found.op for word in _RANDOM_FLEX))
        for found in (node, *inner)
    )


class Roles:
    def __init__(self, cutter: Cutter) -> None:
        self._cutter = cutter
        self._graph = graph = cutter.graph
        self.random: set[int] = set()
        self._rounded = {index for index, tensor in enumerate(graph.tensors) if _holds_reals(tensor)}
        self._rankings: dict[int, int] = {}
        for number, node in enumerate(graph.nodes):
            if not self.random.isdisjoint(node.inputs) or is_random(cutter.model, node):
                self.random.update(node.outputs)
            if not self._rounded.isdisjoint(node.inputs):
                self._rounded.update(node.outputs)
            self._follow_ranking(number, node)

    def of(self, indices: Sequence[int], names: Sequence[str] | None = None) -> list[Role]:
        names = names or [self._graph.tensors[index].name or f"tensor {index}" for index in indices]
        return [self._role(index, name) for index, name in zip(indices, names, strict=True)]

    def _follow_ranking(self, number: int, node: Node) -> None:
        inherited = [self._rankings[index] for index in node.inputs if index in self._rankings]
        if node.op == "TOPK_V2" and not _is_one_list(self._graph.tensors[node.outputs[0]]):
            return  # Its rows are separate lists, each of which must stay in its place.
        if node.op in _RANKERS:
            self._rankings.update(dict.fromkeys(node.outputs, number))
        elif inherited and node.op in _ROW_WISE:
            self._rankings.update(dict.fromkeys(node.outputs, max(inherited)))

    def _role(self, index: int, name: str) -> Role:
        tensor = self._graph.tensors[index]
        role = Role(name, quantization=tensor.quantization if is_quantized(tensor) else None)
        if index in self.random:
            return replace(role, kind=Kind.RANDOM)
        index, node = self._origin(index)
        source = self._graph.tensors[index]
        if node and node.op in ("ARG_MAX", "ARG_MIN"):
            if data := self._graph.tensors[node.inputs[1]].data:
                axis = int.from_bytes(data[:4], "little", signed=True)
                sign = 1 if node.op == "ARG_MAX" else -1
                return replace(role, kind=Kind.CHOICE, scores=node.inputs[0], axis=axis, sign=sign)
        elif node and node.op == "TOPK_V2" and index == node.outputs[1]:
            return replace(role, kind=Kind.CHOICE, scores=node.inputs[0])
        if (ranking := self._rankings.get(index)) is not None:
            ranker = self._graph.nodes[ranking]
            is_batched = ranker.op == "TOPK_V2" and len(self._graph.tensors[ranker.outputs[0]].shape) > 1
            has_batch = is_batched and len(tensor.shape) > 1 and tensor.shape[0] == 1
            role = replace(role, ranking=ranking, has_batch=has_batch)
        if node and node.op == _DETECTOR:
            slot = node.outputs.index(index)
            return replace(role, kind=Kind.IDS if slot == 1 else Kind.VALUES, is_count=slot == 3)
        if source.quantization and is_quantized(source):
            return replace(role, step=max(source.quantization.scales) * _FINE_STEPS.get(source.dtype, 1))
        if _holds_reals(source):
            return replace(role, step=0.0 if _holds_reals(tensor) else 1.0)
        return replace(role, kind=Kind.IDS if index in self._rounded else Kind.EXACT)

    def _origin(self, index: int) -> tuple[int, Node | None]:
        """The tensor, and its maker, before any nodes that only reshape it or change its type."""
        while (number := self._cutter.producers.get(index)) is not None:
            node = self._graph.nodes[number]
            is_cast = node.op == "CAST" and self._graph.tensors[index].dtype != "bool"
            if not (is_cast or node.op in _RESHAPES or node.op == "DEQUANTIZE"):
                return index, node
            if self._cutter.producers.get(node.inputs[0], -1) >= number:
                break
            index = node.inputs[0]
        return index, None


def _is_one_list(tensor: Tensor) -> bool:
    return math.prod(tensor.shape[:-1]) == 1


def _holds_reals(tensor: Tensor) -> bool:
    return "float" in tensor.dtype or "complex" in tensor.dtype or is_quantized(tensor)
