"""The one result record. Every view renders it, and no view computes a verdict."""

import json
import math
import os
import time
from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any

SCHEMA = 1


class Verdict(StrEnum):
    PASS = "pass"
    IMPRECISE = "imprecise"
    WRONG = "wrong"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"


@dataclass(kw_only=True)
class Result:
    """One model in one configuration on one device. What does not apply is None."""

    model: str
    device: str
    backend: str
    threads: int | None = None
    verdict: Verdict
    reason: str | None = None
    delegated_nodes: int | None = None
    total_nodes: int | None = None
    error: dict[str, Any] | None = None  # relative_l2 of the worst output, and other measures.
    init_ms: float | None = None
    latency_ms: dict[str, Any] | None = None  # See bench/statistics.py: `summarize`.
    culprits: list[dict[str, Any]] | None = None
    trials: int | None = None
    chosen: bool = False

    model_sha256: str | None = None
    signature: str | None = None
    inputs: str | None = None  # "synthetic", or where they came from.
    options: dict[str, str] | None = None
    required: bool = False  # The backend was asked for by name, so `unsupported` is a failure.
    remembered: bool = False  # Taken from the device's memory, not run now.
    runtime: str | None = None
    api: str | None = None
    driver: str | None = None
    refusals: list[str] | None = None
    partitions: list[dict[str, Any]] | None = None  # Runs of nodes: first, count, delegated and ops.
    refused: list[dict[str, Any]] | None = None  # op, nodes and reason, from a diagnosis.
    layers: list[dict[str, Any]] | None = None  # Each tensor's error, from a diagnosis.
    repair: str | None = None  # How the model or the plan was changed to make this backend right.
    warm_init_ms: float | None = None  # From a filled cache. `init_ms` is the cold start.

    first_inference_ms: float | None = None
    peak_memory_bytes: int | None = None  # The most that the worker's resident memory grew by.
    input_shapes: dict[str, list[int]] | None = None  # Those that were asked for, by input name.
    cores: list[int] | None = None  # Those that the worker was confined to.
    state: dict[str, dict[str, Any]] | None = None  # The device's readings `before` and `after` the timing.
    throttled: bool | None = None
    timeline: list[dict[str, Any]] | None = None  # time_s, median_ms, runs and the readings of that moment.
    deadlines: dict[str, Any] | None = None  # Of paced runs: rate_hz, frames and missed.
    over_budget: str | None = None  # Which limit of the budget it exceeds.
    profile: list[dict[str, Any]] | None = None  # One inference's steps. See bench/profile.py.
    rank: int | None = None  # 1 is the fastest for this model, shape and device. Only a pass has one.

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Result:
        """Keys that a later release has added are ignored."""
        known = {field.name: data[field.name] for field in fields(cls) if field.name in data}
        return cls(**{**known, "verdict": Verdict(data["verdict"])})

    @property
    def summary(self) -> str:
        return f"{self.model} on {self.device}, {self.label}: {self.verdict}. {self.reason or ''}".strip()

    @property
    def label(self) -> str:
        """The configuration in a few words."""
        words = [self.backend, *(f"{key}={value}" for key, value in (self.options or {}).items())]
        if self.threads and self.threads > 1:
            words.append(f"{self.threads} threads")
        return ", ".join([*words, *self.shape_labels]) + (" (repaired)" if self.repair else "")

    @property
    def shape_labels(self) -> list[str]:
        return ["x".join(map(str, shape)) for shape in (self.input_shapes or {}).values()]

    @property
    def median_ms(self) -> float | None:
        return (self.latency_ms or {}).get("median")

    @property
    def is_failure(self) -> bool:
        return self.verdict != Verdict.PASS and (self.required or self.verdict != Verdict.UNSUPPORTED)


@dataclass(kw_only=True)
class Report:
    """What one command found."""

    command: str
    results: list[Result] = field(default_factory=list)
    bytes_sent: int = 0
    devices: dict[str, dict[str, Any]] = field(default_factory=dict)  # Each device's facts, by name.
    deployments: list[dict[str, Any]] = field(default_factory=list)
    samples: list[dict[str, Any]] = field(default_factory=list)  # Of `run`: name, file, elapsed_ms, answers.
    failures: list[str] = field(default_factory=list)  # Why the command's check failed, if it did.
    errors: list[dict[str, Any]] = field(default_factory=list)  # device, message and exit_status.
    notes: list[str] = field(default_factory=list)
    created: float = field(default_factory=time.time)
    comparison: dict[str, Any] | None = None  # What `against` found. It then decides the exit status.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Report:
        """A report that was saved as JSON."""
        from edgehost.report.load import load_report

        return load_report(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format of the suffix: .json, .csv, .md, .html, or .xml for JUnit."""
        from edgehost.report.files import save_report

        save_report(self, path)

    def against(self, *baselines: Report | str | os.PathLike[str], **limits: Any) -> Report:
        """This report, judged by what got worse. Limits: threshold_percent, drift_percent and allow_missing."""
        from edgehost.report.gate import Limits, gate

        past = [found if isinstance(found, Report) else Report.load(found) for found in baselines]
        return replace(self, comparison=gate(self, past, Limits(**limits)))

    @property
    def exit_status(self) -> int:
        if self.comparison:
            return self.comparison["exit_status"]
        return max([int(bool(self.failures)), *(error["exit_status"] for error in self.errors)])

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    @property
    def chosen(self) -> Result | None:
        return next((result for result in self.results if result.chosen), None)

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if self.comparison and not self.passed:
            from edgehost.report.outline import change_sentence

            failed = (change for change in self.comparison["changes"] if change["fails"])
            raise AssertionError("\n".join([*map(change_sentence, failed), self.comparison["summary"]]))
        if not self.passed:
            rows = (result.summary for result in self.results if result.is_failure)
            lines = dict.fromkeys([*self.failures, *rows, *(error["message"] for error in self.errors)])
            raise AssertionError("\n".join(lines))

    def fail_on_verdicts(self) -> None:
        """Count each result that is a failure against the command."""
        self.failures += [result.summary for result in self.results if result.is_failure]

    def extend(self, other: Report) -> None:
        self.bytes_sent += other.bytes_sent
        self.devices |= other.devices
        for name in ("results", "deployments", "samples", "failures", "errors"):
            getattr(self, name).extend(getattr(other, name))
        self.notes += [note for note in other.notes if note not in self.notes]

    def to_json(self) -> str:
        from edgehost.report.rack import rack_choices

        return strict_json(
            {**vars(self), "results": list(map(vars, self.results)), "rack": rack_choices(self)}
        )


def strict_json(data: dict[str, Any]) -> str:
    """One object with the schema's number."""
    return json.dumps({"schema": SCHEMA, **finite(data)}, allow_nan=False)


def finite(item: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(item, dict):
        return {key: finite(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [finite(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
