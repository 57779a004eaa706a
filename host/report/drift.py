"""How far a sweep's timings move from one run to the next when nothing has changed.

All figures are natural logarithms of medians. From one run of a sweep to the next, a row moves by its phone's
drift, which its other rows share, by a drift of its own, and by the sampling error of its median. A row's own
samples show only the last, so a test on samples alone would fail most reruns. Both drifts are measured here
from how the sweep's rows disagree, starting from an assumed size that counts for less the more rows there are.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean, median, variance

from edgehost.results import Result

ROW_DRIFT = 0.015  # Standard deviations, assumed where the results cannot show them.
PHONE_DRIFT = 0.02
RUN_NOISE = 0.05

_LEAST_DRIFT = 0.005
_ASSUMPTION_WEIGHT = 4  # An assumed spread counts as much as this many measurements.
_UNLIKE = 2  # Standard errors by which a backend's drift must differ from the rest's, to get its own.
_ENOUGH = 4  # Fewer phones, or fewer rows on one, cannot tell drift from a change.
OUTLIER = 4  # Standard deviations beyond which a value is a change, and says nothing of the drift.
_PHONE_OUTLIER = 3  # Phones are few, so one that has changed would weigh more.
_LOPSIDED = 1.5  # Drift goes both ways, so its variance is at most this many times that of the faster side.
_ALIKE, _PULL = 2.5, 0.6  # A sampling variance under 2.5 times the usual is moved 60% of the way to it.
_NORMAL = NormalDist()
_QUARTILE = _NORMAL.inv_cdf(0.75)


@dataclass(eq=False)
class Timing:
    """One row's new time beside its past ones."""

    phone: Hashable
    job: Hashable  # The model and the configuration.
    new: Result
    past: Sequence[Result]

    @cached_property
    def past_logs(self) -> list[float]:
        return [math.log(row.median_ms) for row in self.past if row.median_ms]

    @cached_property
    def change(self) -> float:
        return math.log(self.new.median_ms or 0) - median(self.past_logs)

    @cached_property
    def exposure(self) -> float:
        """The variance of `change`, for a drift of variance one in each run."""
        return 1 + self._past_share

    @cached_property
    def sampling(self) -> float:
        return _sampling_variance(self.new) + fmean(map(_sampling_variance, self.past)) * self._past_share

    @property
    def _past_share(self) -> float:
        """A median of three or more varies more than their mean would."""
        return 1 / len(self.past) if len(self.past) < 3 else min(0.45, math.pi / 2 / len(self.past))


@dataclass
class Drift:
    """Variances from run to run."""

    phone: float
    row: float
    by_backend: dict[Hashable, float]  # Of the backends that clearly differ from `row`.
    sampling: float = 0  # That of a usual row's median.
    freedom: float = math.inf  # The degrees of freedom of a measured `row`.

    @property
    def is_measured(self) -> bool:
        return self.freedom < math.inf

    def of_row(self, timing: Timing) -> float:
        """The variance of a change, apart from the phone's share. A row with a jumpy history is allowed more."""
        own = self.by_backend.get(_backend(timing), self.row)
        if (freedom := len(timing.past) - 1) > 0:
            expected = own + self.phone + timing.sampling / timing.exposure
            by_chance = expected * (1 + OUTLIER * math.sqrt(2 / freedom))
            own += max(0, variance(timing.past_logs) - by_chance)
        return own * timing.exposure + self._sampling(timing)

    def _sampling(self, timing: Timing) -> float:
        """An interval is a rough figure itself, so one that is much like the others is drawn towards them."""
        usual = self.sampling * timing.exposure
        return timing.sampling + _PULL * (usual - timing.sampling) * (timing.sampling < _ALIKE * usual)

    def of_phone(self, timing: Timing) -> float:
        return self.phone * timing.exposure


def measure_drift(timings: Sequence[Timing], assumed: float | None = None) -> Drift:
    """`assumed` is the user's figure for a row's drift. A phone's is scaled with it, and neither goes below it."""
    row_prior = (assumed or ROW_DRIFT) ** 2
    phone_prior = row_prior * (PHONE_DRIFT / ROW_DRIFT) ** 2
    least = row_prior if assumed else _LEAST_DRIFT**2
    jobs = [rows for rows in grouped(timings, lambda row: row.job) if len(rows) >= _ENOUGH]
    phones = grouped([row for rows in jobs for row in rows], lambda row: row.phone)
    phones = [rows for rows in phones if len(rows) >= _ENOUGH]
    if len(phones) < _ENOUGH:
        return Drift(phone_prior, row_prior, {})

    rows = [row for group in phones for row in group]
    sampling = median(row.sampling / row.exposure for row in rows)
    rough = _leftovers(rows, mode)[0]
    typical = max(math.sqrt(row_prior + sampling), _clean_spread(list(rough.values())))
    kept = []
    for group in grouped(rows, _backend):
        limit = OUTLIER * max(typical, _clean_spread([rough[row] for row in group]))
        kept += [row for row in group if abs(rough[row]) <= limit]
    left, shifts, freedom = _leftovers(kept, fmean)

    def row_variance(group: Sequence[Timing], prior: float) -> float:
        sampled = fmean(min(row.sampling / row.exposure, 2 * typical**2) for row in group)
        squares = sum(left[row] ** 2 for row in group)
        both_sides = _weighed(squares, freedom * len(group) / len(kept), prior + sampled)
        faster_side = _faster_side([rough[row] for row in group], prior + sampled)
        return max(least, min(both_sides, _LOPSIDED * faster_side) - sampled)

    pooled = row_variance(kept, row_prior)
    by_backend = {}
    for group in grouped(kept, _backend):
        own = row_variance(group, pooled)
        if abs(math.log((own + sampling) / (pooled + sampling))) > _UNLIKE * math.sqrt(2 / len(group)):
            by_backend[_backend(group[0])] = own
    moves = [median(row.change for row in group) / math.sqrt(group[0].exposure) for group in phones]
    phone = min(_variance(shifts, phone_prior), _LOPSIDED * _faster_side(moves, phone_prior))
    return Drift(max(phone_prior, phone), pooled, by_backend, sampling, freedom + _ASSUMPTION_WEIGHT)


def _sampling_variance(row: Result) -> float:
    latency = row.latency_ms or {}
    if (low := latency.get("ci_low")) and (high := latency.get("ci_high")):
        return ((math.log(high) - math.log(low)) / (2 * _NORMAL.inv_cdf(0.975))) ** 2
    noise = RUN_NOISE
    if (p90 := latency.get("p90")) and (latency.get("runs") or 0) >= 10:
        noise = (math.log(p90) - math.log(latency["median"])) / _NORMAL.inv_cdf(0.9)
    return math.pi / 2 * noise**2 / (latency.get("runs") or 1)


def _variance(values: Sequence[float], prior: float) -> float:
    """Around zero, leaving out what is too large to be drift."""
    typical = median([*map(abs, values), *[math.sqrt(prior) * _QUARTILE] * _ASSUMPTION_WEIGHT]) / _QUARTILE
    kept = [value**2 for value in values if abs(value) <= _PHONE_OUTLIER * typical]
    return _weighed(sum(kept), len(kept), prior)


def _faster_side(values: Sequence[float], prior: float) -> float:
    """The variance as only the values below zero tell it. No regression can add to that."""
    squares = [value**2 for value in values if value < 0]
    return _weighed(sum(squares), len(squares), prior)


def _weighed(squares: float, count: float, prior: float) -> float:
    return (squares + _ASSUMPTION_WEIGHT * prior) / (count + _ASSUMPTION_WEIGHT)


def mode(values: Iterable[float]) -> float:
    """The mean of the closest majority. Unlike a median, it is not pulled aside by a large minority."""
    ordered = sorted(values)
    size = len(ordered) // 2 + 1
    start = min(range(len(ordered) - size + 1), key=lambda at: ordered[at + size - 1] - ordered[at])
    return fmean(ordered[start : start + size])


def _clean_spread(values: Sequence[float]) -> float:
    """A standard deviation around zero, from the narrower side: real changes seldom go both ways at once."""
    sides = [value for value in values if value >= 0], [-value for value in values if value <= 0]
    return min(median(side) for side in sides if side) / _QUARTILE


def _leftovers(
    rows: Sequence[Timing], centre: Callable[[Iterable[float]], float]
) -> tuple[dict[Timing, float], list[float], int]:
    """Each change less what its job and its phone did as a whole; the phones' shifts; the degrees of freedom."""
    jobs, phones = grouped(rows, lambda row: row.job), grouped(rows, lambda row: row.phone)
    left = {row: row.change for row in rows}
    shifts = [0.0] * len(phones)

    def take_out(group: Sequence[Timing]) -> float:
        shared = centre(left[row] for row in group)
        left.update({row: left[row] - shared for row in group})
        return shared / math.sqrt(group[0].exposure)

    for _ in range(3):
        for group in jobs:
            take_out(group)
        shifts = [shift + take_out(group) for shift, group in zip(shifts, phones, strict=True)]
    freedom = max(0, len(rows) - len(jobs) - len(phones) + 1)
    return {row: value / math.sqrt(row.exposure) for row, value in left.items()}, shifts, freedom


def _backend(timing: Timing) -> Hashable:
    """Rows that may be expected to drift alike."""
    kind = timing.new.backend.partition(":")[0]
    return kind, kind == "cpu" and (timing.new.threads or 1) > 1


def grouped(timings: Sequence[Timing], key: Callable[[Timing], Hashable]) -> list[list[Timing]]:
    groups = defaultdict(list)
    for timing in timings:
        groups[key(timing)].append(timing)
    return list(groups.values())
