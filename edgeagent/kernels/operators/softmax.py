"""Softmax and its logarithm, along the last axis."""

from functools import cache
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import (
    Multiplier,
    bit_length,
    exp_of_negative,
    high_product,
    reciprocal,
    saturate,
    shift_right,
)
from edgeagent.kernels.quantization import LIMITS, Affine, affine, clamp
from edgeagent.kernels.registry import FLOAT, REAL, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import interpolate, segment_ends
from edgeagent.model.schema import schema

# The integer bits of LiteRT's 32-bit intermediate values.
EXPONENT_BITS = 5
SUM_BITS = 12


def softmax(values: np.ndarray, beta: float = 1) -> np.ndarray:
    powers = _below_peak(values)
    if beta != 1:
        powers *= beta
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def log_softmax(values: np.ndarray) -> np.ndarray:
    shifted = _below_peak(values)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _below_peak(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    peaks = values.max(axis=-1, keepdims=True) if values.size else values
    return np.subtract(values, peaks, dtype=dtype)


def _exponentials(scale: float) -> tuple[np.ndarray, np.ndarray]:
    """For each 8-bit distance below the peak: the exponent and its exponential, in fixed point."""
    multiplier = Multiplier.of(min(scale * 2 ** (31 - EXPONENT_BITS), 2**31 - 1))
    distances = np.arange(256)
    exponents = multiplier.times(-distances)
    reach = (2**EXPONENT_BITS - 1) << 31 - EXPONENT_BITS >> max(multiplier.exponent, 0)
    return exponents, np.where(distances <= reach, exp_of_negative(exponents, EXPONENT_BITS), 0)


def _total(powers: np.ndarray) -> np.ndarray:
    return ((powers + (1 << SUM_BITS - 1)) >> SUM_BITS).sum(axis=-1, keepdims=True)


def _softmax8(site: Site, scale: float) -> Run:
    site.require(site.output, (site.input(0).dtype, "int16"))
    low, high = LIMITS[site.output.dtype]
    tables = site.once(lambda: _exponentials(scale))

    def run(values: np.ndarray) -> np.ndarray:
        powers = tables()[1].take(-_below_peak(values, np.int64))
        fraction, count = reciprocal(_total(powers), SUM_BITS)
        shares = shift_right(high_product(fraction, powers), count + 31 - (high - low).bit_length())
        return np.minimum(shares + low, high)

    return run


@cache
def _tables16() -> tuple[np.ndarray, np.ndarray]:
    """exp over [-10, 0], and 1 / (1 + x) over [0, 1]."""

    def spanning(width: float, zero_point: int) -> Affine:
        return Affine(np.float64(width / 65535), zero_point, *LIMITS["int16"])

    return (
        segment_ends(np.exp, spanning(10, 32767), spanning(2, 0)),
        segment_ends(lambda values: 1 / (1 + values), spanning(1, -32768), spanning(2, 0)),
    )


def _softmax16(site: Site, scale: float) -> Run:
    site.require(site.output, ("int16",))
    multiplier = site.once(lambda: Multiplier.of(float(np.float32(scale)) / (10 / 65535)))

    def run(values: np.ndarray) -> np.ndarray:
        exp_table, inverse_table = _tables16()
        exponents = multiplier().times(_below_peak(values, np.int64))
        powers = interpolate(exp_table, saturate(exponents + 32767, 16))
        total = powers.sum(axis=-1, keepdims=True)
        length = bit_length(total)
        normal = ((total << 31 - length) + (1 << 13)) >> 14
        inverse = interpolate(inverse_table, saturate(normal - (3 << 15), 16))
        return clamp(shift_right(powers * inverse, length - 1), 0, 32767)

    return run


@operator("SOFTMAX", REAL, options=schema.SoftmaxOptionsT, output=REAL)
def _softmax(site: Site) -> Run:
    beta = site.options.beta
    if site.input(0).dtype in FLOAT:
        site.require(site.output, FLOAT)
        return lambda values: softmax(values, beta)
    scale = float(affine(site, site.input(0)).scale) * beta
    return _softmax16(site, scale) if site.input(0).dtype == "int16" else _softmax8(site, scale)


@operator("LOG_SOFTMAX", (*FLOAT, "uint8", "int8"))
def _log_softmax(site: Site) -> Run:
    if site.input(0).dtype in FLOAT:
        return log_softmax
    scale = float(affine(site, site.input(0)).scale)
    low, high = LIMITS[site.output.dtype]
    tables = site.once(lambda: _exponentials(scale))

    def run(values: np.ndarray) -> np.ndarray:
        distances = -_below_peak(values, np.int64)
        exponents, powers = (table.take(distances) for table in tables())
        # LiteRT approximates this logarithm, so now and then it is one step away.
        logarithm = np.log(_total(powers) / 2 ** (31 - SUM_BITS)) * 2 ** (31 - EXPONENT_BITS)
        sixteenths = shift_right(exponents - np.rint(logarithm).astype(np.int64), 31 - EXPONENT_BITS - 4)
        return np.where(powers > 0, np.maximum(sixteenths + high, low), low)

    return run
