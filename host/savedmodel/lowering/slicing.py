"""Slice and StridedSlice."""

from functools import partial
from typing import NamedTuple

from edgehost.savedmodel.ir import builtins, layout
from edgehost.savedmodel.ir.arithmetic import binary, cast
from edgehost.savedmodel.ir.dims import Dim, fresh, plus
from edgehost.savedmodel.ir.emit import emit, sizes_in
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin, Refused
from edgehost.savedmodel.tracing.node import Node

Bound = int | Value | None  # A number, a scalar that is computed at run time, or the end of the axis.

_MAX_INT32 = 2**31 - 1


class _Range(NamedTuple):
    begin: Bound = None
    end: Bound = None
    stride: int = 1
    shrinks: bool = False


@lowers("Slice")
def _slice(node: Node, x: Value, begin: Value, size: Value) -> Value:
    unknown = [None] * x.rank
    starts, lengths = sizes_in(begin) or unknown, sizes_in(size) or unknown
    shape = []
    for dim, start, length in zip(x.shape, starts, lengths, strict=True):
        if length == -1 and isinstance(start, int):
            shape.append(plus(dim, -start))
        else:
            shape.append(fresh() if length is None or length == -1 else length)
    if tuple(shape) == x.shape:
        return x
    return emit("SLICE", [x, cast(begin, "int32"), cast(size, "int32")], tuple(shape))


@lowers("StridedSlice")
def _strided_slice(node: Node, x: Value, begin: Value, end: Value, strides: Value) -> Value:
    """The ellipsis and new axes are worked out here, since delegates take neither."""
    steps = strides.constant.tolist()

    def marked(mask: str) -> list[bool]:
        return [bool(node.attr(mask, 0) >> index & 1) for index in range(len(steps))]

    ellipses, fresh_axes, shrunk = (
        marked("ellipsis_mask"),
        marked("new_axis_mask"),
        marked("shrink_axis_mask"),
    )
    open_begins, open_ends = marked("begin_mask"), marked("end_mask")
    named = sum(not (ellipsis or is_new) for ellipsis, is_new in zip(ellipses, fresh_axes, strict=True))
    ranges: list[_Range] = []
    new_axes: list[int] = []
    for index, step in enumerate(steps):
        if ellipses[index]:
            ranges += [_Range()] * (x.rank - named)
        elif fresh_axes[index]:
            new_axes.append(sum(not axis.shrinks for axis in ranges) + len(new_axes))
        elif shrunk[index]:
            ranges.append(_Range(_bound(begin, index), shrinks=True))
        else:
            first = None if open_begins[index] else _bound(begin, index)
            ranges.append(_Range(first, None if open_ends[index] else _bound(end, index), step))
    if len(ranges) > x.rank:
        raise Refused(f"it has {len(ranges)} indices for {x.rank} axes")
    result = _take_ranges(x, ranges + [_Range()] * (x.rank - len(ranges)))
    for axis in new_axes:
        result = layout.expand_dims(result, axis)
    return result


def _bound(bounds: Value, index: int) -> Bound:
    known = (sizes_in(bounds) or {index: None})[index]
    if isinstance(known, int):
        return max(-_MAX_INT32, min(known, _MAX_INT32))
    if known is not None:
        return layout.size_value(known)
    packed = bounds.made_by("PACK")
    bound = packed.inputs[index] if packed else layout.gather(bounds, constant(index))
    if bound.dtype == "int64":
        bound = binary("MAXIMUM", binary("MINIMUM", bound, _MAX_INT32), -_MAX_INT32)
    return cast(bound, "int32")


def _settled(axis: _Range, dim: Dim) -> tuple[_Range, Dim]:
    """The range, with plain bounds where they can be known, and its length."""
    begin, end, stride, shrinks = axis
    if shrinks:
        if isinstance(begin, int) and isinstance(dim, int):
            begin = range(dim)[begin]
        return _Range(begin, begin + 1 if isinstance(begin, int) else begin, 1, True), 1
    if isinstance(dim, int) and not isinstance(begin, Value) and not isinstance(end, Value):
        taken = range(dim)[begin:end:stride]
        if not taken:
            return _Range(0, 0), 0
        return _Range(taken.start, None if taken.stop < 0 else taken.stop, stride), len(taken)
    if end == 0 and stride > 0:
        return axis, 0
    is_whole = end is None and (begin is None or (begin == 0 and stride == 1)) and abs(stride) == 1
    return axis, dim if is_whole else fresh()


def _take_middle(axis: _Range, x: Value) -> Value:
    taken = _take_ranges(x, [_Range(), axis, _Range()])
    return layout.expand_dims(taken, 1) if axis.shrinks else taken


def _take_ranges(x: Value, given: list[_Range]) -> Value:
    settled = list(map(_settled, given, x.shape, strict=True))
    ranges = [axis for axis, _ in settled]
    shape = tuple(length for axis, length in settled if not axis.shrinks)
    if 0 in shape:  # XNNPACK would take an end of 0 for the end of the axis.
        if any(dim not in x.shape and not isinstance(dim, int) for dim in shape):
            raise NoBuiltin("its result is empty along one axis, and of a dynamic size along another")
        return layout.fill(shape, layout.plain_scalar(0, x.dtype))
    shrunk = [index for index, axis in enumerate(ranges) if axis.shrinks]
    if all(length == dim and axis.stride == 1 for (axis, length), dim in zip(settled, x.shape, strict=True)):
        return layout.squeeze(x, shrunk)
    if x.rank > builtins.max_rank("STRIDED_SLICE"):
        for index, axis in enumerate(given):
            x = layout.along_axis(x, index, partial(_take_middle, axis))
        return layout.squeeze(x, shrunk)

    def vector(bounds: list[Bound]) -> Value:
        return layout.stack([bound if isinstance(bound, Value) else constant(bound or 0) for bound in bounds])

    def mask(flags: list[bool]) -> int:
        return sum(flag << index for index, flag in enumerate(flags))

    begins, ends, strides, shrinks = map(list, zip(*ranges, strict=True))
    return emit(
        "STRIDED_SLICE",
        [x, vector(begins), vector(ends), constant(strides)],
        shape,
        beginMask=mask([begin is None for begin in begins]),
        endMask=mask([end is None for end in ends]),
        shrinkAxisMask=mask(shrinks),
    )
