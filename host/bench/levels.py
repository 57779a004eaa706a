"""Where a series of latencies changes level, as it does when a driver warms up or a phone throttles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

STEP = 1.10  # Medians that differ by less than this factor are one level.
MIN_RUNS = 3  # Fewer slow or fast runs in a row are outliers.
MAX_LEVELS = 32

_SIGMAS = 4.0  # A split is sought at every position, so chance alone gives about three.
_SMOOTHED_RUNS = 2 * MIN_RUNS - 1
_SIGMA_PER_MAD = 1.4826
_MEDIAN_ERROR_PER_SIGMA = 1.2533


@dataclass(frozen=True)
class Level:
    start: int
    stop: int
    median_ms: float
    total_ms: float

    @property
    def runs(self) -> int:
        return self.stop - self.start


def find_levels(samples_ms: Sequence[float]) -> list[Level]:
    """By binary segmentation: split where the two sides differ most, for as long as they clearly do."""
    samples = np.asarray(samples_ms, float)
    logs = _logs(samples)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(logs, MIN_RUNS - 1, "reflect"), _SMOOTHED_RUNS)
    smooth = np.sort(windows)[:, MIN_RUNS - 1]
    cuts, todo = [0, len(samples)], [(0, len(samples))]
    while todo and len(cuts) <= MAX_LEVELS:
        start, stop = todo.pop()
        if stop - start >= 2 * MIN_RUNS:
            cut = start + _best_cut(smooth[start:stop])
            if _differ(logs[start:cut], logs[cut:stop], STEP):
                cuts.append(cut)
                todo += [(start, cut), (cut, stop)]
    return [
        Level(start, stop, _median(samples[start:stop]), float(samples[start:stop].sum()))
        for start, stop in pairwise(sorted(cuts))
    ]


def drifts(samples_ms: Sequence[float], factor: float) -> bool:
    """Whether the two halves' medians clearly differ, by more than this factor."""
    first, second = np.array_split(_logs(np.asarray(samples_ms, float)), 2)
    return len(second) >= MIN_RUNS and _differ(first, second, factor)


def _logs(samples: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(samples, 1e-6))  # A coarse clock can read zero.


def _median(values: np.ndarray) -> float:
    """numpy's own imports its masked arrays, which takes longer than a short benchmark's statistics."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _best_cut(values: np.ndarray) -> int:
    """The position that leaves the least squared error around the two means."""
    count = len(values)
    before = np.arange(MIN_RUNS, count - MIN_RUNS + 1)
    sums = np.cumsum(values - values.mean())[before - 1]
    return int(before[np.argmax(sums**2 / (before * (count - before)))])


def _differ(first: np.ndarray, second: np.ndarray, factor: float) -> bool:
    centres = _median(first), _median(second)
    sigma = _SIGMA_PER_MAD * _median(np.abs(np.concatenate([first - centres[0], second - centres[1]])))
    error = _MEDIAN_ERROR_PER_SIGMA * sigma * (1 / len(first) + 1 / len(second)) ** 0.5
    return bool(abs(centres[0] - centres[1]) > max(np.log(factor), _SIGMAS * error))
