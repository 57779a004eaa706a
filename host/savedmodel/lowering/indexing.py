"""Operators that read or write elements by index."""

import numpy as np

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import add, binary, cast, multiply, reduce, select, subtract
from edgehost.savedmodel.ir.dims import checked_axis, fresh, product
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node


@lowers("Gather GatherV2")
def _gather(node: Node, x: Value, indices: Value, axis: Value | None = None) -> Value:
    batch_dims = node.attr("batch_dims", 0)
    if batch_dims < 0:
        batch_dims += indices.rank
    return layout.gather(x, indices, 0 if axis is None else axis.constant.item(), batch_dims)


@lowers("GatherNd")
def _gather_nd(node: Node, x: Value, indices: Value) -> Value:
    return emit("GATHER_ND", [x, indices], (*indices.shape[:-1], *x.shape[_index_depth(node, indices) :]))


@lowers("ScatterNd")
def _scatter_nd(node: Node, indices: Value, updates: Value, sizes: Value) -> Value:
    _index_depth(node, indices)
    if indices.rank == 1:
        raise NoBuiltin("SCATTER_ND takes no flat list of indices")
    inputs = [cast(indices, "int32"), updates, cast(sizes, "int32")]
    return emit("SCATTER_ND", inputs, layout.shape_in(sizes), updates.dtype)


@lowers("TensorScatterAdd TensorScatterSub")
def _scatter_add(node: Node, x: Value, indices: Value, updates: Value) -> Value:
    scattered = _scatter_nd(node, indices, updates, layout.shape_value(x.shape))
    return add(x, scattered) if node.op == "TensorScatterAdd" else subtract(x, scattered)


@lowers("TensorScatterUpdate")
def _scatter_update(node: Node, x: Value, indices: Value, updates: Value) -> Value:
    """SCATTER_ND adds up the updates to one place, where TensorFlow keeps the last. So find that one first."""
    depth = _index_depth(node, indices)
    places, rest = x.shape[:depth], x.shape[depth:]
    rows = layout.reshape(cast(indices, "int32"), (-1, depth))
    strides = layout.shape_value([product(places[axis + 1 :]) for axis in range(depth)])
    count = product(places)
    inputs = [
        layout.iota(rows.shape[0]),
        reduce("SUM", multiply(rows, strides), [1]),
        layout.shape_value([count]),
    ]
    last = layout.reshape(emit("UNSORTED_SEGMENT_MAX", inputs, (count,)), places)
    chosen = layout.gather(layout.reshape(updates, (-1, *rest)), binary("MAXIMUM", last, 0))
    return select(layout.reshape(binary("LESS", last, 0), (*places, *[1] * len(rest))), x, chosen)


@lowers("DynamicStitch ParallelDynamicStitch")
def _stitch(node: Node, *inputs: Value) -> Value:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    places = np.concatenate([index.constant.ravel() for index in indices]).tolist()
    sources = {place: row for row, place in enumerate(places)}  # The last one to name a place wins.
    if not sources or sorted(sources) != list(range(len(sources))):
        raise NoBuiltin("its indices leave gaps")
    rows = [
        layout.reshape(part, (index.constant.size, *part.shape[index.rank :]))
        for index, part in zip(indices, parts, strict=True)
    ]
    return layout.gather(layout.concatenate(rows, 0), constant([sources[place] for place in sorted(sources)]))


@lowers("SparseToDense")
def _sparse_to_dense(node: Node, indices: Value, sizes: Value, values: Value, default: Value) -> Value:
    inputs = [indices, sizes, values, default]
    return emit("SPARSE_TO_DENSE", inputs, layout.shape_in(sizes), values.dtype, validateIndices=False)


@lowers("OneHot")
def _one_hot(node: Node, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    axis = checked_axis(node.attr("axis", -1), indices.rank + 1)
    shape = (*indices.shape[:axis], layout.dim_in(depth), *indices.shape[axis:])
    if indices.dtype != "int64":
        indices = cast(indices, "int32")
    return emit("ONE_HOT", [indices, depth, on, off], shape, on.dtype, axis=axis)


@lowers("Where")
def _where(node: Node, condition: Value) -> Value:
    return emit("WHERE", [condition], (fresh(), condition.rank), "int64")


def _index_depth(node: Node, indices: Value) -> int:
    if node.attr("bad_indices_policy", "") == "IGNORE":
        raise NoBuiltin("it ignores indices that are out of range")
    depth = indices.shape[-1]
    if not isinstance(depth, int):
        raise NoBuiltin("the length of an index is dynamic")
    return depth
