"""What a series of latencies comes to, and how far that can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from edgehost.bench.levels import STEP, Level, drifts, find_levels

PRECISION = 0.02  # A median has settled when its 95% interval is this narrow on either side.
MAX_DRIFT = 1.05  # ...and the two halves of its runs agree within this factor.
NOISY_SPREAD = 0.15  # From the 10th to the 90th percentile, as a share of the median.
SLOW_START = 1.2  # Runs that are this much slower at first are named.
FEWEST_NAMED_RUNS = 5  # Fewer make no slow start, and no cool one.
# A slowdown is throttling once it has lasted. Until then it may be another program's burst of work.
LASTING_MS, LASTING_SHARE, SURELY_LASTING_MS = 300.0, 0.2, 10_000.0

_Z_95 = 1.96


@dataclass(frozen=True)
class Course:
    """How a series went."""

    steady_from: int  # The runs before this one are warm-up, or came before the throttling.
    is_slow_to_warm: bool = False
    cool_median_ms: float | None = None  # The level before a lasting slowdown, if there was one.
    # It ends at another level, which has not lasted yet.
    is_slowing: bool = False
    is_quickening: bool = False


def find_course(samples_ms: Sequence[float]) -> Course:
    levels = find_levels(samples_ms)
    fastest = min(levels, key=lambda level: level.median_ms)
    fast = [level for level in levels if _are_alike(level, fastest)]
    slow_end = [level for level in levels if level.start >= fast[-1].stop]
    if _is_lucky_spell(levels, fast, slow_end):
        usual = _first_like_longest([level for level in levels if level not in fast])
        return Course(usual.start, _is_slow_start(levels[0], usual), is_quickening=not slow_end)

    is_slow_to_warm = _is_slow_start(levels[0], fast[0])
    lasting_ms = min(max(LASTING_MS, LASTING_SHARE * _total_ms(levels)), SURELY_LASTING_MS)
    if _total_ms(slow_end) >= lasting_ms:
        return Course(_first_like_longest(slow_end).start, is_slow_to_warm, fastest.median_ms)
    return Course(fast[0].start, is_slow_to_warm, is_slowing=bool(slow_end))


def wanders(samples_ms: Sequence[float]) -> bool:
    """Whether they move by more than chance, and not as a warm-up does."""
    levels = find_levels(samples_ms)
    rises = any(later.median_ms > earlier.median_ms for earlier, later in pairwise(levels))
    return rises or drifts(samples_ms[levels[-1].start :], MAX_DRIFT)


def summarize(samples_ms: Sequence[float], runs: int | None = None) -> dict[str, Any]:
    """A result's `latency_ms`: of the steady runs or, when their number is fixed, of the last `runs`."""
    course = find_course(samples_ms)
    start = course.steady_from if runs is None else max(len(samples_ms) - runs, 0)
    steady = samples_ms[start:]
    ordered = sorted(steady)
    median = percentile(ordered, 0.5)
    low, high = median_interval(ordered) or (None, None)
    is_precise = low is not None and high is not None and high - low <= 2 * PRECISION * median
    is_settled = (
        is_precise and not (course.is_slowing or course.is_quickening) and not drifts(steady, MAX_DRIFT)
    )
    conditions = {
        "slow to warm": course.is_slow_to_warm,
        "throttling": course.cool_median_ms is not None,
        "noisy": percentile(ordered, 0.9) - percentile(ordered, 0.1) > NOISY_SPREAD * median,
        "unsettled": not is_settled,
    }
    return {
        "median": median,
        "p90": percentile(ordered, 0.9),
        "p99": percentile(ordered, 0.99),
        "min": ordered[0],
        "max": ordered[-1],
        "ci_low": low,
        "ci_high": high,
        "cool_median": course.cool_median_ms,
        "runs": len(steady),
        "warmup_runs": start,
        "settled": is_settled,
        "conditions": [name for name, holds in conditions.items() if holds] or ["steady"],
        "samples": list(steady),
        "warmup_samples": list(samples_ms[:start]),
    }


def percentile(ordered: Sequence[float], share: float) -> float:
    """Of sorted samples, by linear interpolation."""
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return round(low + fraction * (high - low), 6)


def median_interval(ordered: Sequence[float]) -> tuple[float, float] | None:
    """The order statistics that hold the true median 95 times in 100, whatever the distribution."""
    count = len(ordered)
    if count < 6:  # Even the extremes would hold it less often.
        return None
    outside = max(math.floor((count - _Z_95 * math.sqrt(count) - 1) / 2), 0)
    return ordered[outside], ordered[-1 - outside]


def count_deadlines(samples_ms: Sequence[float], rate_hz: float) -> dict[str, Any]:
    """A run that overstays its frame misses that one, and each that arrives meanwhile."""
    spans = [max(math.ceil(sample_ms * rate_hz / 1000), 1) for sample_ms in samples_ms]
    return {"rate_hz": rate_hz, "frames": sum(spans), "missed": sum(span for span in spans if span > 1)}


def _is_lucky_spell(levels: list[Level], fast: list[Level], slow_end: list[Level]) -> bool:
    """Whether the fastest runs are an exception, rather than what the model does when it is warm and cool."""
    runs = sum(level.runs for level in fast)
    is_rare = runs < LASTING_SHARE * (fast[-1].stop - runs)
    if not slow_end:
        return is_rare and _total_ms(fast) < LASTING_MS
    return is_rare or runs < FEWEST_NAMED_RUNS or _are_alike(levels[0], _first_like_longest(slow_end))


def _is_slow_start(first: Level, warm: Level) -> bool:
    return warm.start >= FEWEST_NAMED_RUNS and first.median_ms > SLOW_START * warm.median_ms


def _first_like_longest(levels: list[Level]) -> Level:
    longest = max(levels, key=lambda level: level.total_ms)
    return next(level for level in levels if _are_alike(level, longest))


def _total_ms(levels: list[Level]) -> float:
    return sum(level.total_ms for level in levels)


def _are_alike(one: Level, other: Level) -> bool:
    return max(one.median_ms, other.median_ms) <= STEP * min(one.median_ms, other.median_ms)
