"""Pooling, resizing, patches and box suppression."""

import math
from collections.abc import Sequence

import numpy as np

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import cast
from edgehost.savedmodel.ir.dims import fresh, from_sizes, quotient
from edgehost.savedmodel.ir.emit import emit, emit_many
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.convolution import convolve
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.windows import (
    Window,
    explicitly_padded,
    from_channels_last,
    spatial,
    to_channels_last,
)  # fmt: skip
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node


@lowers("MaxPool MaxPoolV2 AvgPool MaxPool3D AvgPool3D")
def _pool(node: Node, x: Value, *given: Value) -> Value:
    listed = [value.constant.tolist() for value in given] or [node.attr("ksize"), node.attr("strides")]
    sizes, strides = (spatial(node, entries) for entries in listed)
    kind = "MAX_POOL_2D" if node.op.startswith("Max") else "AVERAGE_POOL_2D"

    def pool(image: Value, sizes: Sequence[int], strides: Sequence[int]) -> Value:
        window = Window(sizes, strides, (1, 1), node.attr("padding") == "SAME")
        options = window.options(dilated=False) | {"filterHeight": sizes[0], "filterWidth": sizes[1]}
        return emit(kind, [image], window.output_shape(image, image.shape[-1]), image.dtype, **options)

    x = layout.with_rank(x, len(sizes) + 2)
    x = explicitly_padded(node, to_channels_last(node, x), constant(np.finfo(np.float32).min, "float32"))
    if x.rank == 4:
        return from_channels_last(node, pool(x, sizes, strides))
    # In three dimensions, pool each slice and then across the slices.
    batch, depth, *rest = x.shape
    slices = pool(layout.reshape(x, (batch * depth, *rest)), sizes[1:], strides[1:])
    _, height, width, channels = slices.shape
    result = pool(
        layout.reshape(slices, (batch, depth, height * width, channels)), (sizes[0], 1), (strides[0], 1)
    )
    return from_channels_last(node, layout.reshape(result, (batch, result.shape[1], height, width, channels)))


@lowers("ResizeBilinear ResizeNearestNeighbor")
def _resize(node: Node, x: Value, size: Value) -> Value:
    kind = "RESIZE_NEAREST_NEIGHBOR"
    if node.op == "ResizeBilinear":
        kind, x = "RESIZE_BILINEAR", cast(x, "float32")
    shape = (x.shape[0], *(layout.shape_in(size) or (fresh(), fresh())), x.shape[3])
    corners, centers = node.attr("align_corners", False), node.attr("half_pixel_centers", False)
    return emit(kind, [x, size], shape, alignCorners=corners, halfPixelCenters=centers)


@lowers("DepthToSpace SpaceToDepth")
def _move_depth(node: Node, x: Value) -> Value:
    x, block = to_channels_last(node, x), node.attr("block_size")
    batch, height, width, channels = x.shape
    if node.op == "DepthToSpace":
        kind, dims = "DEPTH_TO_SPACE", [height * block, width * block, quotient(channels, block * block)]
    else:
        kind, dims = (
            "SPACE_TO_DEPTH",
            [quotient(height, block), quotient(width, block), channels * block * block],
        )
    return from_channels_last(node, emit(kind, [x], (batch, *from_sizes(dims)), blockSize=block))


@lowers("ExtractImagePatches")
def _patches(node: Node, x: Value) -> Value:
    sizes, strides, rates = (spatial(node, node.attr(name)) for name in ("ksizes", "strides", "rates"))
    window = Window(sizes, strides, rates, node.attr("padding") == "SAME")
    batch, height, width, channels = x.shape
    if not isinstance(channels, int):
        raise NoBuiltin("its number of channels is dynamic")
    count = math.prod(sizes) * channels
    rows, columns = quotient(height, sizes[0]), quotient(width, sizes[1])
    if sizes == strides and rates == [1, 1] and rows and columns:
        tiles = layout.reshape(x, (batch * rows, sizes[0], columns, sizes[1] * channels))
        return layout.reshape(layout.transpose(tiles, [0, 2, 1, 3]), (batch, rows, columns, count))
    return convolve(x, constant(np.eye(count).reshape(*sizes, channels, count), x.dtype), window)


@lowers("NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5")
def _suppress(node: Node, boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> Sequence[Value]:
    if node.op.endswith("V2"):
        thresholds = (*thresholds, constant(np.finfo(np.float32).min, "float32"))
    kind, dtypes = "NON_MAX_SUPPRESSION_V4", ["int32"]
    if node.op.endswith("V5"):
        kind, dtypes = "NON_MAX_SUPPRESSION_V5", ["int32", "float32"]
    shape = (layout.dim_in(limit),)
    results = [*((dtype, shape) for dtype in dtypes), ("int32", ())]
    *chosen, count = emit_many(kind, [boxes, scores, limit, *thresholds], results)
    if not node.attr("pad_to_max_output_size", False):  # The builtins always pad.
        shape, size = (fresh(),), layout.reshape(count, (1,))
        chosen = [emit("SLICE", [padded, constant([0]), size], shape) for padded in chosen]
    return [*chosen, count]
