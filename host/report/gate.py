"""The regression gate: what got worse since a baseline."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from edgeagent.errors import InputError
from edgehost.report.baseline import Baseline, Row, rows_of
from edgehost.report.drift import Timing, measure_drift
from edgehost.report.outline import conditions, counted, milliseconds
from edgehost.report.slowdown import slower
from edgehost.results import Report, Result, Verdict

# How bad each verdict is. Going from one to an equal, such as from a crash to a hang, is no regression.
_BADNESS = {
    Verdict.PASS: 0,
    Verdict.INCONCLUSIVE: 1,
    Verdict.IMPRECISE: 2,
    Verdict.UNSUPPORTED: 3,
    **dict.fromkeys((Verdict.WRONG, Verdict.CRASH, Verdict.TIMEOUT), 4),
}
_WORTH_TIMING = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.IMPRECISE)

Change = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Limits:
    threshold_percent: float = 5.0  # A smaller slowdown never fails.
    drift_percent: float | None = None  # How far a row's median moves between runs, if the user knows.
    allow_missing: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.threshold_percent < math.inf:
            raise InputError(f"--threshold is {self.threshold_percent}. Give a percentage from 0 up.")
        if self.drift_percent is not None and not 0.01 <= self.drift_percent <= 100:
            raise InputError(f"--drift is {self.drift_percent}. Give a percentage from 0.01 to 100.")


def gate(report: Report, baselines: Sequence[Report], limits: Limits) -> dict[str, Any]:
    """The value of `Report.comparison`."""
    baseline, rows = Baseline(baselines), rows_of(report)
    if not baseline.latest:
        raise InputError("The baseline holds no results. Give those of a run that reached its devices.")
    changes: list[Change] = []
    notes: list[str] = []
    timings: list[Timing] = []
    timed = {row.key for row in rows if row.result.median_ms}
    matched = 0
    for row in rows:
        if not (history := baseline.history(row)):
            continue
        matched += 1
        best = min(reversed(history), key=lambda past: _BADNESS[past.result.verdict]).result
        changes += _setbacks(row.result, best)
        notes += _differences(row, history[-1])
        past = [old.result for old in history if old.result.verdict == best.verdict and old.result.median_ms]
        if past and row.result.verdict == best.verdict and best.verdict in _WORTH_TIMING:
            if row.result.median_ms:
                timings.append(Timing(row.phone, row.job, row.result, past))
            elif row.key not in timed:
                message = "was timed in the baseline, and is not now"
                changes.append(_change("missing", row.result, message, fails=not limits.allow_missing))

    drift = measure_drift(timings, limits.drift_percent and math.log1p(limits.drift_percent / 100))
    slow = slower(timings, drift, math.log1p(limits.threshold_percent / 100))
    changes += [_slowdown(timing) for timing in timings if timing in slow]
    present = {row.key for row in rows}
    changes += [
        _change("missing", row.result, "has no new result", fails=not (limits.allow_missing and matched))
        for key, row in baseline.latest.items()
        if key not in present
    ]
    if timings:
        notes.append(
            f"Allowed for drift between runs: {math.sqrt(drift.row):.1%} for a row and "
            f"{math.sqrt(drift.phone):.1%} for a device ({'measured' if drift.is_measured else 'assumed'})."
        )
    notes += _unjudged(timings, slow, len(rows) - matched, limits)
    failed = Counter(change["kind"] for change in changes if change["fails"])
    return {
        "exit_status": 3 if failed["missing"] else int(bool(failed)),
        "summary": _summary(failed, matched, len(baselines)),
        "matched": matched,
        "threshold_percent": limits.threshold_percent,
        "changes": changes,
        "notes": list(dict.fromkeys(notes)),
    }


def _change(kind: str, result: Result, message: str, *, fails: bool = True, **figures: float) -> Change:
    row = {"model": result.model, "device": result.device, "configuration": result.label}
    return {"kind": kind, "fails": fails, **row, "message": message, **figures}


def _setbacks(new: Result, old: Result) -> Iterator[Change]:
    if (worsening := _BADNESS[new.verdict] - _BADNESS[old.verdict]) > 0:
        yield _change(
            "verdict", new, f"was {old.verdict}, and is now {new.verdict}. {new.reason or ''}".strip()
        )
    elif worsening < 0:
        yield _change("verdict", new, f"was {old.verdict}, and is now {new.verdict}", fails=False)
    elif _has_lost_nodes(new, old):
        before = "some" if old.delegated_nodes is None else f"{old.delegated_nodes} of {old.total_nodes}"
        now = f"{new.delegated_nodes} of {new.total_nodes}"
        yield _change("delegation", new, f"had {before} nodes delegated, and now has {now}")


def _has_lost_nodes(new: Result, old: Result) -> bool:
    """A model that was edited may have fewer nodes in all, so what counts is that more are left behind."""
    if new.delegated_nodes is None:
        return False
    if old.delegated_nodes is None:
        return new.delegated_nodes == 0 and old.verdict in _WORTH_TIMING
    if not (new.total_nodes and old.total_nodes):
        return new.delegated_nodes < old.delegated_nodes
    leaves_more = new.total_nodes - new.delegated_nodes > old.total_nodes - old.delegated_nodes
    return leaves_more and new.delegated_nodes / new.total_nodes < old.delegated_nodes / old.total_nodes


def _slowdown(timing: Timing) -> Change:
    before_ms, now_ms = median(row.median_ms or 0 for row in timing.past), timing.new.median_ms or 0
    message = f"{now_ms / before_ms - 1:.1%} slower, from {milliseconds(before_ms)} to {milliseconds(now_ms)}"
    if unusual := [condition for condition in conditions(timing.new) if condition != "steady"]:
        message += f" ({', '.join(unusual)})"
    return _change("slowdown", timing.new, message, before_ms=before_ms, now_ms=now_ms)


def _differences(row: Row, past: Row) -> Iterator[str]:
    """What else has changed, and may be the cause."""
    new, old = row.result, past.result
    pairs = {
        f"The system build of {new.device}": (past.facts.get("build"), row.facts.get("build")),
        f"The {new.backend.partition(':')[0]} driver of {new.device}": (old.driver, new.driver),
        "The runtime": (old.runtime, new.runtime),
        f"The sha256 of {new.model}": ((old.model_sha256 or "")[:12], (new.model_sha256 or "")[:12]),
        f"The inputs of {new.model}": (old.inputs, new.inputs),
        f"The cores used on {new.device}": (old.cores, new.cores),
    }
    for subject, (before, now) in pairs.items():
        if before and now and before != now:
            yield f"{subject} changed from {before} to {now}."


def _unjudged(timings: Sequence[Timing], slow: set[Timing], unmatched: int, limits: Limits) -> Iterator[str]:
    """What a passing gate does not vouch for."""
    threshold = math.log1p(limits.threshold_percent / 100)
    if doubtful := [timing for timing in timings if timing.change > threshold and timing not in slow]:
        worst = max(doubtful, key=lambda timing: timing.change).new
        yield (
            f"Over {limits.threshold_percent:g}% slower, but within what noise and drift explain: "
            f"{counted(len(doubtful), 'row')}, above all {worst.model} on {worst.device}, {worst.label}."
        )
    if remembered := sum(timing.new.remembered for timing in timings):
        yield f"Remembered by the device, and so not timed again: {counted(remembered, 'row')}. Use --fresh."
    if unmatched:
        yield f"New, with nothing to compare with: {counted(unmatched, 'row')}."


def _summary(failed: Counter[str], matched: int, baselines: int) -> str:
    scope = f"{counted(matched, 'row')} compared with {counted(baselines, 'baseline')}"
    if not matched:
        return "No row matches the baseline by model name, hardware serial and configuration."
    nouns = {
        "verdict": "worse verdict",
        "delegation": "lost delegation",
        "slowdown": "slowdown",
        "missing": "missing row",
    }
    found = ", ".join(counted(failed[kind], noun) for kind, noun in nouns.items() if failed[kind])
    advice = " --allow-missing accepts missing rows." if failed["missing"] else ""
    return f"{scope}: {found or 'no regression'}.{advice}"
