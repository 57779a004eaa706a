"""Shapes, and operators that join, split, repeat or reorder elements."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edgeagent.model.schema import schema
from edgehost.savedmodel.ir import builtins, dims, layout
from edgehost.savedmodel.ir.arithmetic import binary, cast, reduce, subtract
from edgehost.savedmodel.ir.dims import Dim, checked_axis, fresh, is_static, plus, replaced
from edgehost.savedmodel.ir.emit import emit, emit_many, sizes_in
from edgehost.savedmodel.ir.graph import Value, constant, scalar_of
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.tracing.node import Node


@lowers("Shape")
def _shape(node: Node, x: Value) -> Value:
    shape = layout.measured_shape(x) if x.known_shape is None else layout.shape_value(x.shape)
    return cast(shape, node.attr("out_type", "int32"))


@lowers("ShapeN")
def _shapes(node: Node, *inputs: Value) -> Sequence[Value]:
    return [_shape(node, x) for x in inputs]


@lowers("Size")
def _size(node: Node, x: Value) -> Value:
    if x.known_shape is None:
        return reduce("REDUCE_PROD", _shape(node, x), [0])
    return cast(layout.size_value(dims.product(x.shape)), node.attr("out_type", "int32"))


@lowers("Rank")
def _rank(node: Node, x: Value) -> Value:
    return emit("RANK", [x], (), "int32") if x.known_shape is None else constant(x.rank)


@lowers("Reshape")
def _reshape(node: Node, x: Value, shape: Value) -> Value:
    sizes = sizes_in(shape)
    if sizes is not None and (None not in sizes or sizes.count(None) + sizes.count(-1) == 1):
        return layout.reshape(x, [-1 if size is None else size for size in sizes])
    return emit("RESHAPE", [x, cast(shape, "int32")], layout.shape_in(shape))


@lowers("ExpandDims")
def _expand_dims(node: Node, x: Value, axis: Value) -> Value:
    return layout.expand_dims(x, axis.constant.item())


@lowers("Squeeze")
def _squeeze(node: Node, x: Value) -> Value:
    axes = node.attr("squeeze_dims", [])
    if x.known_shape is None or not (axes or is_static(x.shape)):
        return emit("SQUEEZE", [x], None, squeezeDims=axes)
    return layout.squeeze(x, axes or [axis for axis, dim in enumerate(x.shape) if dim == 1])


@lowers("Transpose")
def _transpose(node: Node, x: Value, order: Value) -> Value:
    if order.array is None:
        return emit("TRANSPOSE", [x, cast(order, "int32")], tuple(fresh() for _ in x.shape))
    return layout.transpose(x, order.array.tolist())


@lowers("InvertPermutation")
def _invert_permutation(node: Node, order: Value) -> Value:
    return constant(np.argsort(order.constant), order.dtype)


@lowers("ListDiff")
def _list_diff(node: Node, x: Value, y: Value) -> Sequence[Value]:
    (kept,) = np.nonzero(~np.isin(x.constant, y.constant))
    return constant(x.constant[kept], x.dtype), constant(kept, node.attr("out_idx", "int32"))


@lowers("ConcatV2")
def _concat_v2(node: Node, *inputs: Value) -> Value:
    return layout.concatenate(inputs[:-1], inputs[-1].constant.item())


@lowers("Concat")
def _concat(node: Node, axis: Value, *parts: Value) -> Value:
    return layout.concatenate(parts, axis.constant.item())


@lowers("Pack")
def _pack(node: Node, *parts: Value) -> Value:
    return layout.stack(parts, node.attr("axis", 0))


@lowers("Unpack")
def _unpack(node: Node, x: Value) -> Sequence[Value]:
    axis, count = checked_axis(node.attr("axis", 0), x.rank), node.attr("num")
    if not builtins.accepts("UNPACK", x.dtype):
        return [layout.gather(x, constant(index), axis) for index in range(count)]
    if x.shape[axis] == count and any(map(_is_computed, x.shape)):  # UNPACK fails on no elements.
        parts = _split_as("SPLIT", [constant(axis), x], x, axis, [1] * count)
        return [layout.squeeze(part, [axis]) for part in parts]
    return emit_many("UNPACK", [x], [(x.dtype, replaced(x.shape, axis))] * count, num=count, axis=axis)


def _is_computed(dim: Dim) -> bool:
    """Whether a size is not an input's. Such a one, as the number of boxes found, may well be 0."""
    symbols = () if isinstance(dim, int) else dim.symbols
    return any(not symbol.origin or symbol.origin[0].producer for symbol in symbols)


@lowers("Split")
def _split(node: Node, axis: Value, x: Value) -> Sequence[Value]:
    position, count = checked_axis(axis.constant.item(), x.rank), node.attr("num_split")
    lengths = [dims.quotient(x.shape[position], count) or fresh()] * count
    return _split_as("SPLIT", [constant(position), x], x, position, lengths)


@lowers("SplitV")
def _split_v(node: Node, x: Value, sizes: Value, axis: Value) -> Sequence[Value]:
    position, count = checked_axis(axis.constant.item(), x.rank), node.attr("num_split")
    lengths: list[Any] = (sizes_in(sizes) or [None] * count) if sizes.array is None else sizes.array.tolist()
    if -1 in lengths and is_static(lengths):
        lengths[lengths.index(-1)] = plus(x.shape[position], -sum(lengths) - 1)
    inputs = [x, cast(sizes, "int32"), constant(position)]
    return _split_as("SPLIT_V", inputs, x, position, dims.from_sizes(lengths))


def _split_as(kind: str, inputs: list[Value], x: Value, axis: int, lengths: Sequence[Dim]) -> Sequence[Value]:
    if len(lengths) == 1:
        return [x]
    if is_static(lengths) and not builtins.accepts(kind, x.dtype):
        bounds = accumulate(dims.to_sizes(tuple(lengths)), initial=0)
        return [layout.take(x, axis, start, stop) for start, stop in pairwise(bounds)]
    results = [(x.dtype, replaced(x.shape, axis, length)) for length in lengths]
    return emit_many(kind, inputs, results, numSplits=len(lengths))


@lowers("Tile")
def _tile(node: Node, x: Value, multiples: Value) -> Value:
    counts = sizes_in(multiples) or [None] * x.rank
    if all(count == 1 for count in counts):
        return x
    pairs = zip(x.shape, counts, strict=True)
    return emit(
        "TILE", [x, multiples], tuple(fresh() if count is None else dim * count for dim, count in pairs)
    )


@lowers("BroadcastTo")
def _broadcast_to(node: Node, x: Value, sizes: Value) -> Value:
    shape = layout.shape_in(sizes)
    if shape is not None and shape == x.known_shape:
        return x
    return emit("BROADCAST_TO", [x, sizes], shape)


@lowers("BroadcastArgs")
def _broadcast_args(node: Node, first: Value, second: Value) -> Value:
    lengths = dims.to_sizes(first.shape + second.shape)
    return emit("BROADCAST_ARGS", [first, second], (fresh() if -1 in lengths else max(lengths),))


@lowers("Fill")
def _fill(node: Node, sizes: Value, filler: Value) -> Value:
    return layout.fill(layout.shape_in(sizes), filler, sizes)


@lowers("ZerosLike OnesLike")
def _fill_like(node: Node, x: Value) -> Value:
    filler = layout.plain_scalar(int(node.op == "OnesLike"), x.dtype)
    return layout.fill(x.known_shape, filler, layout.measured_shape(x) if x.known_shape is None else None)


@lowers("Range")
def _range(node: Node, start: Value, limit: Value, step: Value) -> Value:
    count: Dim | None = None
    if (scalar_of(start), scalar_of(step)) == (0, 1):
        (count,) = sizes_in(limit) or [None]
    return emit("RANGE", [start, limit, step], (fresh() if count is None else count,))


@lowers("LinSpace")
def _linspace(node: Node, start: Value, stop: Value, count: Value) -> Value:
    return constant(np.linspace(start.constant, stop.constant, count.constant.item()), start.dtype)


@lowers("Pad PadV2")
def _pad(node: Node, x: Value, amounts: Value, filler: Value | None = None) -> Value:
    if filler is not None and scalar_of(filler) == 0:
        filler = None
    if amounts.array is not None:
        return layout.pad(x, amounts.array.tolist(), filler)
    kind, fillers = ("PAD", []) if filler is None else ("PADV2", [filler])
    return emit(kind, [x, cast(amounts, "int32"), *fillers], _padded_shape(x, amounts))


@lowers("MirrorPad")
def _mirror_pad(node: Node, x: Value, amounts: Value) -> Value:
    mode = {"REFLECT": schema.MirrorPadMode.REFLECT, "SYMMETRIC": schema.MirrorPadMode.SYMMETRIC}
    return emit(
        "MIRROR_PAD", [x, cast(amounts, "int32")], _padded_shape(x, amounts), mode=mode[node.attr("mode")]
    )


def _padded_shape(x: Value, amounts: Value) -> tuple[Dim, ...]:
    sizes = [fresh() if size is None else size for size in sizes_in(amounts) or [None] * (2 * x.rank)]
    pairs = zip(x.shape, sizes[::2], sizes[1::2], strict=True)
    return tuple(plus(dim, before, after) for dim, before, after in pairs)


@lowers("ReverseV2")
def _reverse(node: Node, x: Value, axes: Value) -> Value:
    for axis in axes.constant.ravel().tolist():  # The builtin takes only neighbouring axes together.
        x = emit("REVERSE_V2", [x, constant([checked_axis(axis, x.rank)])], x.shape)
    return x


@lowers("ReverseSequence")
def _reverse_sequence(node: Node, x: Value, lengths: Value) -> Value:
    options = {"seqDim": node.attr("seq_dim"), "batchDim": node.attr("batch_dim", 0)}
    return emit("REVERSE_SEQUENCE", [x, lengths], x.known_shape, **options)


@lowers("Roll")
def _roll(node: Node, x: Value, shifts: Value, axes: Value) -> Value:
    for shift, axis in zip(shifts.constant.ravel().tolist(), axes.constant.ravel().tolist(), strict=True):
        position = checked_axis(axis, x.rank)
        size = x.shape[position]
        if not isinstance(size, int):
            places = binary("FLOOR_MOD", subtract(layout.iota(size), shift), layout.size_value(size))
            x = layout.gather(x, places, position)
        elif cut := -shift % max(size, 1):
            x = layout.concatenate(
                [layout.take(x, position, cut, size), layout.take(x, position, 0, cut)], position
            )
    return x
