"""From exact sums of products to a quantised output. Integer models spend most of their time here."""

from enum import Enum, auto
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier
from edgeagent.kernels.quantization import Affine, round_half_away


class Rounding(Enum):
    """LiteRT's reference kernels scale a sum in three ways."""

    TWICE = auto()  # `Multiplier.times`
    WIDE = auto()  # `Multiplier.times_wide`
    NEAREST = auto()  # In float64.


class Requantizer:
    def __init__(self, factors: Any, bias: Any, target: Affine, rounding: Rounding, dtype: np.dtype) -> None:
        self._factors = factors
        self._multiplier = Multiplier.of(factors)
        self._bias = 0 if bias is None else bias.reshape(-1).astype(np.int64)
        self._target = target
        self._rounding = rounding
        self._dtype = dtype

    def apply(self, sums: np.ndarray) -> np.ndarray:
        totals = sums.astype(np.int64) + self._bias
        if self._rounding is Rounding.NEAREST:
            steps = round_half_away(totals * self._factors)
        elif self._rounding is Rounding.WIDE:
            steps = self._multiplier.times_wide(totals)
        else:
            steps = self._multiplier.times(totals)
        return self._target.saturate(steps).astype(self._dtype)
