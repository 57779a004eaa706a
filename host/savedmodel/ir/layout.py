"""Operators that move elements, and those that compute shapes at run time."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from edgeagent.model.graph import DTYPES
from edgehost.savedmodel.ir import builtins
from edgehost.savedmodel.ir.arithmetic import binary, cast, multiply
from edgehost.savedmodel.ir.dims import (
    Dim,
    Shape,
    Symbol,
    agreed,
    broadcast,
    checked_axis,
    fresh,
    from_sizes,
    is_static,
    plus,
    product,
    quotient,
    replaced,
    to_sizes,
)  # fmt: skip
from edgehost.savedmodel.ir.emit import emit, sizes_in
from edgehost.savedmodel.ir.graph import Value, constant, current_graph
from edgehost.savedmodel.refusal import NoBuiltin, Refused


def size_value(dim: Dim) -> Value:
    """An int32 scalar. It is read off the first tensor of that size, which leaves later ones free to fuse."""
    if isinstance(dim, int):
        return constant(dim)
    return multiply(functools.reduce(multiply, map(_symbol_value, dim.symbols)), dim.factor)


def shape_value(shape: Sequence[Dim]) -> Value:
    return constant(shape) if is_static(shape) else stack([size_value(dim) for dim in shape])


def measured_shape(x: Value) -> Value:
    shape = (fresh() if x.known_shape is None else x.rank,)
    measured = emit("SHAPE", [x], shape, "int32", outType=DTYPES.index("int32"))
    measured.sizes = None if x.known_shape is None else list(x.shape)
    return measured


def shape_in(sizes: Value) -> Shape | None:
    """The shape that a list of sizes stands for."""
    known = sizes_in(sizes)
    return None if known is None else from_sizes(known)


def reshape(x: Value, sizes: Sequence[Dim]) -> Value:
    """One size may be -1, for whatever is left."""
    asked = list(sizes)
    if -1 in asked and x.known_shape is not None:
        rest = quotient(product(x.shape), product(dim for dim in asked if dim != -1))
        asked[asked.index(-1)] = -1 if rest is None else rest
    shape = from_sizes(asked)
    if is_static(x.known_shape) and is_static(asked) and product(shape) != product(x.shape):
        raise Refused(f"a tensor of the shape {list(x.shape)} cannot take the shape {list(sizes)}")
    if earlier := x.made_by("RESHAPE", "EXPAND_DIMS", "SQUEEZE"):
        x = earlier.inputs[0]
    if shape == x.known_shape:
        return x
    flat = to_sizes(shape)
    has_one_solution = flat.count(-1) == 0 or (flat.count(-1) == 1 and 0 not in flat)
    return emit("RESHAPE", [x, constant(flat) if has_one_solution else shape_value(asked)], shape)


def with_rank(x: Value, rank: int) -> Value:
    """For an operator that takes only this rank."""
    if x.known_shape is not None:
        return x
    return emit("RESHAPE", [x, measured_shape(x)], tuple(fresh() for _ in range(rank)))


def expand_dims(x: Value, axis: int) -> Value:
    if x.known_shape is None:
        return emit("EXPAND_DIMS", [x, constant(axis)], None)
    axis = checked_axis(axis, x.rank + 1)
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    if to_sizes(shape).count(-1) <= 1:
        return reshape(x, shape)
    return emit("EXPAND_DIMS", [x, constant(axis)], shape)


def squeeze(x: Value, axes: Sequence[int]) -> Value:
    axes = [checked_axis(axis, x.rank) for axis in axes]
    shape = tuple(dim for axis, dim in enumerate(x.shape) if axis not in axes)
    if not axes or to_sizes(shape).count(-1) <= 1:
        return reshape(x, shape)
    return emit("SQUEEZE", [x], shape, squeezeDims=axes)


def transpose(x: Value, order: Sequence[int]) -> Value:
    order = [checked_axis(axis, x.rank) for axis in order]
    if sorted(order) != list(range(x.rank)):
        raise Refused(f"{order} is not an order of {x.rank} axes")
    if (earlier := x.made_by("TRANSPOSE")) and earlier.inputs[1].array is not None:
        return transpose(earlier.inputs[0], earlier.inputs[1].array[order].tolist())
    shape = tuple(x.shape[axis] for axis in order)
    moved = [axis for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved):
        return reshape(x, shape)
    if x.rank > builtins.max_rank("TRANSPOSE"):
        return reshape(_transposed_in_steps(x, order), shape)
    return emit("TRANSPOSE", [x, constant(order)], shape)


def _transposed_in_steps(x: Value, order: list[int]) -> Value:
    """Each step brings forward a run of axes that stay together, which takes only four."""
    dims, pending = x.shape, [axis for axis in range(x.rank) if x.shape[axis] != 1]
    wanted = [axis for axis in order if axis in pending]
    done: list[int] = []
    while pending != wanted:
        start = stop = pending.index(wanted[0])
        while stop < len(pending) and pending[stop] == wanted[stop - start]:
            stop += 1
        groups = done, pending[:start], pending[start:stop], pending[stop:]
        grouped = reshape(x, [product(dims[axis] for axis in group) for group in groups])
        x = transpose(grouped, [0, 2, 1, 3])
        done, pending, wanted = done + groups[2], groups[1] + groups[3], wanted[stop - start :]
    return x


def along_axis(x: Value, axis: int, change: Callable[[Value], Value]) -> Value:
    """For a tensor with more axes than a builtin takes. `change` gets three, and alters the middle one."""
    changed = change(reshape(x, (product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :]))))
    return reshape(changed, replaced(x.shape, axis, changed.shape[1]))


def elementwise(function: Callable[..., Value], *operands: Value) -> Value:
    """If the builtins refuse so many axes, neighbours that broadcast alike are merged."""
    try:
        return function(*operands)
    except NoBuiltin:
        if any(x.known_shape is None for x in operands):
            raise
    shape = broadcast(*(x.shape for x in operands))
    padded = [(1,) * (len(shape) - x.rank) + x.shape for x in operands]

    def pattern(axis: int) -> object:
        is_plain = all(dims[axis] in (1, shape[axis]) for dims in padded)
        return [dims[axis] == 1 for dims in padded] if is_plain else axis

    axes = (axis for axis, dim in enumerate(shape) if dim != 1)
    groups = [list(group) for _, group in itertools.groupby(axes, pattern)]
    merged = ([product(dims[axis] for axis in group) for group in groups] for dims in padded)
    return reshape(function(*map(reshape, operands, merged, strict=True)), shape)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return transpose(x, order)


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    axis = checked_axis(axis, parts[0].rank)
    parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    columns = enumerate(zip(*(part.shape for part in parts), strict=True))
    shape = tuple(plus(*dims) if index == axis else agreed(*dims) for index, dims in columns)
    return emit("CONCATENATION", parts, shape, axis=axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    axis = checked_axis(axis, parts[0].rank + 1)
    if len(parts) == 1 or not builtins.accepts("PACK", parts[0].dtype):
        return concatenate([expand_dims(part, axis) for part in parts], axis)
    shape = [agreed(*dims) for dims in zip(*(part.shape for part in parts), strict=True)]
    shape.insert(axis, len(parts))
    return emit("PACK", parts, tuple(shape), valuesCount=len(parts), axis=axis)


def gather(x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    if indices.dtype != "int64":
        indices = cast(indices, "int32")
    axis = checked_axis(axis, x.rank)
    if x.dtype == "string" and x.rank > 1:
        raise NoBuiltin("GATHER takes strings only in a vector")
    if indices.known_shape is None:
        return emit("GATHER", [x, indices], None, axis=axis, batchDims=batch_dims)
    shape = replaced(x.shape, axis, *indices.shape[batch_dims:])
    return emit("GATHER", [x, indices], shape, axis=axis, batchDims=batch_dims)


def take(x: Value, axis: int, start: int, stop: int) -> Value:
    """A range of one axis."""
    if stop - start == x.shape[axis]:
        return x
    if x.rank > builtins.max_rank("SLICE"):
        return along_axis(x, axis, lambda merged: take(merged, 1, start, stop))
    begin = [start if index == axis else 0 for index in range(x.rank)]
    shape = replaced(x.shape, axis, stop - start)
    return emit("SLICE", [x, constant(begin), constant(to_sizes(shape))], shape)


def pad(x: Value, amounts: Sequence[Sequence[int]], filler: Value | None = None) -> Value:
    if not np.any(amounts):
        return x
    if x.rank > builtins.max_rank("PAD"):
        for axis, pair in enumerate(amounts):
            x = along_axis(x, axis, functools.partial(pad, amounts=[(0, 0), pair, (0, 0)], filler=filler))
        return x
    shape = tuple(plus(dim, *pair) for dim, pair in zip(x.shape, amounts, strict=True))
    if filler is None:
        return emit("PAD", [x, constant(amounts)], shape)
    return emit("PADV2", [x, constant(amounts), filler], shape)


def fill(shape: Shape | None, filler: Value, sizes: Value | None = None) -> Value:
    """`sizes` is the shape as a tensor, where `shape` does not suffice to make that."""
    sizes = sizes or shape_value(shape or ())
    if builtins.accepts("FILL", filler.dtype):
        return emit("FILL", [sizes, filler], shape, filler.dtype)
    return emit("BROADCAST_TO", [filler, sizes], shape)


def plain_scalar(number: int, dtype: str) -> Value:
    """The zero of strings is the empty one."""
    return constant(b"" if dtype == "string" else number, dtype)


def iota(count: Dim) -> Value:
    return emit("RANGE", [constant(0), size_value(count), constant(1)], (count,))


def dim_in(count: Value) -> Dim:
    """The size that an integer scalar stands for."""
    (known,) = sizes_in(count) or [None]
    if known is not None:
        return known
    bounds = [constant(0), reshape(cast(count, "int32"), ()), constant(1)]
    return emit("RANGE", bounds, (fresh(),)).shape[0]


def _symbol_value(symbol: Symbol) -> Value:
    source, axis = symbol.origin
    if current_graph().can_see(source):
        with source.graph.building():  # So that a loop takes the number, not the tensor.
            bounds = constant([axis]), constant([axis + 1]), constant([1])
            return emit("STRIDED_SLICE", [measured_shape(source), *bounds], (), shrinkAxisMask=1)
    if not symbol.broadcast_of:
        raise NoBuiltin("it needs a size that is known only inside a loop")
    return functools.reduce(functools.partial(binary, "MAXIMUM"), map(size_value, symbol.broadcast_of))
