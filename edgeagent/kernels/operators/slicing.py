"""Operators that take, or replace, regular parts of a tensor."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edgeagent.kernels.registry import ANY, INDEX, SAME, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


def slice_index(
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> tuple[Any, ...]:
    """The numpy index that a strided slice stands for. It always gives an array, never a scalar."""
    index: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit:
            index.append(0 if begin_mask & bit else start)
        else:
            index.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return tuple(index) if ... in index else (*index, ...)


def slice_block(values: np.ndarray, begin: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A size of -1 reaches to the end."""
    index: list[Any] = []
    for start, size, extent in zip(begin.tolist(), sizes.tolist(), values.shape, strict=True):
        stop = extent if size == -1 else start + size
        if not 0 <= start <= stop <= extent:
            raise IndexError(f"the slice {start}:{stop} lies outside an axis of {extent}")
        index.append(slice(start, stop))
    return values[tuple(index) or ...]


def _cut(values: np.ndarray, sizes: list[int], axis: int) -> list[np.ndarray]:
    if sum(sizes) != values.shape[axis] or min(sizes) < 0:
        raise ValueError(f"sizes {sizes} do not add up to {values.shape[axis]}")
    before = (slice(None),) * (axis % values.ndim)
    return [values[*before, start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]


def split(values: np.ndarray, count: int, axis: int) -> list[np.ndarray]:
    return _cut(values, [values.shape[axis] // count] * count, axis)


def split_sizes(values: np.ndarray, sizes: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    """One size may be -1, for the rest."""
    given = sizes.tolist()
    rest = values.shape[axis.item()] - sum(given) - 1
    return _cut(values, [rest if size == -1 else size for size in given], axis.item())


def unstack(values: np.ndarray, axis: int) -> list[np.ndarray]:
    ordered = np.moveaxis(values, axis, 0)
    return [ordered[position, ...] for position in range(len(ordered))]


def update_slice(values: np.ndarray, update: np.ndarray, begin: np.ndarray) -> np.ndarray:
    """The start is moved as far as is needed for the update to fit."""
    starts = np.clip(begin, 0, np.subtract(values.shape, update.shape, dtype=np.int64))
    result = values.copy()
    slice_block(result, starts, np.array(update.shape))[...] = update
    return result


@operator(
    "STRIDED_SLICE", ANY, INDEX, INDEX, INDEX, options=schema.StridedSliceOptionsT, shape_inputs=(1, 2, 3)
)
def _strided_slice(site: Site) -> Run:
    options = site.options
    masks = (
        options.beginMask,
        options.endMask,
        options.ellipsisMask,
        options.newAxisMask,
        options.shrinkAxisMask,
    )

    def prepare(begin: np.ndarray, end: np.ndarray, strides: np.ndarray) -> tuple[Any, ...]:
        stops = end.tolist()
        if options.offset:
            # The ends are lengths. One that reaches an edge of the axis must not wrap around to the other.
            stops = [
                None if (start < 0) != (start + stop < 0) else start + stop
                for start, stop in zip(begin.tolist(), stops, strict=True)
            ]
        return slice_index(begin.tolist(), stops, strides.tolist(), *masks)

    index = site.once(prepare, 1, 2, 3)
    return lambda values, begin, end, strides: values[index(begin, end, strides)]


@operator("SPLIT", INDEX, ANY, data_input=1, output_count=None, shape_inputs=(0,))
def _split(site: Site) -> Run:
    return lambda axis, values: split(values, len(site.outputs), axis.item())


@operator("UNPACK", ANY, options=schema.UnpackOptionsT, output_count=None)
def _unpack(site: Site) -> Run:
    return lambda values: unstack(values, site.options.axis)


plain("SLICE", slice_block, ANY, INDEX, INDEX, shape_inputs=(1, 2))
plain("SPLIT_V", split_sizes, ANY, INDEX, INDEX, output_count=None, shape_inputs=(1, 2))
plain("DYNAMIC_UPDATE_SLICE", update_slice, ANY, SAME, INDEX)
