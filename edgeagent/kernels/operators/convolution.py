"""Convolutions. Arrays are [batch, *space, channels]."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from edgeagent.kernels.registry import FLOAT, INDEX, REAL, Run, operator
from edgeagent.kernels.requantize import Rounding
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import BIAS, WEIGHTS, Linear, float_layer, integer_layer
from edgeagent.kernels.windows import Sliding, sliding_of
from edgeagent.model.schema import schema

PATCH_BYTES = 1 << 19  # Windows are copied out this much at a time, so that they stay in the cache.


def _bands(windows: np.ndarray) -> list[tuple[slice, slice]]:
    """Indices that cut the output into contiguous parts: several whole samples, or some rows of one."""
    batch, rows = windows.shape[:2]
    step = max(PATCH_BYTES // max(windows[:1, :1].nbytes, 1), 1)
    samples = max(step // max(rows, 1), 1)
    return [
        np.s_[sample : sample + samples, row : row + step]
        for sample in range(0, batch, samples)
        for row in range(0, rows, step)
    ]


def convolve(values: np.ndarray, filters: np.ndarray, sliding: Sliding) -> np.ndarray:
    """`filters` is [outputs, *sizes, inputs]. With fewer inputs than channels, the channels form groups."""
    outputs, *sizes, inputs = filters.shape
    groups = values.shape[-1] // max(inputs, 1)
    if groups * inputs != values.shape[-1] or outputs % groups:
        raise ValueError(f"filters {filters.shape} do not suit input {values.shape}")
    taps = math.prod(sizes)
    if taps == groups == 1:
        points = values[:, *(slice(None, None, stride) for stride in sliding.strides)]
        sums = points.reshape(-1, inputs) @ filters.reshape(outputs, inputs).T
        return sums.reshape(*points.shape[:-1], outputs)
    windows = sliding.windows(values, sizes)
    positions = windows.shape[: values.ndim - 1]
    matrices = filters.reshape(groups, outputs // groups, taps * inputs).swapaxes(1, 2)
    result = np.empty((*positions, outputs), values.dtype)
    for band in _bands(windows):
        grouped = windows[band].reshape(-1, taps, groups, inputs)
        patches = grouped.transpose(2, 0, 1, 3).reshape(groups, -1, taps * inputs)
        sums = result[band].reshape(-1, groups, outputs // groups)
        np.matmul(patches, matrices, out=sums.swapaxes(0, 1))
    return result


def convolve_depthwise(values: np.ndarray, filters: np.ndarray, sliding: Sliding) -> np.ndarray:
    """`filters` is [1, height, width, outputs], with a whole number of outputs for each channel."""
    _, height, width, outputs = filters.shape
    if outputs != values.shape[-1]:
        values = np.repeat(values, outputs // values.shape[-1], axis=-1)
    windows = sliding.windows(values, (height, width))
    batch, rows, columns = windows.shape[:3]
    tiled = filters[0, :, :, None].repeat(columns, axis=2).reshape(height, width, columns * outputs)
    result = np.empty((batch, rows, columns * outputs), values.dtype)
    # Each output row is one long inner loop. Laying it out so takes a copy only if windows skip columns.
    for band in _bands(windows) if sliding.strides[1] > 1 else [np.s_[:, :]]:
        lines = windows[band].transpose(0, 1, 3, 4, 2, 5)
        np.einsum("bhijx,ijx->bhx", lines.reshape(*lines.shape[:2], *tiled.shape), tiled, out=result[band])
    return result.reshape(batch, rows, columns, outputs)


def convolve_transposed(
    values: np.ndarray, filters: np.ndarray, extents: Sequence[int], sliding: Sliding
) -> np.ndarray:
    """Spread each position over a window of an output with these `extents`. `filters` as for `convolve`."""
    outputs, *sizes, inputs = filters.shape
    counts = values.shape[1:-1]
    axes = list(zip(counts, sizes, sliding.strides, sliding.dilations, strict=True))
    starts = [before for _, before, _ in sliding.layout(extents, sizes)]
    kept = [slice(start, start + extent) for start, extent in zip(starts, extents, strict=True)]
    reach = [(count - 1) * stride + (size - 1) * dilation + 1 for count, size, stride, dilation in axes]
    canvas_extents = [max(end, part.stop) for end, part in zip(reach, kept, strict=True)]
    canvas = np.zeros((len(values), *canvas_extents, outputs), values.dtype)
    rows = values.reshape(-1, inputs)
    for tap in np.ndindex(*sizes):
        covered = [
            slice(offset * dilation, offset * dilation + count * stride, stride)
            for offset, (count, _, stride, dilation) in zip(tap, axes, strict=True)
        ]
        canvas[:, *covered] += (rows @ filters[:, *tap].T).reshape(*values.shape[:-1], outputs)
    return np.ascontiguousarray(canvas[:, *kept])


def _layer(site: Site, linear: Linear, asymmetric: bool = True) -> Run:
    dtype = site.input(linear.data_input).dtype
    if dtype in FLOAT:
        return float_layer(site, linear, asymmetric, row_axes=3)
    bias = site.optional(linear.bias_input)
    has_narrow_sums = getattr(site.options, "quantizedBiasType", None) == schema.TensorType.INT32
    is_wide = dtype == "int16" and not has_narrow_sums and (bias is None or bias.dtype == "int64")
    return integer_layer(site, linear, Rounding.WIDE if is_wide else Rounding.TWICE)


@operator("CONV_2D", REAL, WEIGHTS, optional=(BIAS,), options=schema.Conv2DOptionsT)
def _conv_2d(site: Site) -> Run:
    data, filters = site.input(0), site.input(1)
    scales = filters.quantization.scales if filters.quantization else ()
    is_grouped = bool(data.shape) and data.shape[-1:] != filters.shape[-1:]
    # Only with one scale and one group does LiteRT quantise a float input symmetrically.
    asymmetric = data.dtype in FLOAT and (is_grouped or len(set(scales)) > 1)
    return _layer(site, Linear(partial(convolve, sliding=sliding_of(site))), asymmetric)


@operator("DEPTHWISE_CONV_2D", REAL, WEIGHTS, optional=(BIAS,), options=schema.DepthwiseConv2DOptionsT)
def _depthwise_conv_2d(site: Site) -> Run:
    return _layer(site, Linear(partial(convolve_depthwise, sliding=sliding_of(site)), channel_axis=3))


def _transposed(site: Site, product: Run) -> Run:
    layer = _layer(site, Linear(product, data_input=2, bias_input=3))

    def run(shape: np.ndarray, filters: np.ndarray, values: np.ndarray, bias: Any = None) -> np.ndarray:
        return layer(values, filters, bias, shape[1:-1].tolist())

    return run


_TRANSPOSED = {"optional": (BIAS,), "data_input": 2, "shape_inputs": (0,)}


@operator("TRANSPOSE_CONV", INDEX, WEIGHTS, REAL, options=schema.TransposeConvOptionsT, **_TRANSPOSED)
def _transpose_conv(site: Site) -> Run:
    return _transposed(site, partial(convolve_transposed, sliding=sliding_of(site)))


@operator("CONV_3D", FLOAT, FLOAT, optional=(FLOAT,), options=schema.Conv3DOptionsT)
def _conv_3d(site: Site) -> Run:
    sliding = sliding_of(site, "DHW")
    return _layer(site, Linear(lambda values, filters: convolve(values, np.moveaxis(filters, 4, 0), sliding)))


@operator("CONV_3D_TRANSPOSE", INDEX, FLOAT, FLOAT, options=schema.Conv3DOptionsT, **_TRANSPOSED)
def _conv_3d_transpose(site: Site) -> Run:
    sliding = sliding_of(site, "DHW")

    def product(values: np.ndarray, filters: np.ndarray, extents: list[int]) -> np.ndarray:
        return convolve_transposed(values, np.moveaxis(filters, 3, 0), extents, sliding)

    return _transposed(site, product)
