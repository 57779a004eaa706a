"""What convolutions and matrix products share: float, dynamic-range and integer forms of one linear map.

Integer sums are taken in floating point, where BLAS is fast, in a type wide enough to keep them exact.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.float_weights import FloatWeights, channel_slices, exact_floats
from edgeagent.kernels.fused import clamp_in_place, fused_bounds, fused_target
from edgeagent.kernels.precision import array_dtype
from edgeagent.kernels.quantization import (
    affine,
    dequantize,
    is_blockwise,
    quantize_rows,
    require_dequantizable,
    scales_of,
    stored_weights,
    zero_point,
)
from edgeagent.kernels.registry import FLOAT, INDEX, PACKED, QUANTIZED, REAL, Run
from edgeagent.kernels.requantize import Requantizer, Rounding
from edgeagent.kernels.site import Site

WEIGHTS = (*REAL, *PACKED)
BIAS = (*FLOAT, *INDEX)


class Linear(NamedTuple):
    """How one operator multiplies its input by its weights."""

    # Takes the input, the weights and any further arguments. Returns a new array, channels last.
    product: Callable[..., np.ndarray]
    channel_axis: int = 0  # Of the output channels, in the weights.
    data_input: int = 0
    weights_input: int = 1
    bias_input: int = 2
    is_matrix: bool = False  # Whether any slice of the output channels can be computed by itself.

    def select(self, weights: np.ndarray, channels: slice) -> np.ndarray:
        return weights[(slice(None),) * (self.channel_axis % weights.ndim) + (channels,)]


def transposed_product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return rows @ weights.T


def integer_product(site: Site, linear: Linear, input_zero: int, weights_zero: int = 0) -> Run:
    """Exact sums of (input - zero) * (weights - zero), as floats."""
    limits = np.iinfo(array_dtype(site.input(linear.data_input)))
    reach = max(limits.max - input_zero, input_zero - limits.min)

    def convert(weights: np.ndarray, channels: slice) -> np.ndarray:
        return exact_floats(linear.select(weights, channels), weights_zero, linear.channel_axis, reach)

    def product(values: np.ndarray, floats: np.ndarray, *arguments: Any) -> np.ndarray:
        centered = values.astype(floats.dtype)
        if input_zero:
            centered -= input_zero
        return linear.product(centered, floats, *arguments)

    return _on_floats(site, linear, convert, product)


def float_product(site: Site, linear: Linear, asymmetric: bool, row_axes: int = 1) -> Run:
    """The product for a float input. For integer weights it first quantises each run of `row_axes` axes."""
    tensor = site.input(linear.weights_input)
    if tensor.dtype in FLOAT:
        return linear.product
    site.require(tensor, ("int8", "uint8", "int4", "int2"))
    require_dequantizable(site, tensor)
    in_blocks = is_blockwise(tensor)

    def prepare(dtype: np.dtype) -> tuple[Run, np.ndarray]:
        def convert(weights: np.ndarray, channels: slice) -> np.ndarray:
            if in_blocks:
                return dequantize(site, tensor, weights, dtype, channels)
            return exact_floats(stored_weights(linear.select(weights, channels)), 0, linear.channel_axis, 255)

        scales = np.array(1 if in_blocks else scales_of(site, tensor), dtype)
        return _on_floats(site, linear, convert, multiply), scales

    def multiply(steps: np.ndarray, floats: np.ndarray, *arguments: Any) -> np.ndarray:
        return linear.product(steps.astype(floats.dtype, copy=False), floats, *arguments)

    prepared = site.once(prepare)

    def product(values: np.ndarray, weights: np.ndarray, *arguments: Any) -> np.ndarray:
        sum_up, weight_scales = prepared(values.dtype)
        leading = values.shape[:-row_axes]
        rows = values.reshape(*leading, math.prod(values.shape[-row_axes:]))
        steps, row_scales = quantize_rows(rows, asymmetric or in_blocks)
        sums = sum_up(steps.reshape(values.shape), weights, *arguments).astype(values.dtype, copy=False)
        return sums * (row_scales.reshape(leading + (1,) * row_axes) * weight_scales)

    return product


def _on_floats(
    site: Site, linear: Linear, convert: Callable[[np.ndarray, slice], np.ndarray], product: Run
) -> Run:
    """`product`, which takes converted weights, made to take the stored ones."""
    floats = FloatWeights(convert, site.is_constant(linear.weights_input))

    def run(values: np.ndarray, weights: np.ndarray, *arguments: Any) -> np.ndarray:
        slices = channel_slices(weights, linear.channel_axis) if linear.is_matrix else [slice(None)]
        sums = [product(values, floats.get(weights, channels), *arguments) for channels in slices]
        return sums[0] if len(sums) == 1 else np.concatenate(sums, axis=-1)

    return run


def float_layer(site: Site, linear: Linear, asymmetric: bool = True, row_axes: int = 1) -> Run:
    """Product, bias and activation. The result takes (input, weights, bias, further arguments)."""
    site.require(site.output, FLOAT)
    if (bias_tensor := site.optional(linear.bias_input)) is not None:
        site.require(bias_tensor, FLOAT)
    product = float_product(site, linear, asymmetric, row_axes)
    low, high = fused_bounds(site)

    def run(values: np.ndarray, weights: np.ndarray, bias: Any = None, *arguments: Any) -> np.ndarray:
        sums = product(values, weights, *arguments)
        if bias is not None:
            sums += bias.reshape(-1)
        return clamp_in_place(sums, low, high)

    return run


def integer_layer(site: Site, linear: Linear, rounding: Rounding) -> Run:
    """Like `float_layer`, for a quantised input."""
    data, weights_tensor = site.input(linear.data_input), site.input(linear.weights_input)
    site.require(weights_tensor, (*QUANTIZED, *PACKED))
    site.require(site.output, QUANTIZED)
    if (bias_tensor := site.optional(linear.bias_input)) is not None:
        site.require(bias_tensor, INDEX)
    source, target = affine(site, data), fused_target(site)
    weight_scales = scales_of(site, weights_tensor)
    weights_zero = zero_point(weights_tensor) if len(weight_scales) == 1 else 0
    product = integer_product(site, linear, source.zero_point, weights_zero)

    def prepare(bias: np.ndarray | None) -> Requantizer:
        # Only LiteRT's oldest kernels, the uint8 convolutions, multiply the two scales in float32.
        is_coarse = data.dtype == "uint8" and rounding is Rounding.TWICE
        scales = np.array(weight_scales, np.float32 if is_coarse else np.float64) * source.scale
        factors = scales.astype(np.float64) / target().scale
        return Requantizer(factors, bias, target(), rounding, array_dtype(site.output))

    requantizer = site.once(prepare, linear.bias_input)

    def run(values: np.ndarray, weights: np.ndarray, bias: Any = None, *arguments: Any) -> np.ndarray:
        return requantizer(bias).apply(product(values, weights, *arguments))

    return run
