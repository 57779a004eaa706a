"""A phone with assertions. Verdicts are the checker's; a failure is diagnosed before it is reported."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import pytest

from edgeagent.errors import InputError
from edgehost.job import Job
from edgehost.options import Options, PathLike
from edgehost.phone import Phone
from edgehost.results import Report, Result, Verdict
from edgehost.transport import Transport
from edgehost.verify import Checker
from edgehost.verify.child import Child
from edgehost.verify.compare import compare

Complaint = Callable[[Result], str | None]  # What is amiss with a row that passed, if anything.


@dataclass
class Case:
    """What one test asked for, and the reports that it got."""

    backend: str | None = None
    is_optional: bool = False
    updates: bool = False
    reports: list[Report] = field(default_factory=list)

    def properties(self) -> list[tuple[str, str]]:
        """For JUnit XML, with the rows numbered from 1."""
        from edgehost.report.junit import properties

        rows = (row for report in self.reports for row in report.results)
        return [
            (f"edge.{number}.{key}", text)
            for number, row in enumerate(rows, 1)
            for key, text in properties(row)
        ]


class PhoneUnderTest(Phone):
    """Assertions take the keywords of `compare` or `bench`, and return the report.

    Each one also fails on wrong outputs. The backend is by default the test's marker's, else `cpu`.
    """

    def __init__(self, transport: Transport, child: Child) -> None:
        super().__init__(transport)
        self.case = Case()
        self._child = child

    def __repr__(self) -> str:
        return f"<Phone {self.name}>"

    def assert_outputs(
        self, model: PathLike, inputs: Any = None, expected: Any = None, **options: Any
    ) -> Report:
        """They match stock LiteRT's on this computer, and `expected`, which --edge-update stores if it is a path."""
        __tracebackhide__ = True
        job = self._job(model, {"inputs": inputs, "expected": expected, **options})
        if isinstance(expected, str | os.PathLike):
            if self.case.updates:
                _store(
                    Checker(replace(job, options=replace(job.options, expected=None)), self._child),
                    Path(expected),
                )
            elif not os.path.exists(expected):
                _fail(
                    f"There are no expected outputs in {expected}. To store them, run pytest --edge-update."
                )
        return self._checked(job)

    def assert_delegated(self, model: PathLike, min_nodes: int | None = None, **options: Any) -> Report:
        """The backend takes every node, or at least `min_nodes`."""
        __tracebackhide__ = True

        def complaint(row: Result) -> str | None:
            wanted = (row.total_nodes or 0) if min_nodes is None else min_nodes
            if row.delegated_nodes is None:
                return None if wanted <= 1 else "its runtime does not tell how many nodes it took"
            is_enough = row.delegated_nodes >= wanted
            return (
                None
                if is_enough
                else f"it took {row.delegated_nodes} of {row.total_nodes} nodes, not {wanted}"
            )

        return self._checked(self._job(model, options), complaint)

    def assert_latency(
        self,
        model: PathLike,
        *,
        median_ms: float | None = None,
        p90_ms: float | None = None,
        init_ms: float | None = None,
        **options: Any,
    ) -> Report:
        """None of these limits is exceeded."""
        __tracebackhide__ = True
        if median_ms is None and p90_ms is None and init_ms is None:
            raise InputError("assert_latency has no limit. Give median_ms, p90_ms or init_ms.")

        def complaint(row: Result) -> str | None:
            latency = row.latency_ms or {}
            figures = ("median", latency["median"], median_ms), ("p90", latency["p90"], p90_ms)
            excesses = [
                f"its {name} of {value_ms:.4g} ms is over {limit_ms:g} ms"
                for name, value_ms, limit_ms in (*figures, ("init", row.init_ms or 0, init_ms))
                if limit_ms is not None and value_ms > limit_ms
            ]
            return ", and ".join(excesses)

        return self._timed(self._job(model, options), complaint, profile=True)

    def assert_memory(self, model: PathLike, max_mb: float, **options: Any) -> Report:
        """Loading and running the model grows the worker's resident memory by no more than this."""
        __tracebackhide__ = True

        def complaint(row: Result) -> str | None:
            if row.peak_memory_bytes is None:
                return "this device does not tell how much memory a process uses"
            peak_mb = row.peak_memory_bytes / 1e6
            return f"its peak memory of {peak_mb:.1f} MB is over {max_mb:g} MB" if peak_mb > max_mb else None

        return self._timed(self._job(model, {"runs": 1, "cool": 0, **options}), complaint)

    def finish_report(self, report: Report) -> Report:
        self.case.reports.append(report)
        return super().finish_report(report)

    def _job(self, model: PathLike, options: dict[str, Any]) -> Job:
        """A test is to try the device now, whatever it remembers."""
        __tracebackhide__ = True
        try:
            return Job.load(
                model, Options.of({"backend": self.case.backend or "cpu", "fresh": True, **options})
            )
        except InputError as error:
            raise error.with_traceback(None) from None

    def _checked(self, job: Job, complaint: Complaint = lambda row: None) -> Report:
        __tracebackhide__ = True
        checker = Checker(job, self._child).start()
        report = compare(self, checker)
        self._require_passes(report, checker)
        if complaints := _complaints(report, complaint):
            _fail(complaints, self._diagnosed(checker))
        return report

    def _timed(self, job: Job, complaint: Complaint, *, profile: bool = False) -> Report:
        __tracebackhide__ = True
        report = self._bench(job, job.options)
        self._require_passes(report, Checker(job, self._child))
        if complaints := _complaints(report, lambda row: complaint(row) or row.over_budget):
            if profile:
                again = self._bench(
                    job, replace(job.options, profile=True, runs=1, seconds=None, sustain=None)
                )
                self.case.reports.pop()
                for row, profiled in zip(report.results, again.results, strict=True):
                    row.profile = profiled.profile
            _fail(complaints, report)
        return report

    def _bench(self, job: Job, options: Options) -> Report:
        from edgehost.bench.entries import Entry
        from edgehost.bench.sweep import Sweep

        with Sweep([Entry(job.model.label, options)], self._child) as sweep:
            return sweep.on_device(self)

    def _require_passes(self, report: Report, checker: Checker) -> None:
        __tracebackhide__ = True
        if self.case.is_optional:
            if all(row.verdict == Verdict.UNSUPPORTED for row in report.results):
                pytest.skip(report.results[0].summary)
            for row in report.results:
                row.required = False
        if failed := [row for row in report.results if row.is_failure]:
            if any(row.verdict not in (Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE) for row in failed):
                report = self._diagnosed(checker)
            # A fault that comes and goes may not show again.
            failed = [row for row in report.results if row.is_failure] or failed
            _fail("\n".join(row.summary.partition("\n")[0] for row in failed), report)

    def _diagnosed(self, checker: Checker) -> Report:
        from edgehost.diagnose.command import Diagnosis

        return Diagnosis(checker.start()).run(self)


def _complaints(report: Report, complaint: Complaint) -> str:
    found = ((row, complaint(row)) for row in report.results if row.verdict == Verdict.PASS)
    return "\n".join(
        f"{row.model} on {row.device}, {row.label}: {text.rstrip('.')}." for row, text in found if text
    )


def _store(checker: Checker, path: Path) -> None:
    """The reference's outputs, never a device's: a faulty driver must not define what is right."""
    from edgeagent.arrays import to_value
    from edgeagent.npy import write_npz

    samples, inputs = checker.job.samples.items, checker.job.options.inputs
    is_one_file = path.suffix.lower() == ".npz"
    if is_one_file and len(samples) > 1:
        raise InputError(f"{path} can hold the outputs of one input, not {len(samples)}. Name a folder.")
    if path.suffix.lower() == ".npy" or (
        path.exists() and isinstance(inputs, str | os.PathLike) and path.samefile(inputs)
    ):
        raise InputError(
            f"Expected outputs cannot be stored in {path}. Name an .npz file or a folder of their own."
        )
    (path.parent if is_one_file else path).mkdir(parents=True, exist_ok=True)
    for sample, arrays in zip(samples, checker.expected(), strict=True):
        values = {name: to_value(array) for name, array in arrays.items()}
        write_npz(path if is_one_file else path / f"{sample.name}.npz", values)


def _fail(headline: str, report: Report | None = None) -> NoReturn:
    __tracebackhide__ = True
    from edgehost.report.text import printable, render_text

    raise AssertionError(printable(headline) + (f"\n\n{render_text(report)}" if report else ""))
