"""Which slowdowns are more than chance, in a whole sweep at once.

A row is tested against its phone's other rows. What many rows share would pass that test, so each phone and each
job is also tested as a whole. The limits widen with the number of tests, so the share of false alarms does not.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, median

from edgehost.report.drift import OUTLIER, Drift, Timing, grouped, mode

FALSE_ALARMS = 0.04  # The share of unchanged sweeps that the test of single rows may fail.
GROUP_FALSE_ALARMS = 0.001  # The same for the test of whole phones, and for that of a job on all phones.
_REAL_MOVE = 0.05  # A job that has moved this far on all phones says nothing of any phone's drift.


def slower(timings: Sequence[Timing], drift: Drift, threshold: float) -> set[Timing]:
    """The rows that are over `threshold`, a logarithm, and significant alone or with their whole group."""
    if not timings:
        return set()
    own = {row: drift.of_row(row) for row in timings}
    phones, jobs = grouped(timings, lambda row: row.phone), grouped(timings, lambda row: row.job)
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
    centre = mode([0, *(row.change for row in rows)])
    slack = prior / len(rows)
    return {
        row: 1 / own[row] for row in rows if abs(row.change - centre) < OUTLIER * math.sqrt(own[row] + slack)
    }


def _median_spread(variances: Sequence[float]) -> float:
    """The standard deviation of the median of values with these variances."""
    return math.sqrt(median(variances) * min(1, math.pi / 2 / len(variances)))


def _critical(false_alarms: float, tests: int) -> float:
    return NormalDist().inv_cdf(1 - false_alarms / tests)
