"""Operators that make, reshape, slice, gather and scatter tensors of any type."""

from functools import partial
from typing import Any

import numpy as np

from edgeagent.arrays import blank
from edgeagent.flex.registry import Site, flex, flex_table
from edgeagent.kernels.operators import creation, layout, scatter, slicing
from edgeagent.kernels.operators.gather import coordinates, gather, gather_nd, nonnegative
from edgeagent.kernels.windows import pad

flex("Identity", "Snapshot", "StopGradient", holds_objects=True)(lambda value: [value])
flex("IdentityN", holds_objects=True)(lambda *values: values)

flex_table(
    {
        "BatchToSpaceND": layout.batch_to_space,
        "BroadcastArgs": creation.broadcast_shape,
        "BroadcastTo": lambda values, shape: np.broadcast_to(values, shape.tolist()),
        "ConcatV2": lambda *arrays: np.concatenate(arrays[:-1], arrays[-1].item()),
        "ExpandDims": lambda values, axis: np.expand_dims(values, axis.item()),
        "Fill": creation.fill,
        "Gather": lambda values, indices: gather(values, indices),
        "GatherV2": lambda values, indices, axis, *, batch_dims=0: gather(
            values, indices, axis.item(), batch_dims
        ),
        "InvertPermutation": lambda order: order.argsort(),
        "MirrorPad": lambda values, widths, *, mode: np.pad(values, widths, mode.decode().lower()),
        "OneHot": lambda indices, depth, on, off, *, axis=-1: creation.one_hot(indices, depth, on, off, axis),
        "OnesLike": lambda values: np.ones_like(values),
        "Pack": lambda *parts, axis=0: np.stack(parts, axis),
        "Pad": lambda values, widths: pad(values, widths.tolist(), blank((), values.dtype).item()),
        "PadV2": lambda values, widths, fill: pad(values, widths.tolist(), fill.item()),
        "Rank": lambda values: values.ndim,
        "Reshape": lambda values, shape: values.reshape(shape.tolist()),
        "ReverseV2": lambda values, axes: np.flip(values, axes.tolist()),
        "Roll": lambda values, shifts, axes: np.roll(values, shifts.tolist(), axes.tolist()),
        "Shape": lambda values: np.array(values.shape, np.int64),
        "ShapeN": lambda *arrays: [np.array(values.shape, np.int64) for values in arrays],
        "Size": lambda values: values.size,
        "Slice": slicing.slice_block,
        "SpaceToBatchND": lambda values, blocks, widths: layout.space_to_batch(values, blocks, widths),
        "Split": lambda axis, values, *, num_split: slicing.split(values, num_split, axis.item()),
        "SplitV": slicing.split_sizes,
        "Squeeze": lambda values, *, squeeze_dims=(): values.squeeze(tuple(squeeze_dims) or None),
        "Tile": layout.tile,
        "Transpose": layout.transpose,
        "Unpack": lambda values, *, axis=0: slicing.unstack(values, axis),
        "Where": lambda values: np.argwhere(values),
        "ZerosLike": lambda values: blank(values.shape, values.dtype),
    },
    is_literal=True,
)
flex_table(
    {"GatherNd": gather_nd, "ScatterNd": scatter.scatter_nd},
    only={"bad_indices_policy": lambda policy: policy != b"IGNORE"},
)


@flex("Range")
def _range(start: np.ndarray, limit: np.ndarray, step: np.ndarray) -> np.ndarray:
    """TensorFlow multiplies the step, where LiteRT adds it up."""
    count = len(creation.number_range(start, limit, step))
    return start + np.arange(count, dtype=start.dtype) * step


@flex("ReverseSequence")
def _reverse_sequence(values: np.ndarray, lengths: np.ndarray, *, seq_dim: int, batch_dim: int = 0) -> Any:
    return layout.reverse_sequence(values, lengths, seq_dim, batch_dim)


@flex("StridedSlice", "TensorStridedSliceUpdate", is_literal=True)
def _strided_slice(
    values: np.ndarray,
    begin: np.ndarray,
    end: np.ndarray,
    strides: np.ndarray,
    update: np.ndarray | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> np.ndarray:
    # Unlike LiteRT, TensorFlow takes a single index from `begin` whatever the mask says.
    masks = begin_mask & ~shrink_axis_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    index = slicing.slice_index(begin.tolist(), end.tolist(), strides.tolist(), *masks)
    if update is None:
        return values[index]
    result = values.copy()
    result[index] = update
    return result


def _scatter_into(
    combine: np.ufunc | None, values: np.ndarray, indices: np.ndarray, updates: np.ndarray
) -> Any:
    result = values.copy()
    if combine:
        combine.at(result, coordinates(indices), updates)
    else:
        result[coordinates(indices)] = updates
    return result


flex_table(
    {
        "TensorScatterUpdate": partial(_scatter_into, None),
        "TensorScatterAdd": partial(_scatter_into, np.add),
        "TensorScatterSub": partial(_scatter_into, np.subtract),
        "TensorScatterMax": partial(_scatter_into, np.maximum),
        "TensorScatterMin": partial(_scatter_into, np.minimum),
    },
    only={"bad_indices_policy": lambda policy: policy != b"IGNORE"},
)


@flex("DynamicPartition")
def _partition(values: np.ndarray, parts: np.ndarray, *, num_partitions: int) -> list[np.ndarray]:
    if nonnegative(parts).max(initial=0) >= num_partitions:
        raise IndexError(f"there is no partition {parts.max()} among {num_partitions}")
    return [values[parts == number] for number in range(num_partitions)]


@flex("DynamicStitch", "ParallelDynamicStitch")
def _stitch(*arrays: np.ndarray) -> np.ndarray:
    indices, parts = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    count = max(rows.max(initial=-1) for rows in indices) + 1
    result = blank((count, *parts[0].shape[indices[0].ndim :]), parts[0].dtype)
    for rows, part in zip(indices, parts, strict=True):
        result[nonnegative(rows), ...] = part
    return result


@flex("Empty")
def _empty(shape: np.ndarray, *, site: Site) -> np.ndarray:
    return blank(tuple(shape.tolist()), site.dtypes[0])


@flex("EnsureShape")
def _ensure_shape(values: np.ndarray, *, shape: tuple[int, ...] | None) -> np.ndarray:
    if not fits(values.shape, shape):
        raise ValueError(f"the shape is {list(values.shape)}, and the model expects {list(shape or ())}")
    return values


@flex("Assert")
def _assert(condition: np.ndarray, *shown: np.ndarray, summarize: int = 3) -> None:
    if not condition.item():
        raise ValueError(
            f"the model's own check failed: {[part.ravel()[:summarize].tolist() for part in shown]}"
        )


def fits(shape: tuple[int, ...], pattern: tuple[int, ...] | None) -> bool:
    """In a pattern, -1 is any size and None any shape."""
    if pattern is None:
        return True
    return len(shape) == len(pattern) and all(
        wanted in (-1, size) for size, wanted in zip(shape, pattern, strict=True)
    )
