"""From exact sums of products to a quantised output. Integer models spend much of their time here."""

from enum import Enum, auto
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier
from edgeagent.kernels.quantization import Affine, round_half_away

BLOCK_SIZE = 16384  # Values that pass through all the steps together, while they are in the cache.


class Rounding(Enum):
    """LiteRT's reference kernels scale a sum in three ways."""

    TWICE = auto()  # `Multiplier.times`
    WIDE = auto()  # `Multiplier.times_wide`
    NEAREST = auto()  # In float64.


class Requantizer:
    """Adds a bias, and scales by one factor or by one for each channel."""

    def __init__(self, factors: Any, bias: Any, target: Affine, rounding: Rounding, dtype: np.dtype) -> None:
        self._factors = factors
        self._multiplier = Multiplier.of(factors)
        self._bias = np.zeros(1, np.int64) if bias is None else bias.reshape(-1).astype(np.int64)
        self._target = target
        self._rounding = rounding
        self._dtype = dtype
        self._lines = self._as_lines() if rounding is Rounding.TWICE and dtype.itemsize == 1 else None

    def apply(self, sums: np.ndarray) -> np.ndarray:
        if self._lines is not None and sums.size:
            return self._along_lines(sums, self._lines)
        totals = sums.astype(np.int64) + self._bias
        if self._rounding is Rounding.NEAREST:
            steps = round_half_away(totals * self._factors)
        elif self._rounding is Rounding.WIDE:
            steps = self._multiplier.times_wide(totals)
        else:
            steps = self._multiplier.times(totals)
        return self._target.saturate(steps).astype(self._dtype)

    def _as_lines(self) -> np.ndarray:
        """Both roundings together are floor(sum * slope + offset), less a nudge if the total is negative.

        In float64 that is several times faster than in int64. Its terms are multiples of the slope's last
        bit, so they are exact unless they pass 2**53 of those, and even then err by under 1e-12 of a step.
        The result counts from the type's lowest value, so that truncating it is flooring it.
        """
        mantissa, exponent = self._multiplier
        slope = np.ldexp(mantissa, exponent - 31)
        nudge = np.where(exponent < 0, np.ldexp(1.0, exponent), 0)
        zero = self._target.zero_point - np.iinfo(self._dtype).min
        offset = self._bias * slope + (zero + 0.5 + nudge / 2)
        rows = [slope, offset]
        if self._target.low < self._target.zero_point:  # Else a negative total is clamped anyway.
            rows += [nudge, -self._bias]
        return np.array(np.broadcast_arrays(*rows))

    def _along_lines(self, sums: np.ndarray, lines: np.ndarray) -> np.ndarray:
        rows = sums.reshape(-1, sums.shape[-1])
        block = min(max(BLOCK_SIZE // rows.shape[1], 1), len(rows))
        # numpy is twice as fast when nothing needs broadcasting.
        spread = np.empty((len(lines), block, rows.shape[1]))
        spread[:] = lines[:, None]
        lowest = np.iinfo(self._dtype).min
        low, high = float(self._target.low - lowest), float(self._target.high - lowest)
        result = np.empty(rows.shape, np.uint8)
        for start in range(0, len(rows), block):
            values = rows[start : start + block].astype(np.float64)
            slope, offset, *negative = spread[:, : len(values)]
            if negative:
                nudge, threshold = negative
                offset = offset - nudge * (values < threshold)
            values *= slope
            values += offset
            result[start : start + block] = values.clip(low, high, out=values)
        if lowest:
            result ^= 0x80
        return result.view(self._dtype).reshape(sums.shape)
