"""Seeded inputs that suit each tensor, for when the user gives none."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from edgeagent.arrays import numpy_dtype, to_value
from edgeagent.model.file import Port
from edgeagent.model.graph import Node, Subgraph
from edgehost.inputs import Sample
from edgehost.inputs.metadata import PortMetadata, read_metadata
from edgehost.inputs.tensors import is_quantized, sized_ports

if TYPE_CHECKING:
    from edgehost.job import Job

# A style is a texture, and the range for float inputs whose metadata gives none. Networks trained on pictures
# or sound often answer noise with nothing, so most textures have large features.
STYLES = {
    "noise": ("noise", 0.0, 1.0),
    "smooth": ("smooth", 0.0, 1.0),
    "shapes": ("shapes", 0.0, 1.0),
    "signed noise": ("noise", -1.0, 1.0),
    "signed smooth": ("smooth", -1.0, 1.0),
    "signed shapes": ("shapes", -1.0, 1.0),
    "pixels": ("shapes", 0.0, 255.0),
    "faint": ("noise", -0.01, 0.01),
}
DEFAULT_STYLES = ("noise", "smooth", "shapes")

_WORDS = np.array("the a good bad film cat dog one two runs blue naïve 42".split())  # noqa: SIM905

# Operators that pass integers on unchanged, and the inputs that must be at least 1.
_MOVES = {
    "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "UNPACK", "SPLIT",
    "SPLIT_V", "PACK", "CONCATENATION", "TILE", "GATHER", "REVERSE_V2",
}  # fmt: skip
_POSITIVE = {
    ("TILE", 1), ("FILL", 0), ("BROADCAST_TO", 1), ("DIV", 1), ("FLOOR_DIV", 1), ("FLOOR_MOD", 1), ("RANGE", 1),
    ("RANGE", 2), ("TOPK_V2", 1), ("RESIZE_BILINEAR", 1), ("RESIZE_NEAREST_NEIGHBOR", 1),
}  # fmt: skip


def default_samples(job: Job) -> list[Sample]:
    return [synthesize(job, job.options.seed + number, style) for number, style in enumerate(DEFAULT_STYLES)]


def synthesize(job: Job, seed: int, style: str = "noise") -> Sample:
    random = np.random.default_rng(seed)
    ports = sized_ports(job.signature.inputs, job.options)
    described = read_metadata(job.model, job.signature)[0]
    arrays = [
        _array(job, port, metadata, style, random) for port, metadata in zip(ports, described, strict=True)
    ]
    return Sample(f"{style} {seed}", list(map(to_value, arrays)))


def _array(
    job: Job, port: Port, metadata: PortMetadata, style: str, random: np.random.Generator
) -> np.ndarray:
    texture, low, high = STYLES[style]
    dtype = numpy_dtype(port.dtype)
    if port.dtype == "string":
        sentences = [" ".join(random.choice(_WORDS, random.integers(1, 6))) for _ in np.ndindex(port.shape)]
        return np.array(sentences, object).reshape(port.shape)
    if port.dtype == "bool":
        return random.random(port.shape) < 0.5
    if dtype.kind in "iu":
        if not is_quantized(port) and (dtype.itemsize > 2 or port.shape == ()):
            first, last = _valid_integers(job.graph.subgraphs[job.signature.subgraph], port.index)
            return random.integers(first, last, port.shape, dtype, endpoint=True)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.rint(low + _field(port.shape, texture, random) * (high - low)).astype(dtype)
    if metadata.std and metadata.std[0]:
        low, high = ((level - (metadata.mean or (0,))[0]) / metadata.std[0] for level in (0, 255))
    elif metadata.sample_rate:
        low, high = -1.0, 1.0
    return np.asarray(low + _field(port.shape, texture, random) * (high - low)).astype(dtype)


def _field(shape: tuple[int, ...], texture: str, random: np.random.Generator) -> np.ndarray:
    """Numbers from 0 to 1. Long axes are taken for space or time, and short ones for channels."""
    noise = random.random(shape, np.float32)
    axes = [axis for axis, size in enumerate(shape) if size >= 16][:2]
    if texture == "noise" or not axes:
        return noise
    field = 0.7 * _waves(shape, axes, 4, random) + 0.3 * _waves(shape, axes, 16, random)
    if texture == "shapes":
        field = _paint_shapes(field, axes, random)
    return np.clip(field + 0.06 * (noise - 0.5), 0, 1)


def _waves(shape: tuple[int, ...], axes: list[int], knots: int, random: np.random.Generator) -> np.ndarray:
    """A coarse random grid, interpolated to the full size."""
    field = random.random(
        [knots + 1 if axis in axes else size for axis, size in enumerate(shape)], np.float32
    )
    for axis in axes:
        place = np.linspace(0, knots, shape[axis], endpoint=False, dtype=np.float32)
        left = np.minimum(place.astype(int), knots - 1)
        weight = _along(place - left.astype(np.float32), axis, len(shape))
        field = field.take(left, axis) * (1 - weight) + field.take(left + 1, axis) * weight
    return field


def _paint_shapes(field: np.ndarray, axes: list[int], random: np.random.Generator) -> np.ndarray:
    """Flat ellipses with sharp edges, the large ones first."""
    colour_shape = [1 if axis in axes else size for axis, size in enumerate(field.shape)]
    for radius in np.linspace(0.4, 0.05, 8):
        distance = np.zeros((), np.float32)
        for axis in axes:
            place = np.linspace(0, 1, field.shape[axis], dtype=np.float32) - random.uniform(0.2, 0.8)
            distance = (
                distance + _along(place / float(radius * random.uniform(0.5, 1.2)), axis, field.ndim) ** 2
            )
        np.copyto(field, random.random(colour_shape, np.float32), where=distance < 1)
    return field


def _along(values: np.ndarray, axis: int, rank: int) -> np.ndarray:
    return values.reshape([-1 if number == axis else 1 for number in range(rank)])


def _valid_integers(graph: Subgraph, index: int) -> tuple[int, int]:
    """The least and greatest values that every reader of an integer input accepts. By default, a mask's."""
    readers: dict[int, list[tuple[Node, int]]] = defaultdict(list)
    for node in graph.nodes:
        for slot, tensor in enumerate(node.inputs):
            readers[tensor].append((node, slot))
    table_sizes, is_positive = [], False
    todo, seen = [index], {index}
    while todo:
        for node, slot in readers[todo.pop()]:
            if (size := _table_size(graph, node, slot)) is not None:
                table_sizes.append(size)
            elif (node.op, slot) in _POSITIVE:
                is_positive = True
            elif node.op in _MOVES:
                todo += set(node.outputs) - seen
                seen.update(node.outputs)
    if table_sizes:
        return 0, max(min(table_sizes) - 1, 0)
    return (1, 2) if is_positive else (0, 1)


def _table_size(graph: Subgraph, node: Node, slot: int) -> int | None:
    """How many rows there are to choose from, if this input of the node is an index."""
    if (node.op, slot) == ("EMBEDDING_LOOKUP", 0):
        return min(graph.tensors[node.inputs[1]].shape[:1], default=1)
    table = graph.tensors[node.inputs[0]].shape
    if (node.op, slot) == ("GATHER", 1):
        axis = node.options.axis if node.options else 0
        return table[axis] if -len(table) <= axis < len(table) else 1
    if (node.op, slot) == ("GATHER_ND", 1):
        return min(table[: (graph.tensors[node.inputs[1]].shape or (1,))[-1]], default=1)
    if (node.op, slot) == ("ONE_HOT", 0) and (depth := graph.tensors[node.inputs[1]].data):
        return int.from_bytes(depth[:4], "little")
    return None
