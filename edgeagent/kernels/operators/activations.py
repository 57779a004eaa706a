"""Activation functions."""

import math
from functools import cache, partial
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier, divide_toward_zero, high_product, saturate, shift_right
from edgeagent.kernels.fused import narrowed
from edgeagent.kernels.operators.arithmetic import quantized_binary
from edgeagent.kernels.operators.elementary import erfc
from edgeagent.kernels.quantization import Affine, affine
from edgeagent.kernels.registry import FLOAT, QUANTIZED, REAL, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import sampled, tabulated
from edgeagent.model.schema import schema


def logistic(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def elu(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0, np.expm1(values), values)


def gelu(values: np.ndarray, approximate: bool = False) -> np.ndarray:
    if approximate:
        cubic = values + 0.044715 * values * values * values
        return 0.5 * values * (1 + np.tanh(math.sqrt(2 / math.pi) * cubic))
    return 0.5 * values * erfc(values * -math.sqrt(0.5))


def hard_swish(values: np.ndarray) -> np.ndarray:
    return values * np.clip(values + 3, 0, 6) / 6


def leaky_relu(values: np.ndarray, slopes: Any) -> np.ndarray:
    # A sum is several times faster than np.where, whose branch is unpredictable here.
    result = values.clip(-math.inf, 0) * slopes
    result += values.clip(0, math.inf)
    return result


def _is_float(site: Site) -> bool:
    return site.input(0).dtype in FLOAT


def _relu(low: float, high: float, site: Site) -> Run:
    if _is_float(site):
        return lambda values: values.clip(low, high)
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def rescaled(values: np.ndarray) -> np.ndarray:
        steps = Multiplier.of(source.scale / target.scale).times(source.centered(values))
        return narrowed(target, low, high).saturate(steps)

    return tabulated(site, rescaled)


operator("RELU", REAL)(partial(_relu, 0, math.inf))
operator("RELU6", REAL)(partial(_relu, 0, 6))
operator("RELU_N1_TO_1", REAL)(partial(_relu, -1, 1))
operator("RELU_0_TO_1", REAL)(partial(_relu, 0, 1))


@operator("ELU", REAL)
def _elu(site: Site) -> Run:
    return elu if _is_float(site) else sampled(site, elu)


@operator("GELU", REAL, options=schema.GeluOptionsT)
def _gelu(site: Site) -> Run:
    function = partial(gelu, approximate=site.options.approximate)
    return function if _is_float(site) else sampled(site, function)


@operator("LEAKY_RELU", REAL, options=schema.LeakyReluOptionsT)
def _leaky_relu(site: Site) -> Run:
    slope = site.options.alpha
    if _is_float(site):
        return lambda values: leaky_relu(values, slope)
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def rescaled(values: np.ndarray) -> np.ndarray:
        steps = source.centered(values)
        above = Multiplier.of(source.scale / target.scale).times(steps)
        below = Multiplier.of(source.scale * abs(slope) / target.scale).times(steps)
        return target.saturate(np.where(steps >= 0, above, below if slope >= 0 else -below))

    return tabulated(site, rescaled)


def _prelu_steps(source: Affine, slope: Affine, target: Affine) -> Run:
    above = Multiplier.of(source.scale / target.scale)
    below = Multiplier.of(source.scale * slope.scale / target.scale)
    return lambda steps, slopes: np.where(steps >= 0, above.times(steps), below.times(steps * slopes))


@operator("PRELU", REAL, REAL)
def _prelu(site: Site) -> Run:
    site.require(site.input(1), FLOAT if _is_float(site) else QUANTIZED)
    if _is_float(site):
        return leaky_relu
    target = affine(site, site.output)
    return quantized_binary(site, _prelu_steps, lambda: target)


@operator("HARD_SWISH", (*FLOAT, "uint8", "int8"))
def _hard_swish(site: Site) -> Run:
    if _is_float(site):
        return hard_swish
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def in_fixed_point(values: np.ndarray) -> np.ndarray:
        fine, fine_scale = source.centered(values) << 7, source.scale / 128
        to_gate = Multiplier.of(fine_scale / np.float32(3 / 32768))  # 3 becomes the end of the int16 range.
        to_target = Multiplier.of(fine_scale / target.scale)
        if to_gate.exponent > 0:
            gate = high_product(saturate(fine << to_gate.exponent - 1, 16), to_gate.narrow_mantissa(), 16)
            gate = saturate(gate << 1, 16)
        else:
            gate = shift_right(high_product(fine, to_gate.narrow_mantissa(), 16), -to_gate.exponent)
        product = ((gate + 32768) >> 1) * high_product(fine, to_target.narrow_mantissa(), 16)
        left = max(to_target.exponent, 0)
        steps = divide_toward_zero(product << left, 32768)
        return target.saturate(shift_right(steps, left - to_target.exponent))

    return tabulated(site, in_fixed_point)


@cache
def _logistic_samples() -> np.ndarray:
    """65536 * logistic(i / 24), each moved so as to halve the error of the chords beside it."""
    exact = 65536 * logistic(np.arange(-1, 256) / 24)
    return np.append(np.rint(exact[1:-1] - np.diff(exact, 2) / 16).astype(np.int64), 65535)


def _logistic_chords(values: np.ndarray, scale: float, is_tanh: bool) -> np.ndarray:
    """LiteRT's int16 logistic and tanh, which is a stretched logistic. The output spans [-1, 1)."""
    logarithm = math.log2(scale) + 12
    if abs(logarithm - round(logarithm)) < 1e-3 and round(logarithm) in (0, is_tanh):
        positions = values.astype(np.int64) * (3 << round(logarithm))
    else:
        factor, count = scale * 4096 * 3, 0
        while factor <= 32767 / 2 and count <= 30:
            factor, count = factor * 2, count + 1
        positions = (values.astype(np.int64) * int(factor) + ((1 << count) >> 1)) >> count
    bits = 8 if is_tanh else 9
    chord, along = np.divmod(np.abs(positions), 1 << bits)
    start, end = _logistic_samples()[np.minimum([chord, chord + 1], 255)]
    heights = np.where(
        chord < 255, (start << bits) + along * (end - start), 0xFFFF << 8 if is_tanh else 0x7FFF << 10
    )
    if is_tanh:
        return np.where(positions >= 0, heights - (1 << 23) + 128, (1 << 23) - heights + 127) >> 8
    return np.where(positions >= 0, heights + 512, (1 << 25) - heights + 511) >> 10


def _logistic_in_float32(values: np.ndarray) -> np.ndarray:
    """With a power of two as the scale, results lie so near to ties that each rounding matters."""
    return 1 / (1 + np.exp(-values).astype(np.float32))


def _sigmoid(function: Run, site: Site) -> Run:
    if _is_float(site):
        return function
    if site.input(0).dtype != "int16":
        return sampled(site, np.tanh if function is np.tanh else _logistic_in_float32)
    scale = float(affine(site, site.input(0)).scale)
    return tabulated(site, partial(_logistic_chords, scale=scale, is_tanh=function is np.tanh))


operator("LOGISTIC", REAL)(partial(_sigmoid, logistic))
operator("TANH", REAL)(partial(_sigmoid, np.tanh))
