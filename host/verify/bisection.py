"""Which of a list of nodes are at fault, given a way to try any run of them."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from edgehost.verify.limits import DRIFT_FACTOR
from edgehost.verify.pieces import Trial

Attempt = Callable[[Sequence[int]], Trial]

# A half that passes, but with this share of its limit, may hide a fault's faint trace.
_WORTH_FOLLOWING = 0.1


def bisect_faults(nodes: Sequence[int], attempt: Attempt, *, is_known_bad: bool) -> Iterator[Trial]:
    """Each smallest failing run of nodes, in order. One fault among n nodes takes 2·ceil(log2 n) attempts.

    If the whole `is_known_bad` while both its halves are sound, the fault needs nodes from each.
    """
    if len(nodes) < 2:
        if nodes and (trial := attempt(nodes)).failed:
            yield trial
        return
    middle = len(nodes) // 2
    trials, is_found = [], False
    for half in (nodes[:middle], nodes[middle:]):
        trials.append(trial := attempt(half))
        if trial.failed:
            for fault in bisect_faults(half, attempt, is_known_bad=trial.excess > DRIFT_FACTOR):
                is_found = True
                yield fault
    if any(trial.failed for trial in trials):
        return
    worse = max(trials, key=lambda trial: trial.excess)
    if worse.excess > _WORTH_FOLLOWING:
        for fault in bisect_faults(worse.nodes, attempt, is_known_bad=False):
            is_found = True
            yield fault
    if is_known_bad and not is_found and _is_bad(attempt(nodes)):
        yield _narrowest(nodes, middle, attempt)


def _is_bad(trial: Trial) -> bool:
    return trial.failed and trial.excess > DRIFT_FACTOR


def _narrowest(nodes: Sequence[int], middle: int, attempt: Attempt) -> Trial:
    """The shortest failing run that spans the middle, as when a driver fuses nodes wrongly."""
    ends = range(middle + 1, len(nodes))
    end = middle + 1 + bisect_left(ends, True, key=lambda end: _is_bad(attempt(nodes[:end])))
    starts = range(middle - 1, 0, -1)
    start = middle - 1 - bisect_left(starts, True, key=lambda start: _is_bad(attempt(nodes[start:end])))
    return attempt(nodes[start:end])
