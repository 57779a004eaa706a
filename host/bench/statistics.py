"""What a series of latencies comes to, and how far that can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edgehost.bench.levels import STEP, Level, drifts, find_levels

PRECISION = 0.02  # A median has settled when its 95% interval is this narrow on either side.
MAX_DRIFT = 1.05  # ...and the two halves of its runs agree within this factor.
NOISY_SPREAD = 0.15  # From the 10th to the 90th percentile, as a share of the median.
SLOW_START = 1.2  # Runs that are this much slower at first are named, if there are several.
SLOW_START_RUNS = 5
# A slowdown is throttling once it has lasted. Until then it may be another program's burst of work.
LASTING_MS, LASTING_SHARE, SURELY_LASTING_MS = 300.0, 0.2, 10_000.0

_Z_95 = 1.96


@dataclass(frozen=True)
class Course:
    """How a series went."""

    steady_from: int  # The runs before this one are warm-up, or came before the throttling.
    is_slow_to_warm: bool
    cool_median_ms: float | None  # The level before a lasting slowdown, if there was one.
    is_slowing: bool  # It ends in a slowdown that has not lasted yet.


def find_course(samples_ms: Sequence[float]) -> Course:
    levels = find_levels(samples_ms)
    total_ms = sum(level.total_ms for level in levels)
    lasting_ms = min(max(LASTING_MS, LASTING_SHARE * total_ms), SURELY_LASTING_MS)
    fastest = min(levels, key=lambda level: level.median_ms)
    slow_end = levels[max(at for at, level in enumerate(levels) if _are_alike(level, fastest)) + 1 :]
    is_throttled = sum(level.total_ms for level in slow_end) >= lasting_ms
    # A fast spell in the midst of slower runs is noise, unless it was a good part of them.
    is_blip = fastest.start > 0 and bool(slow_end) and fastest.runs < LASTING_SHARE * fastest.start
    if slow_end and (is_throttled or is_blip):
        final = max(slow_end, key=lambda level: level.total_ms)
        steady = next(level for level in (levels if is_blip else slow_end) if _are_alike(level, final))
    else:
        steady = next(level for level in levels if _are_alike(level, fastest))
    first, warm = levels[0], steady if is_blip else fastest
    return Course(
        steady_from=steady.start,
        is_slow_to_warm=warm.start >= SLOW_START_RUNS and first.median_ms > SLOW_START * warm.median_ms,
        cool_median_ms=fastest.median_ms if is_throttled and not is_blip else None,
        is_slowing=bool(slow_end) and not (is_throttled or is_blip),
    )


def summarize(samples_ms: Sequence[float], runs: int | None = None) -> dict[str, Any]:
    """A result's `latency_ms`: of the steady runs or, when their number is fixed, of the last `runs`."""
    course = find_course(samples_ms)
    start = course.steady_from if runs is None else max(len(samples_ms) - runs, 0)
    steady = samples_ms[start:]
    ordered = sorted(steady)
    median = percentile(ordered, 0.5)
    low, high = median_interval(ordered) or (None, None)
    is_precise = low is not None and high is not None and high - low <= 2 * PRECISION * median
    is_settled = is_precise and not course.is_slowing and not drifts(steady, MAX_DRIFT)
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


def _are_alike(one: Level, other: Level) -> bool:
    return max(one.median_ms, other.median_ms) <= STEP * min(one.median_ms, other.median_ms)
