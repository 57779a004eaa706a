"""Fixed-point arithmetic with LiteRT's rounding, on int64 arrays that hold 16- or 32-bit values.

A value with k integer bits in a word of `bits` stands for value / 2**(bits - 1 - k).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.quantization import clamp


def high_product(left: Any, right: Any, bits: int = 32) -> Any:
    """The product of two fixed-point values. Ties round up."""
    return (left * right + (1 << bits - 2)) >> bits - 1


def shift_right(values: Any, count: Any) -> Any:
    """Divide by 2**count. Ties round away from zero."""
    return (values + ((1 << count) >> 1) - ((values < 0) & (count > 0))) >> count


def saturate(values: Any, bits: int = 32) -> Any:
    return clamp(values, -(1 << bits - 1), (1 << bits - 1) - 1)


def divide_toward_zero(values: Any, divisor: Any) -> Any:
    return (values - np.fmod(values, divisor)) // divisor


def bit_length(values: Any) -> Any:
    return np.frexp(values)[1].astype(np.int64)


class Multiplier(NamedTuple):
    """The real factor mantissa * 2**(exponent - 31), or an array of them."""

    mantissa: Any
    exponent: Any

    @classmethod
    def of(cls, factor: Any) -> "Multiplier":
        fraction, exponent = np.frexp(np.asarray(factor, np.float64))
        mantissa = np.copysign(np.floor(np.abs(fraction) * 2**31 + 0.5), fraction).astype(np.int64)
        carry = mantissa == 2**31
        exponent = exponent.astype(np.int64) + carry
        is_kept = exponent >= -31
        return cls((mantissa >> carry) * is_kept, exponent * is_kept)

    def shifted(self, count: Any) -> "Multiplier":
        return Multiplier(self.mantissa, self.exponent + count)

    def times(self, values: Any) -> Any:
        """For 32-bit values. It rounds twice: after the product and after the shift."""
        left = np.maximum(self.exponent, 0)
        return shift_right(high_product(values << left, self.mantissa), left - self.exponent)

    def narrow_mantissa(self) -> Any:
        return np.minimum((self.mantissa + (1 << 15)) >> 16, 0x7FFF)

    def times_wide(self, values: Any) -> Any:
        """For 64-bit values. It keeps 16 bits of the mantissa, and rounds once."""
        count = 15 - self.exponent
        return (values * self.narrow_mantissa() + (1 << count - 1)) >> count


def _constant(real: float, bits: int, integer_bits: int = 0) -> int:
    return round(real * 2 ** (bits - 1 - integer_bits))


def exp_of_negative(values: np.ndarray, integer_bits: int, bits: int = 32) -> np.ndarray:
    """A Taylor series about -1/8 within one quarter, times a factor for each bit of the rest."""
    fraction_bits = bits - 1 - integer_bits
    quarter = 1 << fraction_bits - 2
    within = (values & quarter - 1) - quarter
    x = (within << integer_bits) + _constant(1 / 8, bits)
    square = high_product(x, x, bits)
    cubic = shift_right(high_product(square, square, bits), 2) + high_product(square, x, bits)
    series = x + shift_right(high_product(cubic, _constant(1 / 3, bits), bits) + square, 1)
    center = _constant(math.exp(-1 / 8), bits)
    result = saturate(center + high_product(center, series, bits), bits)
    quarters = within - values
    for power in range(-2, min(integer_bits, 5)):
        scaled = high_product(result, _constant(math.exp(-(2.0**power)), bits), bits)
        result = np.where(quarters & 1 << fraction_bits + power, scaled, result)
    result = np.where(values < -32 << fraction_bits, 0, result)
    return np.where(values == 0, (1 << bits - 1) - 1, result)


def _two_over_one_plus(values: Any, bits: int) -> Any:
    """2 / (1 + x) for x in [0, 1), with two integer bits, by three steps of Newton's method."""
    half = (values + (1 << bits - 1)) >> 1
    estimate = _constant(48 / 17, bits, 2) + high_product(half, _constant(-32 / 17, bits, 2), bits)
    for _ in range(3):
        error = _constant(1, bits, 2) - high_product(half, estimate, bits)
        estimate = estimate + (high_product(estimate, error, bits) << 2)
    return estimate


def reciprocal(values: Any, integer_bits: int) -> tuple[Any, Any]:
    """For positive values: a fraction and a count, such that 1 / value = fraction / 2**count."""
    headroom = 32 - bit_length(values)
    fraction = saturate(_two_over_one_plus((values << headroom) - (1 << 31), 32) << 1)
    return fraction, integer_bits - headroom


def logistic16(values: np.ndarray, integer_bits: int) -> np.ndarray:
    positive = saturate(_two_over_one_plus(exp_of_negative(-np.abs(values), integer_bits, 16), 16) << 1, 16)
    return np.select([values > 0, values < 0], [positive, 32767 - positive], 16384)


def tanh16(values: np.ndarray, integer_bits: int) -> np.ndarray:
    doubled = _two_over_one_plus(exp_of_negative(-np.abs(values), integer_bits + 1, 16), 16)
    return np.sign(values) * saturate((doubled - _constant(1, 16, 2)) << 2, 16)


def inverse_sqrt(values: np.ndarray) -> Multiplier:
    """1 / sqrt(value) for whole numbers, by five steps of Newton's method. 0 counts as 1."""
    pairs = (29 - bit_length(values)) // 2
    normal = (values << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)
    half = shift_right(normal >> 1, 1)
    estimate = np.full(np.shape(values), 1 << 28, np.int64)
    for _ in range(5):
        cube = saturate(high_product(high_product(estimate, estimate), estimate) << 6)
        estimate = saturate((high_product(3 << 27, estimate) - high_product(half, cube)) << 3)
    mantissa = high_product(estimate, _constant(math.sqrt(0.5), 32)) << np.maximum(pairs - 11, 0)
    is_small = values <= 1
    return Multiplier(
        np.where(is_small, 2**31 - 1, mantissa), np.where(is_small, 0, np.minimum(pairs - 11, 0))
    )
