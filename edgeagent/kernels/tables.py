"""Quantised functions as lookup tables: LiteRT's own, and ones that only save time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgeagent.kernels.precision import array_dtype
from edgeagent.kernels.quantization import Affine, affine, clamp, round_half_away
from edgeagent.kernels.registry import Run
from edgeagent.kernels.site import Site

Function = Callable[[np.ndarray], np.ndarray]

SEGMENTS = 512  # The straight pieces with which LiteRT follows a function of int16.
PAIR_TABLE_MIN_SIZE = 1024  # On fewer values, a table of all pairs is not worth its 64 KB.


def every_value(dtype: Any) -> np.ndarray:
    """All values of an 8- or 16-bit type, in the order of their bit patterns."""
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def tabulated(site: Site, function: Function) -> Run:
    """An elementwise function of the node's 8- or 16-bit input, worked out once for every value."""
    source, target = array_dtype(site.input(0)), array_dtype(site.output)
    unsigned = np.dtype(f"u{source.itemsize}")
    table = site.once(lambda: function(every_value(source)).astype(target))
    return lambda values: table().take(values.view(unsigned))


def tabulated_pairs(site: Site, function: Run) -> Run:
    """An elementwise function of the node's two inputs, by table where they are large and 8-bit."""
    dtypes = [array_dtype(site.input(position)) for position in (0, 1)]
    if any(dtype.itemsize > 1 for dtype in dtypes):
        return function

    @site.once
    def table() -> np.ndarray:
        results = function(every_value(dtypes[0])[:, None], every_value(dtypes[1]))
        return results.astype(array_dtype(site.output)).reshape(-1)

    def run(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if max(left.size, right.size) < PAIR_TABLE_MIN_SIZE:
            return function(left, right)
        return table().take(left.view(np.uint8) * np.uint16(256) + right.view(np.uint8))

    return run


def sampled(site: Site, function: Function) -> Run:
    """A real function of a quantised input, by the table that LiteRT would build for it."""
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def precise(values: np.ndarray) -> np.ndarray:
        # numpy's float32 functions are a few bits less accurate than the C library's.
        return function(values.astype(np.float64)).astype(np.float32)

    def nearest(values: np.ndarray) -> np.ndarray:
        return target.saturate(round_half_away(precise(source.real(values)) * (1 / target.scale)))

    def interpolated(values: np.ndarray) -> np.ndarray:
        return interpolate(segment_ends(precise, source, target), values.astype(np.int64))

    return tabulated(site, interpolated if site.input(0).dtype == "int16" else nearest)


def segment_ends(function: Function, source: Affine, target: Affine) -> np.ndarray:
    """Samples of an int16 function, each moved so as to halve the error in the middle of its segment."""
    first, last = (source.scale * (limit - source.zero_point) for limit in (source.low, source.high))
    step = (last - first) / SEGMENTS
    per_unit = 65536 / (target.scale * target.high - target.scale * target.low)
    positions = first + np.arange(SEGMENTS + 1, dtype=step.dtype) * step
    samples = function(positions) * per_unit
    starts = round_half_away(samples[:-1])
    middles = round_half_away(function(positions[:-1] + step / 2) * per_unit)
    errors = round_half_away((samples[1:] + starts) / 2) - middles
    end = round_half_away(function(np.array([last])) * per_unit)
    ends = np.concatenate([starts - round_half_away(errors / 2), end])
    return clamp(ends, target.low, target.high).astype(np.int64)


def interpolate(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    segment = (values >> 7) + SEGMENTS // 2
    slope = (ends[segment + 1] - ends[segment]).astype(np.int16)
    return ends[segment] + ((slope * (values & 127) + 64) >> 7)
