"""`bench`: every model, shape and configuration, on every device."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Self

from edgeagent.errors import EdgeError, LinkError, Unsupported, WorkerError
from edgehost.backends import Candidate, candidates, supply_parts
from edgehost.bench.budget import has_budget, over_budget, rank
from edgehost.bench.entries import Entry, by_shape
from edgehost.bench.heat import Thermometer
from edgehost.bench.journal import Journal
from edgehost.device.connected import Device
from edgehost.device.fleet import in_background, merge_reports, on_each
from edgehost.device.worker import Worker
from edgehost.job import Job
from edgehost.progress import Progress
from edgehost.results import Report, Result
from edgehost.transport import Transport
from edgehost.verify import Checker
from edgehost.verify.child import Child

EARLY_WORKERS = 8  # An idle one takes about 12 MB.


class Sweep:
    """A context manager. Threads that serve different devices share it, and so each model's reference."""

    def __init__(self, entries: Sequence[Entry], child: Child | None = None) -> None:
        """Raises InputError for a bad model or option, before any device is touched. A `child` is left open."""
        with ExitStack() as stack:
            timeout_s = max(entry.options.timeout or 0 for entry in entries)
            child = child or stack.enter_context(closing(Child(timeout_s)))
            child.warm_up()
            self._jobs = [
                Job.load(entry.model, options) for entry in entries for options in by_shape(entry.options)
            ]
            self._checkers = [Checker(job, child) for job in self._jobs]
            self._stack = stack.pop_all()
        self._journal = in_background(self._prepare)

    def on_devices(self, transports: Sequence[Transport], progress: Progress) -> Report:
        outcomes = on_each(transports, progress, self._run, resume=True)
        journal = self._journal.result()  # A bad input is the command's error, not each device's.
        failed = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, EdgeError)}
        # A phone that is lost every time must not keep the others' old rows alive.
        if journal.was_resumed or not any(isinstance(error, LinkError) for error in failed.values()):
            journal.forget(keeping=failed)
        return merge_reports("bench", outcomes)

    def on_device(self, device: Device) -> Report:
        report = self._run(device)
        self._journal.result().forget()
        return report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _prepare(self) -> Journal:
        """All the host's heavy work comes before any timing, since the host may be the device, too."""
        for checker in self._checkers:
            _ = checker.exam.paper
        fresh = any(job.options.fresh for job in self._jobs)
        journal = Journal([(job.name, job.conditions) for job in self._jobs], fresh=fresh)
        return self._stack.enter_context(closing(journal))

    def _run(self, device: Device) -> Report:
        report = Report(command="bench")
        thermometer = Thermometer(device, self._longest_s("cool"))
        with (
            device.turn(self._longest_s("wait")),
            device.progress.task(f"Benchmarking on {device.name}", len(self._jobs)) as advance,
            ExitStack() as stack,
        ):
            crews = [
                {
                    candidate: stack.enter_context(device.worker(job.options.timeout))
                    for candidate in candidates(device, job.options)
                }
                for job in self._jobs
            ]
            self._get_ready(device, [worker for crew in crews for worker in crew.values()])
            for checker, crew in zip(self._checkers, crews, strict=True):
                supply_parts(device, checker.job.options)
                results = _results(device, checker, crew, self._journal.result(), thermometer, report)
                _conclude(device, checker.job, results, report)
                advance(1)
        report.notes = list(dict.fromkeys([*report.notes, *thermometer.notes]))
        return device.finish_report(report)

    def _longest_s(self, option: str) -> float:
        return max(job.options.duration_s(option) or 0 for job in self._jobs)

    def _get_ready(self, device: Device, workers: list[Worker]) -> None:
        """What the device can do while the host computes references."""
        for worker in workers[:EARLY_WORKERS]:
            worker.start()
        device.upload(self._jobs[0].model)
        for worker in workers[:EARLY_WORKERS]:
            with suppress(WorkerError):  # Its check starts it again, and gives the verdict.
                worker.request("close")  # Once it answers, its start disturbs no timing.


def _results(
    device: Device,
    checker: Checker,
    crew: dict[Candidate, Worker],
    journal: Journal,
    thermometer: Thermometer,
    report: Report,
) -> list[Result]:
    from edgehost.bench.session import Session

    keys = {candidate: _row_key(device, checker.job, candidate) for candidate in crew}
    rows = {candidate: row for candidate, key in keys.items() if (row := journal.get(device.name, key))}
    if any(row.remembered for row in rows.values()):
        report.notes.append("An interrupted sweep was resumed. To time everything again, add --fresh.")
    missing = {candidate: worker for candidate, worker in crew.items() if candidate not in rows}
    session = Session(device, checker, thermometer, missing)
    for candidate, result in session.run():
        rows[candidate] = result
        journal.put(device.name, keys[candidate], result)
    report.notes += [*checker.job.input_notes, *session.notes]
    return [replace(rows[candidate], required=candidate.required) for candidate in crew]


def _row_key(device: Device, job: Job, candidate: Candidate) -> object:
    """All that a row depends on."""
    plan, options = job.plan(candidate.config), job.options
    try:
        runtimes = device.connection.folders(plan)
    except Unsupported:
        runtimes = None
    amount = options.runs, options.seconds, options.sustain, options.rate, options.profile
    return (
        job.name,
        job.conditions,
        plan.to_json(),
        amount,
        device.info.hardware_serial,
        device.info.build,
        runtimes,
    )


def _conclude(device: Device, job: Job, results: list[Result], report: Report) -> None:
    shapes = _asked_shapes(job)
    for result in results:
        result.input_shapes, result.over_budget = shapes, over_budget(result, job.options)
    rank(results)
    report.results += results
    if any(result.chosen for result in results):
        return
    if has_budget(job.options):
        report.failures.append(f"No configuration of {job.name} on {device.name} passes and fits the budget.")
    else:
        report.notes.append(f"No configuration of {job.name} on {device.name} passed, so none is ranked.")


def _asked_shapes(job: Job) -> dict[str, list[int]] | None:
    from edgehost.inputs.tensors import sized_ports

    pairs = zip(sized_ports(job.signature.inputs, job.options), job.signature.inputs, strict=True)
    return {sized.name: list(sized.shape) for sized, declared in pairs if sized is not declared} or None
