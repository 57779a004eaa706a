"""For several devices: the fastest configuration that passes on all of them, and the exceptions by GPU."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

from edgehost.results import Report, Result, Verdict

WORTH_AN_EXCEPTION = 1.05  # A GPU's own best configuration must be this much faster than the common one.

Rows = dict[str, dict[str, Result]]  # By configuration, then by device.


def rack_choices(report: Report) -> list[dict[str, Any]]:
    """One entry for each model and input shape that ran on two devices or more."""
    jobs: dict[str, Rows] = defaultdict(lambda: defaultdict(dict))
    for result in report.results:
        job = " ".join([result.model, *result.shape_labels])
        rows = jobs[job][replace(result, input_shapes=None).label]
        if result.median_ms or result.device not in rows or not _passes(result):
            rows[result.device] = result
    gpus = gpu_names(report)
    lost = {error["device"] for error in report.errors if error.get("device")}
    choices = [_choice(job, rows, gpus, lost) for job, rows in jobs.items()]
    return [choice for choice in choices if choice["devices"] > 1]


def gpu_names(report: Report) -> dict[str, str]:
    """By device: its GPU driver's name. A driver that crashed gave none, so the same chip's will do, or the chip."""
    named = {row.device: row.driver for row in report.results if row.driver and row.backend.startswith("gpu")}
    chips = {name: facts["soc"] for name, facts in report.devices.items() if facts.get("soc")}
    by_chip = {chips[device]: driver for device, driver in named.items() if device in chips}
    guessed = {device: by_chip.get(chip, chip) for device, chip in chips.items()}
    return {row.device: "unknown" for row in report.results} | guessed | named


def _choice(job: str, rows: Rows, gpus: dict[str, str], lost: set[str]) -> dict[str, Any]:
    by_gpu: dict[str, Rows] = defaultdict(lambda: defaultdict(dict))
    for label, results in rows.items():
        for device, result in results.items():
            by_gpu[gpus[device]][label][device] = result
    devices = _devices(rows)
    passing = _passing(rows)
    best = _fastest(rows, passing)
    usable = {label for label, results in rows.items() if any(map(_passes, results.values()))}
    exceptions = (_exception(gpu, own, best, usable) for gpu, own in by_gpu.items())
    return {
        "model": job,
        "devices": len(devices),
        "untested": sorted(lost.difference(devices)),
        "passing": passing,
        "configuration": best,
        "typical_ms": _typical_ms(rows[best]) if best else None,
        "worst_ms": max(result.median_ms or 0 for result in rows[best].values()) if best else None,
        "exceptions": [exception for exception in exceptions if exception],
    }


def _exception(gpu: str, rows: Rows, common: str | None, usable: set[str]) -> dict[str, Any] | None:
    """How the devices with this GPU differ: they fail what others pass, or have something faster."""
    best = _fastest(rows, _passing(rows))
    speedup = _typical_ms(rows[common]) / _typical_ms(rows[best]) if common and best else None
    if speedup is not None and speedup < WORTH_AN_EXCEPTION:
        best, speedup = common, None
    failing = {label: why for label in rows if label in usable and (why := _failures(rows[label].values()))}
    if best == common and not failing:
        return None
    return {
        "gpu": gpu,
        "devices": _devices(rows),
        "configuration": best,
        "speedup": speedup,
        "failing": failing,
    }


def _failures(results: Collection[Result]) -> str:
    counts = Counter(
        "over budget" if result.verdict == Verdict.PASS else result.verdict.value
        for result in results
        if not _passes(result)
    )
    return ", ".join(why if count == len(results) else f"{why} on {count}" for why, count in counts.items())


def _passes(result: Result) -> bool:
    return result.verdict == Verdict.PASS and not result.over_budget


def _devices(rows: Rows) -> list[str]:
    return list(dict.fromkeys(device for results in rows.values() for device in results))


def _passing(rows: Rows) -> list[str]:
    count = len(_devices(rows))
    return [label for label, results in rows.items() if sum(map(_passes, results.values())) == count]


def _fastest(rows: Rows, labels: list[str]) -> str | None:
    timed = [label for label in labels if all(result.median_ms for result in rows[label].values())]
    return min(timed, key=lambda label: _typical_ms(rows[label]), default=None)


def _typical_ms(results: dict[str, Result]) -> float:
    """The geometric mean, so that a slow phone counts no more than a fast one."""
    return geometric_mean(result.median_ms for result in results.values() if result.median_ms)
