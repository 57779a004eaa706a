"""Convolutions, and the moves between space and batch with which TensorFlow dilates them."""

import math

import numpy as np

from edgehost.savedmodel.ir import builtins, layout
from edgehost.savedmodel.ir.arithmetic import cast
from edgehost.savedmodel.ir.dims import Dim, fresh, from_sizes, plus, quotient, replaced
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.windows import (
    Window,
    channels_first,
    explicitly_padded,
    from_channels_last,
    to_channels_last,
)  # fmt: skip
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node


def convolve(x: Value, filters: Value, window: Window) -> Value:
    """The filters are in TensorFlow's order: height, width, inputs of a group, outputs."""
    if filters.shape[2] == 1 and isinstance(x.shape[3], int) and x.shape[3] > 1:
        return _convolve_depthwise(x, filters, window, x.shape[3])
    inputs = [x, layout.transpose(filters, [3, 0, 1, 2]), _no_bias(filters.shape[3])]
    return emit("CONV_2D", inputs, window.output_shape(x, filters.shape[3]), **window.options())


def _convolve_depthwise(x: Value, filters: Value, window: Window, channels: Dim) -> Value:
    outputs = filters.shape[2] * filters.shape[3]
    inputs = [x, layout.reshape(filters, (1, *filters.shape[:2], outputs)), _no_bias(outputs)]
    options = window.options() | {"depthMultiplier": quotient(outputs, channels)}
    return emit("DEPTHWISE_CONV_2D", inputs, window.output_shape(x, outputs), x.dtype, **options)


def _no_bias(channels: Dim) -> Value:
    if not isinstance(channels, int):
        raise NoBuiltin("its number of filters is dynamic")
    return constant(np.zeros(channels), "float32")


@lowers("Conv2D DepthwiseConv2dNative Conv3D")
def _convolution(node: Node, x: Value, filters: Value) -> Value:
    x = layout.with_rank(x, filters.rank)
    if x.rank != filters.rank:
        raise NoBuiltin("it has several batch axes")
    x = explicitly_padded(node, to_channels_last(node, x))
    window = Window.of(node, filters.shape[:-2])
    if node.op == "Conv2D":
        result = convolve(x, filters, window)
    elif node.op == "DepthwiseConv2dNative":
        result = _convolve_depthwise(x, filters, window, filters.shape[2])
    elif x.shape[-1] != filters.shape[-2]:
        raise NoBuiltin("CONV_3D has no groups")
    else:
        inputs = [x, filters, _no_bias(filters.shape[-1])]
        result = emit("CONV_3D", inputs, window.output_shape(x, filters.shape[-1]), **window.options())
    return from_channels_last(node, result)


@lowers("Conv2DBackpropInput Conv3DBackpropInputV2")
def _transposed_convolution(node: Node, sizes: Value, filters: Value, x: Value) -> Value:
    window, channels = Window.of(node, filters.shape[:-2]), filters.shape[-2]
    sizes = cast(sizes, "int32")
    if sizes.shape != (filters.rank,) or node.attr("padding") == "EXPLICIT" or set(window.dilations) != {1}:
        raise NoBuiltin("TRANSPOSE_CONV has neither dilation nor explicit padding")
    if channels_first(node):
        sizes = layout.gather(sizes, constant([0, *range(2, filters.rank), 1]))
    x = to_channels_last(node, x)
    _, *dims, asked = layout.shape_in(sizes) or ()
    if isinstance(asked, int) and asked != channels:
        raise NoBuiltin("TRANSPOSE_CONV has no groups")
    kind = "CONV_3D_TRANSPOSE"
    if filters.rank == 4:
        kind, filters = "TRANSPOSE_CONV", layout.transpose(filters, [2, 0, 1, 3])
    inputs = [sizes, filters, x, _no_bias(channels)]
    options = window.options(dilated=filters.rank == 5)
    return from_channels_last(node, emit(kind, inputs, (x.shape[0], *dims, channels), x.dtype, **options))


@lowers("SpaceToBatchND")
def _space_to_batch(node: Node, x: Value, block: Value, amounts: Value) -> Value:
    steps = _block_steps(x, block)
    if x.rank > builtins.max_rank("SPACE_TO_BATCH_ND"):
        return _volume_to_batch(x, steps, amounts.constant.tolist())
    padded = zip(x.shape[1:-1], _totals(amounts, len(steps)), steps, strict=True)
    dims = from_sizes(
        None if extra is None else quotient(plus(dim, extra), step) for dim, extra, step in padded
    )
    shape = (x.shape[0] * math.prod(steps), *dims, x.shape[-1])
    return emit("SPACE_TO_BATCH_ND", [x, constant(steps), cast(amounts, "int32")], shape)


@lowers("BatchToSpaceND")
def _batch_to_space(node: Node, x: Value, block: Value, crops: Value) -> Value:
    steps = _block_steps(x, block)
    if x.rank > builtins.max_rank("BATCH_TO_SPACE_ND"):
        return _batch_to_volume(x, steps, crops.constant.tolist())
    if dilated := _dilated_convolution(x, steps, crops):
        return dilated
    cropped = zip(x.shape[1:-1], _totals(crops, len(steps)), steps, strict=True)
    dims = from_sizes(None if lost is None else plus(dim * step, -lost) for dim, lost, step in cropped)
    shape = (quotient(x.shape[0], math.prod(steps)) or fresh(), *dims, x.shape[-1])
    return emit("BATCH_TO_SPACE_ND", [x, constant(steps), cast(crops, "int32")], shape)


def _volume_to_batch(x: Value, steps: list[int], amounts: list[list[int]]) -> Value:
    x = layout.pad(x, [(0, 0), *amounts, (0, 0)])
    for axis, step in reversed(list(enumerate(steps, 1))):
        size = _whole_quotient(x.shape[axis], step)
        split = layout.reshape(x, replaced(x.shape, axis, size, step))
        shape = (x.shape[0] * step, *replaced(x.shape, axis, size)[1:])
        x = layout.reshape(layout.move_axis(split, axis + 1, 0), shape)
    return x


def _batch_to_volume(x: Value, steps: list[int], crops: list[list[int]]) -> Value:
    for axis, (step, (before, after)) in enumerate(zip(steps, crops, strict=True), 1):
        batch, size = _whole_quotient(x.shape[0], step), x.shape[axis] * step
        if not isinstance(size, int):
            raise NoBuiltin("the size of a volume is dynamic (--input-shape may settle it)")
        moved = layout.move_axis(layout.reshape(x, (step, batch, *x.shape[1:])), 0, axis + 1)
        joined = layout.reshape(moved, (batch, *replaced(x.shape, axis, size)[1:]))
        x = layout.take(joined, axis, before, size - after)
    return x


def _whole_quotient(dim: Dim, step: int) -> Dim:
    size = quotient(dim, step)
    if size is None:
        raise NoBuiltin("the size of a volume is dynamic (--input-shape may settle it)")
    return size


def _totals(pairs: Value, count: int) -> list[int | None]:
    """What is added to each axis, or taken from it, if that is known."""
    return [None] * count if pairs.array is None else pairs.array.sum(axis=1).tolist()


def _block_steps(x: Value, block: Value) -> list[int]:
    if block.constant.size != x.rank - 2:
        raise NoBuiltin("the builtin needs a block size for each axis between the batch and the channels")
    return block.constant.tolist()


def _dilated_convolution(x: Value, steps: list[int], crops: Value) -> Value | None:
    """If `x` is a plain convolution of a SPACE_TO_BATCH_ND, all three as one. In 1-D, the height is 1."""
    is_1d = len(steps) == 1

    def unreshaped(value: Value) -> Value:
        reshape = value.made_by("RESHAPE")
        return reshape.inputs[0] if is_1d and reshape else value

    convolution = unreshaped(x).made_by("CONV_2D", "DEPTHWISE_CONV_2D")
    spread = convolution and unreshaped(convolution.inputs[0]).made_by("SPACE_TO_BATCH_ND")
    if not convolution or not spread or crops.array is None or spread.inputs[2].array is None:
        return None
    source, block, amounts = spread.inputs
    ends = [(convolution.inputs[0], spread.outputs[0]), (convolution.outputs[0], x)]
    if is_1d and any(wide.shape != (flat.shape[0], 1, *flat.shape[1:]) for wide, flat in ends):
        return None
    sizes = convolution.inputs[1].shape[1:3]
    plain = Window(sizes, (1, 1), (1, 1), is_same=False).options()
    padding = amounts.constant - crops.array
    if (
        block.constant.tolist() != steps
        or padding.min() < 0
        or not plain.items() <= convolution.options.items()
    ):
        return None
    if is_1d:
        source, steps, padding = layout.expand_dims(source, 1), [1, *steps], np.vstack([[0, 0], padding])
    spans = (np.array(sizes) - 1) * steps
    window = Window(sizes, (1, 1), steps, np.array_equal(padding.T, [spans // 2, spans - spans // 2]))
    if not window.is_same:
        source = layout.pad(source, [(0, 0), *padding.tolist(), (0, 0)])
    shape = window.output_shape(source, x.shape[-1])
    result = emit(
        convolution.kind, [source, *convolution.inputs[1:]], shape, **convolution.options | window.options()
    )
    return layout.squeeze(result, [1]) if is_1d else result
