"""Pooling over windows of a [batch, *space, channels] array."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import divide_toward_zero
from edgeagent.kernels.fused import clamp_in_place, fused_bounds, fused_target
from edgeagent.kernels.operators.reduction import lowest
from edgeagent.kernels.quantization import is_quantized
from edgeagent.kernels.registry import FLOAT, REAL, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.kernels.windows import Sliding, sliding_of
from edgeagent.model.schema import schema


def _fold(function: np.ufunc, windows: Any, dtype: Any) -> np.ndarray:
    first_size = windows.ndim // 2
    positions, sizes = windows.shape[1:first_size], windows.shape[first_size:-1]
    if math.prod(sizes) > math.prod(positions):
        for _ in sizes:
            windows = function.reduce(windows, axis=first_size, dtype=dtype)
        return windows
    first, *others = product(*map(range, sizes))
    result = windows[..., *first, :].astype(dtype, order="C")
    for tap in others:
        function(result, windows[..., *tap, :], out=result)
    return result


def max_pool(values: np.ndarray, sizes: Sequence[int], sliding: Sliding) -> np.ndarray:
    return _fold(np.maximum, sliding.windows(values, sizes, lowest(values.dtype)), values.dtype)


def average_pool(values: np.ndarray, sizes: Sequence[int], sliding: Sliding) -> np.ndarray:
    """Padding is not counted. Integers round half away from zero."""
    dtype = np.promote_types(values.dtype, np.int32) if values.dtype.kind in "iu" else values.dtype
    sums = _fold(np.add, sliding.windows(values, sizes), dtype)
    counts: Any = math.prod(sizes)
    if sliding.is_padded:
        counts = _fold(np.add, sliding.windows(np.ones((1, *values.shape[1:-1], 1), dtype), sizes), dtype)
    if dtype.kind == "f":
        return sums / counts
    return divide_toward_zero(sums + np.sign(sums) * (counts // 2), counts)


def l2_pool(values: np.ndarray, sizes: Sequence[int], sliding: Sliding) -> np.ndarray:
    return np.sqrt(average_pool(np.square(values), sizes, sliding))


def _register(name: str, pool: Run, dtypes: tuple[str, ...]) -> None:
    @operator(name, dtypes, options=schema.Pool2DOptionsT)
    def build(site: Site) -> Run:
        sizes, sliding = (site.options.filterHeight, site.options.filterWidth), sliding_of(site)
        if not is_quantized(site.output):
            low, high = fused_bounds(site)
            return lambda values: clamp_in_place(pool(values, sizes, sliding), low, high)
        target = fused_target(site)
        return lambda values: clamp_in_place(pool(values, sizes, sliding), target().low, target().high)


_register("MAX_POOL_2D", max_pool, REAL)
_register("AVERAGE_POOL_2D", average_pool, REAL)
_register("L2_POOL_2D", l2_pool, FLOAT)
