"""Integer weights as the floats that BLAS multiplies, in bounded memory.

Floats take four to eight bytes a weight. They are kept while the process has room for them, and are otherwise
made again at each run, a slice at a time.
"""

import weakref
from collections.abc import Callable

import numpy as np

MAX_KEPT_BYTES = 256 << 20
MAX_SLICE_WEIGHTS = 4 << 20
_FLOAT32_EXACT_LIMIT = 2**24

_kept_bytes = 0  # By all nodes of all models.


class FloatWeights:
    """One node's. `convert` takes the weights and a slice of their output channels."""

    def __init__(self, convert: Callable[[np.ndarray, slice], np.ndarray], is_constant: bool) -> None:
        self._convert = convert
        self._may_keep = is_constant
        self._slices: dict[int | None, np.ndarray] = {}

    def get(self, weights: np.ndarray, channels: slice) -> np.ndarray:
        floats = self._slices.get(channels.start)
        if floats is None:
            floats = self._convert(weights, channels)
            self._may_keep = self._may_keep and _find_room(floats)
            if self._may_keep:
                self._slices[channels.start] = floats
        return floats


def channel_slices(weights: np.ndarray, channel_axis: int) -> list[slice]:
    if weights.size <= MAX_SLICE_WEIGHTS:
        return [slice(None)]
    count = weights.shape[channel_axis]
    step = max(count * MAX_SLICE_WEIGHTS // weights.size, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def exact_floats(weights: np.ndarray, zero: int, channel_axis: int, input_reach: int) -> np.ndarray:
    """Integer weights as floats in which no sum of products with inputs up to `input_reach` is rounded."""
    centered = np.subtract(weights, zero, dtype=np.float32)
    others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis % weights.ndim)
    largest = np.abs(centered).sum(axis=others, dtype=np.float64).max(initial=0)
    return centered if largest * input_reach < _FLOAT32_EXACT_LIMIT else centered.astype(np.float64)


def _find_room(floats: np.ndarray) -> bool:
    """Count the array against the limit for as long as it lives, if it fits."""
    if _kept_bytes + floats.nbytes > MAX_KEPT_BYTES:
        return False
    _count(floats.nbytes)
    weakref.finalize(floats, _count, -floats.nbytes)
    return True


def _count(size_bytes: int) -> None:
    global _kept_bytes
    _kept_bytes += size_bytes
