"""Arithmetic on two broadcast tensors."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import (
    Multiplier,
    bit_length,
    divide_toward_zero,
    high_product,
    reciprocal,
    shift_right,
)
from edgeagent.kernels.fused import clamp_in_place, fused_bounds, fused_target
from edgeagent.kernels.quantization import Affine, affine, is_quantized
from edgeagent.kernels.registry import (
    BOOL,
    COMPLEX,
    FLOAT,
    INDEX,
    INTEGER,
    NUMBER,
    SAME,
    Run,
    operator,
    plain,
)
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import tabulated_pairs
from edgeagent.model.schema import schema

# From the scales of two inputs and an output: a function from the inputs' steps to the output's steps.
StepFunction = Callable[[Affine, Affine, Affine], Run]


def _nonzero(divisor: np.ndarray) -> np.ndarray:
    if divisor.dtype.kind in "iu" and not divisor.all():
        raise ValueError("an integer is divided by zero")
    return divisor


def divide(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    """Integers round toward zero."""
    if dividend.dtype.kind in "iu":
        return divide_toward_zero(dividend, _nonzero(divisor))
    return dividend / divisor


def floor_divide(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    return dividend // _nonzero(divisor)


def floor_mod(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    return np.mod(dividend, _nonzero(divisor))


def squared_difference(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.square(left - right)


def right_shift(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return values >> np.clip(counts, 0, 8 * values.itemsize - 1)


def add_n(*terms: np.ndarray) -> np.ndarray:
    return reduce(np.add, terms)


def quantized_binary(site: Site, steps_for: StepFunction, target: Callable[[], Affine]) -> Run:
    first, second = affine(site, site.input(0)), affine(site, site.input(1))
    steps = site.once(lambda: steps_for(first, second, target()))

    def run(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return target().saturate(steps()(first.centered(left), second.centered(right)))

    return tabulated_pairs(site, run)


def _fused(site: Site, function: Run, steps_for: StepFunction) -> Run:
    if is_quantized(site.input(0)):
        return quantized_binary(site, steps_for, fused_target(site))
    low, high = fused_bounds(site)
    return lambda left, right: clamp_in_place(function(left, right), low, high)


def _on_common_scale(combine: Run, power: int, headroom: int, *scales: Affine) -> Run:
    """Bring both inputs to one fine scale, and combine them there into a result of that scale**power."""
    first, second, target = scales
    common = 2 * float(max(first.scale, second.scale))
    to_first, to_second = (Multiplier.of(float(source.scale) / common) for source in (first, second))
    to_target = Multiplier.of((common / 2**headroom) ** power / float(target.scale))
    return lambda left, right: to_target.times(
        combine(to_first.times(left << headroom), to_second.times(right << headroom))
    )


def _sum_steps(site: Site, combine: Run, *scales: Affine) -> Run:
    if site.output.dtype != "int16":
        return _on_common_scale(combine, 1, 20, *scales)
    logarithms = np.log2([source.scale for source in scales])
    exponents = np.round(logarithms).astype(np.int64)
    counts = exponents[2] - exponents[:2]
    may_shift = site.node.options is not None and site.options.potScaleInt16
    if may_shift and np.abs(logarithms - exponents).max() < 1e-3 and counts.min() >= 0:
        return lambda left, right: combine(shift_right(left, counts[0]), shift_right(right, counts[1]))
    return _on_common_scale(combine, 1, 15, *scales)


@operator("ADD", NUMBER, SAME, options=schema.AddOptionsT)
def _add(site: Site) -> Run:
    return _fused(site, np.add, partial(_sum_steps, site, np.add))


@operator("SUB", NUMBER, SAME, options=schema.SubOptionsT)
def _sub(site: Site) -> Run:
    return _fused(site, np.subtract, partial(_sum_steps, site, np.subtract))


def _product_steps(first: Affine, second: Affine, target: Affine) -> Run:
    multiplier = Multiplier.of(first.scale * second.scale / target.scale)
    return lambda left, right: multiplier.times(left * right)


def _narrowing_product_steps(*_: Affine) -> Run:
    """int16 by int16 to eight bits. LiteRT takes all three to span [-1, 1), whatever their scales."""
    return lambda left, right: shift_right(high_product(left, right, 16), 8)


@operator("MUL", NUMBER + COMPLEX, SAME, options=schema.MulOptionsT, output=NUMBER + COMPLEX)
def _mul(site: Site) -> Run:
    dtype = site.input(0).dtype
    if dtype == "int16" and is_quantized(site.input(0)) and site.output.dtype in ("int8", "uint8"):
        return _fused(site, np.multiply, _narrowing_product_steps)
    site.require(site.output, (dtype,))
    return _fused(site, np.multiply, _product_steps)


def _quotient_steps(first: Affine, second: Affine, target: Affine) -> Run:
    multiplier = Multiplier.of(first.scale / (second.scale * target.scale))

    def steps(dividend: Any, divisor: Any) -> np.ndarray:
        signed = np.where(divisor < 0, -dividend, dividend)
        fraction, count = reciprocal(np.abs(divisor), 31)
        headroom = 31 - bit_length(np.where(signed < 0, ~signed, signed))
        quotient = high_product(high_product(signed << headroom, fraction), multiplier.mantissa)
        rounded = shift_right(quotient, np.clip(count + headroom - multiplier.exponent, 0, 62))
        return np.where(divisor == 0, np.sign(dividend) << 16, rounded)

    return steps


@operator("DIV", NUMBER, SAME, options=schema.DivOptionsT)
def _div(site: Site) -> Run:
    return _fused(site, divide, _quotient_steps)


@operator("SQUARED_DIFFERENCE", (*FLOAT, *INDEX, "int8"), SAME)
def _squared_difference(site: Site) -> Run:
    if not is_quantized(site.input(0)):
        return squared_difference
    target = affine(site, site.output)
    return quantized_binary(site, partial(_on_common_scale, squared_difference, 2, 7), lambda: target)


plain("FLOOR_DIV", floor_divide, NUMBER, SAME)
plain("FLOOR_MOD", floor_mod, NUMBER, SAME)
plain("POW", np.power, FLOAT + INDEX, SAME)
plain("ATAN2", np.arctan2, FLOAT, SAME)
plain("MAXIMUM", np.maximum, NUMBER, SAME)
plain("MINIMUM", np.minimum, NUMBER, SAME)
plain("ADD_N", add_n, FLOAT + INDEX, variadic=True)
plain("BITWISE_XOR", np.bitwise_xor, INTEGER, SAME, is_literal=True)
plain("RIGHT_SHIFT", right_shift, INTEGER, SAME, is_literal=True)
plain("STABLEHLO_ADD", np.add, FLOAT + INDEX, SAME)
plain("STABLEHLO_MULTIPLY", np.multiply, FLOAT + INDEX, SAME)
plain("STABLEHLO_MAXIMUM", np.maximum, NUMBER + BOOL, SAME)
plain("STABLEHLO_MINIMUM", np.minimum, NUMBER + BOOL, SAME)
