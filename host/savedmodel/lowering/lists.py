"""Tensor lists and TensorFlow 1's TensorArrays, as stacked tensors. In the latter, the flow is the list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import add, binary, cast, multiply, subtract
from edgehost.savedmodel.ir.dims import Dim, Shape, is_static
from edgehost.savedmodel.ir.emit import emit, sizes_in
from edgehost.savedmodel.ir.graph import Value, constant, scalar_of
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.handles import TensorList, Traced, Unusable
from edgehost.savedmodel.tracing.node import Node


def filled(items: Traced, item_shape: Sequence[Dim | None] | None = None) -> Value:
    """The list as one tensor. Items that were never set are zeros."""
    if not isinstance(items, TensorList):
        raise NoBuiltin("its list comes from an operator that has no builtin")
    if items.stacked is not None:
        return items.stacked
    sizes = items.declared_sizes if item_shape is None else item_shape
    known = [size for size in sizes or () if size is not None and size != -1]
    if sizes is None or len(known) < len(sizes):
        raise NoBuiltin("the shape of the list's items is unknown")
    return layout.fill((items.length, *known), layout.plain_scalar(0, items.dtype))


@lowers("TensorListReserve EmptyTensorList")
def _reserve(node: Node, item_shape: Value, count: Value) -> TensorList:
    sizes = sizes_in(item_shape) if item_shape.rank == 1 else None
    reserved = layout.dim_in(count) if node.op == "TensorListReserve" else 0
    return TensorList(node.attr("element_dtype"), None, reserved, None if sizes is None else tuple(sizes))


@lowers("TensorListFromTensor")
def _from_tensor(node: Node, stacked: Value, item_shape: Value) -> TensorList:
    return TensorList(stacked.dtype, stacked)


@lowers("TensorListStack", takes_handles=True)
def _stack(node: Node, items: Traced, item_shape: Value) -> Value:
    return filled(items)


@lowers("TensorListConcatV2", takes_handles=True)
def _concat(node: Node, items: Traced, item_shape: Value, leading_sizes: Value) -> Sequence[Value]:
    stacked = filled(items)
    if stacked.rank < 2:
        raise NoBuiltin("the list's items are scalars")
    count, length, *rest = stacked.shape
    lengths = layout.fill((count,), cast(layout.size_value(length), "int64"))
    return layout.reshape(stacked, (count * length, *rest)), lengths


@lowers("TensorListGetItem TensorListGather", takes_handles=True)
def _get(node: Node, items: Traced, index: Value, item_shape: Value) -> Value:
    return layout.gather(filled(items), index)


@lowers("TensorListSetItem", takes_handles=True)
def _set(node: Node, items: TensorList, index: Value, item: Value) -> TensorList:
    stacked = filled(items, item.shape)
    row = _row(item, stacked.shape[1:])
    if items.grows or node.attr("resize_if_index_out_of_bounds", False):
        lacking = binary("MAXIMUM", subtract(add(index, 1), layout.size_value(stacked.shape[0])), 0)
        stacked = layout.concatenate(
            [stacked, filled(TensorList(item.dtype, None, layout.dim_in(lacking)), stacked.shape[1:])], 0
        )
    if stacked.shape[0] == 1:
        return replace(items, stacked=row)
    # LiteRT 2.2's GPU kernel misplaces the update unless there are four axes. With int64 it leaves the node alone.
    start = multiply(cast(index, "int64"), constant([1] + [0] * item.rank, "int64"))
    return replace(items, stacked=emit("DYNAMIC_UPDATE_SLICE", [stacked, row, start], stacked.shape))


@lowers("TensorListPushBack", takes_handles=True)
def _push(node: Node, items: TensorList, item: Value) -> TensorList:
    stacked = filled(items, item.shape)
    return replace(items, stacked=layout.concatenate([stacked, _row(item, stacked.shape[1:])], 0))


@lowers("TensorListLength", takes_handles=True)
def _length(node: Node, items: Traced) -> Value:
    return layout.size_value(items.length if isinstance(items, TensorList) else filled(items).shape[0])


@lowers("TensorListScatterIntoExistingList", takes_handles=True)
def _scatter(node: Node, items: TensorList, stacked: Value, indices: Value) -> TensorList:
    if items.stacked is not None or not _counts_up(indices) or items.length not in (0, indices.shape[0]):
        raise NoBuiltin("it does not fill a new list in order")
    return replace(items, stacked=stacked)


@lowers("TensorArrayV3")
def _array(node: Node, count: Value) -> Sequence[Traced]:
    sizes, grows = node.attr("element_shape", None), node.attr("dynamic_size", False)
    handle = Unusable("only reads, writes, stacks and unstacks of a TensorArray can be converted")
    return handle, TensorList(node.attr("dtype"), None, layout.dim_in(count), sizes, grows)


@lowers("TensorArrayReadV3 TensorArrayGatherV3", takes_handles=True)
def _array_read(node: Node, handle: Traced, index: Value, flow: Traced) -> Value:
    return layout.gather(filled(flow), index)


@lowers("TensorArrayWriteV3", takes_handles=True)
def _array_write(node: Node, handle: Traced, index: Value, item: Value, flow: TensorList) -> TensorList:
    return _set(node, flow, index, item)


@lowers("TensorArrayScatterV3", takes_handles=True)
def _array_scatter(
    node: Node, handle: Traced, indices: Value, stacked: Value, flow: TensorList
) -> TensorList:
    return _scatter(node, flow, stacked, indices)


@lowers("TensorArraySizeV3", takes_handles=True)
def _array_size(node: Node, handle: Traced, flow: Traced) -> Value:
    return _length(node, flow)


def _row(item: Value, item_shape: Shape) -> Value:
    """The item with a leading axis. If its shape may differ from the list's, a run in which it does fails."""
    if item.shape == item_shape:
        return layout.expand_dims(item, 0)
    pairs = zip(item.shape, item_shape, strict=False)
    if item.rank != len(item_shape) or any(is_static(pair) and pair[0] != pair[1] for pair in pairs):
        raise NoBuiltin("the list's items differ in shape")
    return emit("RESHAPE", [item, layout.shape_value((1, *item_shape))], (1, *item_shape))


def _counts_up(indices: Value) -> bool:
    if indices.array is not None:
        return np.array_equal(indices.array, np.arange(indices.array.size))
    counting = indices.made_by("RANGE")
    return counting is not None and [scalar_of(bound) for bound in counting.inputs[::2]] == [0, 1]
