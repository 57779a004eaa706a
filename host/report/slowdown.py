"""Which slowdowns are more than chance, in a whole sweep at once.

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

FALSE_ALARMS = 0.03  # The share of unchanged sweeps that the test of single rows may fail.
GROUP_FALSE_ALARMS = 0.001  # The same for the test of whole phones, and for that of a job on all phones.
ROW_DRIFT = 0.015  # Standard deviations, assumed where the results cannot show them.
PHONE_DRIFT = 0.02
RUN_NOISE = 0.05

_LEAST_DRIFT = 0.005
_ASSUMPTION_WEIGHT = 4  # An assumed spread counts as much as this many measurements.
_POOL_WEIGHT = 100  # For one configuration, the spread of all counts as much as this many of its own rows.
_ENOUGH = 3  # Fewer phones, or fewer rows on one, cannot tell drift from a change.
_OUTLIER = 3.5  # Standard deviations beyond which a value is a change, and says nothing of the drift.
_REAL_MOVE = 0.05  # A job that has moved this far on all phones says nothing of any phone's drift.
_NORMAL = NormalDist()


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
    by_backend: dict[Hashable, float]
    freedom: float = math.inf  # The degrees of freedom of a measured `row`.

    def of_row(self, timing: Timing) -> float:
        """The variance of a change, apart from the phone's share. A row with a jumpy history is allowed more."""
        own = self.by_backend.get(_backend(timing), self.row)
        if (freedom := len(timing.past) - 1) > 0:
            expected = own + self.phone + timing.sampling / timing.exposure
            by_chance = expected * (1 + _OUTLIER * math.sqrt(2 / freedom))
            own += max(0, variance(timing.past_logs) - by_chance)
        return own * timing.exposure + timing.sampling

    def of_phone(self, timing: Timing) -> float:
        return self.phone * timing.exposure


def measure_drift(timings: Sequence[Timing], assumed: float | None = None) -> Drift:
    """`assumed` is the user's figure for a row's drift. A phone's is scaled with it, and neither goes below it."""
    row_prior = (assumed or ROW_DRIFT) ** 2
    phone_prior = row_prior * (PHONE_DRIFT / ROW_DRIFT) ** 2
    least = row_prior if assumed else _LEAST_DRIFT**2
    jobs = [rows for rows in _grouped(timings, lambda row: row.job) if len(rows) >= _ENOUGH]
    phones = _grouped([row for rows in jobs for row in rows], lambda row: row.phone)
    phones = [rows for rows in phones if len(rows) >= _ENOUGH]
    if len(phones) < _ENOUGH:
        return Drift(phone_prior, row_prior, {})

    rows = [row for group in phones for row in group]
    rough = _leftovers(rows, median)[0]
    typical = max(math.sqrt(row_prior), median(map(abs, rough.values())) / _NORMAL.inv_cdf(0.75))
    rows = [row for row in rows if abs(rough[row]) <= _OUTLIER * typical]
    left, shifts, freedom = _leftovers(rows, fmean)

    def row_variance(group: Sequence[Timing], prior: float, weight: int) -> float:
        sampling = fmean(min(row.sampling / row.exposure, typical**2) for row in group)
        count = freedom * len(group) / len(rows)
        squares = sum(left[row] ** 2 for row in group)
        return max(least, (squares + weight * (prior + sampling)) / (count + weight) - sampling)

    pooled = row_variance(rows, row_prior, _ASSUMPTION_WEIGHT)
    by_backend = {
        _backend(group[0]): row_variance(group, pooled, _POOL_WEIGHT) for group in _grouped(rows, _backend)
    }
    phone = max(phone_prior, _variance(shifts, phone_prior, _ASSUMPTION_WEIGHT))
    return Drift(phone, pooled, by_backend, freedom + _ASSUMPTION_WEIGHT)


def slower(timings: Sequence[Timing], drift: Drift, threshold: float) -> set[Timing]:
    """The rows that are over `threshold`, a logarithm, and significant alone or with their whole group."""
    if not timings:
        return set()
    own = {row: drift.of_row(row) for row in timings}
    phones, jobs = _grouped(timings, lambda row: row.phone), _grouped(timings, lambda row: row.job)
    found: set[Timing] = set()
    moved: set[Timing] = set()
    for rows in jobs:
        change = median(row.change for row in rows)
        spread = _median_spread([own[row] + drift.of_phone(row) for row in rows])
        if abs(change) > max(_REAL_MOVE, _critical(GROUP_FALSE_ALARMS, len(jobs)) * spread):
            moved.update(rows)
        if change > max(threshold, _critical(GROUP_FALSE_ALARMS, len(jobs)) * spread):
            found.update(rows)

    critical = _critical(FALSE_ALARMS, len(timings))
    critical += (critical**3 + critical) / (4 * drift.freedom)  # Student's t, to first order.
    for rows in phones:
        prior = fmean(map(drift.of_phone, rows))
        spread = math.sqrt(prior + _median_spread([own[row] for row in rows]) ** 2)
        limit = _critical(GROUP_FALSE_ALARMS, len(phones)) * spread
        if median(row.change for row in rows) > max(threshold, limit):
            found.update(rows)
        weights = _witnesses([row for row in rows if row not in moved], own, prior)
        total = sum(weights.values()) + 1 / prior
        weighted = sum(weight * row.change for row, weight in weights.items())
        for row in rows:
            weight = weights.get(row, 0)  # A row is no witness for itself.
            shift = min(limit, max(-limit, (weighted - weight * row.change) / (total - weight)))
            if row.change - shift > critical * math.sqrt(own[row] + 1 / (total - weight)):
                found.add(row)
    return {row for row in found if row.change > threshold}


def _witnesses(rows: Sequence[Timing], own: dict[Timing, float], prior: float) -> dict[Timing, float]:
    """The rows that tell of their phone's drift, each with its weight."""
    if not rows:
        return {}
    centre = median([0, *(row.change for row in rows)])
    slack = prior / len(rows)
    return {
        row: 1 / own[row] for row in rows if abs(row.change - centre) < _OUTLIER * math.sqrt(own[row] + slack)
    }


def _sampling_variance(row: Result) -> float:
    latency = row.latency_ms or {}
    if (low := latency.get("ci_low")) and (high := latency.get("ci_high")):
        return ((math.log(high) - math.log(low)) / (2 * _NORMAL.inv_cdf(0.975))) ** 2
    noise = RUN_NOISE
    if (p90 := latency.get("p90")) and (latency.get("runs") or 0) >= 10:
        noise = (math.log(p90) - math.log(latency["median"])) / _NORMAL.inv_cdf(0.9)
    return math.pi / 2 * noise**2 / (latency.get("runs") or 1)


def _variance(values: Sequence[float], prior: float, weight: int) -> float:
    """Around zero, leaving out what is too large to be drift. `prior` counts as `weight` values."""
    typical = median([*map(abs, values), *[math.sqrt(prior) * _NORMAL.inv_cdf(0.75)] * weight])
    limit = _OUTLIER * typical / _NORMAL.inv_cdf(0.75)
    kept = [value**2 for value in values if abs(value) <= limit]
    return (sum(kept) + weight * prior) / (len(kept) + weight)


def _leftovers(
    rows: Sequence[Timing], centre: Callable[[Iterable[float]], float]
) -> tuple[dict[Timing, float], list[float], int]:
    """Each change less what its job and its phone did as a whole; the phones' shifts; the degrees of freedom."""
    jobs, phones = _grouped(rows, lambda row: row.job), _grouped(rows, lambda row: row.phone)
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


def _median_spread(variances: Sequence[float]) -> float:
    """The standard deviation of the median of values with these variances."""
    return math.sqrt(median(variances) * min(1, math.pi / 2 / len(variances)))


def _critical(false_alarms: float, tests: int) -> float:
    return _NORMAL.inv_cdf(1 - false_alarms / tests)


def _backend(timing: Timing) -> Hashable:
    return timing.new.backend, timing.new.threads


def _grouped(timings: Sequence[Timing], key: Callable[[Timing], Hashable]) -> list[list[Timing]]:
    groups = defaultdict(list)
    for timing in timings:
        groups[key(timing)].append(timing)
    return list(groups.values())
