"""One configuration's timed runs: how many more it needs, stretch by stretch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgeagent.protocol import Header
from edgehost.bench.statistics import PRECISION, find_course, summarize, wanders

MAX_KEPT_SAMPLES = 100_000  # Of more runs than this in a fixed time, evenly spaced ones are kept.
MAX_STRETCH_S = 0.5  # Configurations take turns at least this often.
WARM_UP_S = 3.0  # With a fixed amount, the longest wait for steady times.
# Under rising heat the median comes from the middle stretches, so the more there are, the less their order counts.
_LEAST_STRETCHES, _FIXED_STRETCHES = 4, 8
_MAX_ADAPTIVE_RUNS = 20_000
_MAX_STRETCH_RUNS = 2000
# A slow model may overrun its time budget to get this many runs, up to a point.
_FEWEST_RUNS, _LONGEST_S = 8, 30.0
_MIN_SLOW_RUNS = 16


@dataclass(frozen=True)
class Amount:
    """How much to measure: at least this much of steady runs, then on until the median has settled."""

    min_runs: int
    min_s: float
    budget_s: float
    lead_in_s: float  # Untimed, before each stretch: caches are cold and clocks low after a pause.
    # These will do once the times have wandered. More runs cure only chance.
    ample_runs: int
    ample_s: float
    long_s: float = math.inf  # Runs that are slow need not number `min_runs` once they have taken this long.
    precision: float = PRECISION  # Of the median, as a share of it on either side.
    runs: int | None = None  # These two fix the amount. With both, both are met.
    seconds: float | None = None
    rate_hz: float | None = None

    @property
    def is_fixed(self) -> bool:
        return bool(self.runs or self.seconds)


class Series:
    """`time_stretch` makes the runs that a header describes: see `edgeagent.service.timing.run_stretch`."""

    def __init__(self, amount: Amount, time_stretch: Callable[[Header], Header]) -> None:
        self.amount = amount
        self.samples_ms: list[float] = []
        self.elapsed_s = 0.0
        self.clocks: dict[str, Any] = {}  # As the last stretch ended.
        self.is_done = False  # More runs may undo this.
        self._time_stretch = time_stretch
        self._steady_runs = 0
        self._has_wandered = False

    @property
    def is_spent(self) -> bool:
        """Whether it may take no more runs."""
        amount, runs = self.amount, len(self.samples_ms)
        if amount.is_fixed:
            return self.is_done
        is_late = self.elapsed_s >= amount.budget_s and (runs >= _FEWEST_RUNS or self.elapsed_s >= _LONGEST_S)
        is_ample = self._has_wandered and runs >= amount.ample_runs and self.elapsed_s >= amount.ample_s
        return is_late or is_ample or runs >= _MAX_ADAPTIVE_RUNS

    def advance(self, *, after_pause: bool = False) -> None:
        stretch = self._fixed_stretch() if self.amount.is_fixed else self._adaptive_stretch()
        self.add(stretch, after_pause=after_pause)
        if self.amount.is_fixed:
            self.is_done = self._has_fixed_amount()
        else:
            self._has_wandered = self._has_wandered or wanders(self.samples_ms)
            self.is_done = self.is_spent or self._has_settled()

    def add(self, stretch: Header, *, after_pause: bool = False) -> list[float]:
        """Time one stretch, and return its samples."""
        usual = {
            "runs": 1,
            "min_s": 0,
            "max_runs": None,
            "seconds": MAX_STRETCH_S,
            "keep": MAX_KEPT_SAMPLES,
            "lead_in_s": self._lead_in_s() if after_pause or not self.samples_ms else 0,
            "period_s": self.amount.rate_hz and 1 / self.amount.rate_hz,
        }
        reply = self._time_stretch(usual | stretch)
        self.samples_ms += reply["samples_ms"]
        self.elapsed_s += reply["elapsed_s"]
        self.clocks = reply["clocks"]
        return reply["samples_ms"]

    def summary(self) -> dict[str, Any]:
        return summarize(self.samples_ms, None if self.amount.seconds else self.amount.runs)

    @property
    def _run_s(self) -> float:
        """From one kept sample to the next, on average."""
        return self.elapsed_s / len(self.samples_ms)

    def _lead_in_s(self) -> float:
        """A long run warms itself up, and a paced one follows a pause anyway."""
        is_needless = self.amount.rate_hz or (self.samples_ms and self._run_s > 10 * self.amount.lead_in_s)
        return 0 if is_needless else self.amount.lead_in_s

    def _adaptive_stretch(self) -> Header:
        """A few stretches give the least amount. They grow while the median is unsure."""
        amount = self.amount
        min_s = (amount.min_s if self.is_done else max(amount.min_s, self.elapsed_s)) / _LEAST_STRETCHES
        return {
            "runs": math.ceil(amount.min_runs / _LEAST_STRETCHES),
            "min_s": min(min_s, amount.budget_s - self.elapsed_s),
            "max_runs": _MAX_STRETCH_RUNS,
            "seconds": min(max(min_s, amount.long_s / _LEAST_STRETCHES), MAX_STRETCH_S),
        }

    def _has_settled(self) -> bool:
        latency, amount = self.summary(), self.amount
        runs, steady_s = latency["runs"], latency["runs"] * self._run_s
        are_enough = runs >= amount.min_runs or (runs >= _MIN_SLOW_RUNS and steady_s >= amount.long_s)
        is_long_enough = steady_s >= amount.min_s or runs >= _MAX_STRETCH_RUNS
        if not (latency["settled"] and are_enough and is_long_enough):
            return False
        return latency["ci_high"] - latency["ci_low"] <= 2 * amount.precision * latency["median"]

    def _fixed_stretch(self) -> Header:
        runs, seconds = self.amount.runs or 0, self.amount.seconds or 0
        left_s = seconds - self.elapsed_s
        if left_s > 0:
            share = min(MAX_STRETCH_S, seconds / _FIXED_STRETCHES, left_s)
            return {"min_s": share, "keep": math.ceil(MAX_KEPT_SAMPLES * share / seconds)}
        missing = max(runs - self._steady_runs, 1)
        return {"runs": min(missing, math.ceil(runs / _FIXED_STRETCHES), MAX_KEPT_SAMPLES)}

    def _has_fixed_amount(self) -> bool:
        """Runs that turn out to have been warm-up are made again, for a bounded time."""
        runs, count = self.amount.runs or 0, len(self.samples_ms)
        self._steady_runs = count
        if self.elapsed_s < (self.amount.seconds or 0) or count < runs:
            return False
        course = find_course(self.samples_ms)
        self._steady_runs = 0 if course.is_quickening else count - course.steady_from
        is_patient = (count - runs) * self._run_s < WARM_UP_S and count < 2 * runs + _MAX_ADAPTIVE_RUNS
        return self._steady_runs >= runs or not is_patient
