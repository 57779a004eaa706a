"""Which configuration wins: each is checked and timed once, and the device remembers how it did."""

from dataclasses import dataclass, replace
from typing import Any

from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.plan import Plan
from edgehost.backends import Candidate, candidates
from edgehost.bench.budget import CLEARLY_SLOWER, has_budget, over_budget
from edgehost.device.connected import Device
from edgehost.device.kernel import RemoteKernel
from edgehost.device.replies import PLAN
from edgehost.forms import TIME, Record, Row
from edgehost.job import Job
from edgehost.report.form import RESULT
from edgehost.results import Result, Verdict, finite
from edgehost.verify import Checker

TIE = 1.03  # Medians this close are equal. Then what is installed stays, else the simpler candidate wins.

_REPAIRABLE = (Verdict.WRONG, Verdict.IMPRECISE, Verdict.CRASH, Verdict.TIMEOUT, Verdict.UNSUPPORTED)
_TIMED = {"latency_ms": Record({"median": TIME, "p90": TIME}, RESULT.optional["latency_ms"].optional)}
_REMEMBERED = [Row((PLAN, Record(RESULT.required, RESULT.optional | _TIMED), bool))]


@dataclass
class Entry:
    plan: Plan
    result: Result
    model: ModelFile | None = None  # None for a rewritten model that is remembered: only the device has it.
    is_dropped: bool = False  # Too slow to win, and so not checked in depth.

    @property
    def median_ms(self) -> float | None:
        return (self.result.latency_ms or {}).get("median")


class Contest:
    def __init__(self, device: Device, job: Job, checker: Checker) -> None:
        self._device, self._job, self._checker = device, job, checker
        self.entries: list[Entry] = []

    def run(self) -> None:
        with self._device.turn():
            found = candidates(self._device, self._job.options, try_threads=True)
            for candidate in found:
                result = self._enter(candidate)
                is_failed_xnnpack = candidate.config.kind == "cpu" and result.verdict in _REPAIRABLE
                if is_failed_xnnpack and not any(other.config.kind == "builtin" for other in found):
                    self._enter(Candidate(replace(candidate.config, backend="builtin"), required=False))
            for entry in sorted(self.entries, key=lambda entry: entry.median_ms or float("inf")):
                if self._is_worth_repairing(entry):
                    self._repair(entry)

    def winner(self, installed_plan: dict[str, Any] | None) -> Entry | None:
        """The fastest that passed and fits. If none passed, the CPU unverified; never an accelerator."""
        unverified = [
            entry
            for entry in self.entries
            if entry.result.verdict == Verdict.INCONCLUSIVE and not entry.plan.parts[0].config.is_accelerator
        ]
        has_passed = any(entry.result.verdict == Verdict.PASS for entry in self.entries)
        times = [
            (entry.median_ms, entry)
            for entry in (self._passed() if has_passed else unverified)
            if entry.median_ms is not None and not entry.result.over_budget
        ]
        tied = [entry for time_ms, entry in times if time_ms <= TIE * min(time_ms for time_ms, _ in times)]
        installed = installed_plan and Plan.from_json(installed_plan)
        return next((entry for entry in tied if entry.plan == installed), tied[0] if tied else None)

    def best_for_apps(self) -> Entry | None:
        """The fastest that passed of those that stock LiteRT can run: a whole model on one backend."""
        whole = [
            entry
            for entry in self.entries
            if entry.result.verdict == Verdict.PASS
            and entry.plan.is_whole
            and entry.result.backend != "numpy"
        ]
        return min(whole, key=lambda entry: entry.median_ms or float("inf"), default=None)

    def why(self, winner: Entry) -> str:
        if winner.result.verdict != Verdict.PASS:
            return "nothing could be verified, so the CPU was chosen."
        results = [entry.result for entry in self.entries]
        count = sum(result.verdict == Verdict.PASS and not result.over_budget for result in results)
        passed = "passed within the budget" if has_budget(self._job.options) else "passed"
        return (
            f"the only configuration that {passed}."
            if count == 1
            else f"the fastest of {count} that {passed}."
        )

    def _passed(self) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if entry.result.verdict == Verdict.PASS and not entry.is_dropped and not entry.result.over_budget
        ]

    def _best_ms(self) -> float | None:
        return min((entry.median_ms for entry in self._passed() if entry.median_ms is not None), default=None)

    def _is_too_slow(self, result: Result, factor: float = CLEARLY_SLOWER) -> bool:
        best_ms, latency = self._best_ms(), result.latency_ms
        return best_ms is not None and latency is not None and latency["median"] > factor * best_ms

    def _is_worth_repairing(self, entry: Entry) -> bool:
        """A repair is no faster than the configuration that it mends. One that never ran may be any speed."""
        is_broken = entry.plan.parts[0].config.is_accelerator and entry.result.verdict in _REPAIRABLE
        if entry.result.verdict == Verdict.UNSUPPORTED and not entry.result.required:
            return False
        return is_broken and not self._job.options.no_repair and not self._is_too_slow(entry.result, 1)

    def _enter(self, candidate: Candidate) -> Result:
        plan = self._job.plan(candidate.config)
        try:
            key = self._key("check", plan)
        except Unsupported as error:  # Its runtime cannot be had.
            result = self._job.result(self._device.name, candidate.config, Verdict.UNSUPPORTED, str(error))
            self.entries.append(Entry(plan, replace(result, required=candidate.required)))
            return result
        entries = self._recall(key)
        # Whoever asks by name for a backend that was missing may have just installed its driver.
        if not entries or (candidate.required and entries[0].result.verdict == Verdict.UNSUPPORTED):
            entries = [self._check(plan, self._job.model)]
            self._remember(key, entries)
        entries[0].result.required = candidate.required
        self.entries += entries
        return entries[0].result

    def _repair(self, broken: Entry) -> None:
        if broken.model is None:  # Its runtime cannot be had.
            return
        key = self._key("repair", broken.plan)
        entries = self._recall(key)
        if entries is None:
            from edgehost.diagnose import repairs

            entries = []
            with self._device.progress.task(f"Repairing {broken.result.label} on {self._device.name}"):
                for repair in repairs(self._checker, self._device, broken.plan, broken.result):
                    entry = self._check(repair.plan, repair.model)
                    entry.result.backend, entry.result.repair = broken.result.backend, repair.sentence
                    entries.append(entry)
                    if entry.result.verdict == Verdict.PASS or entry.is_dropped:
                        break
            self._remember(key, entries)
        self.entries += entries

    def _check(self, plan: Plan, model: ModelFile) -> Entry:
        def time_it(kernel: RemoteKernel, result: Result) -> None:
            from edgehost.bench.measure import quick_latency

            inputs, rate_hz = self._job.samples.items[0].values, self._job.options.rate
            quick_latency(kernel, inputs, plan, result, rate_hz=rate_hz, best_ms=self._best_ms())

        result = self._checker.check(
            self._device, plan, model=model, after=time_it, worth_it=lambda row: not self._is_too_slow(row)
        )
        result.over_budget = over_budget(result, self._job.options)
        return Entry(plan, result, model, is_dropped=self._is_too_slow(result))

    def _key(self, step: str, plan: Plan) -> object:
        """All that a result depends on, by content."""
        folders = self._device.connection.folders(plan)
        return step, plan.to_json(), folders, self._job.conditions, self._job.options.rate

    def _remember(self, key: object, entries: list[Entry]) -> None:
        """Crashes and hangs are left to the checker's memory, which knows when to forgive them."""
        if all(entry.result.verdict not in (Verdict.CRASH, Verdict.TIMEOUT) for entry in entries):
            described = [
                [entry.plan.to_json(), entry.result.to_json(), entry.is_dropped] for entry in entries
            ]
            self._device.remember(key, finite(described))

    def _recall(self, key: object) -> list[Entry] | None:
        described = None if self._job.options.fresh else self._device.recall(key, _REMEMBERED)
        if described is None:
            return None
        entries = []
        for plan, fields, is_dropped in described:
            now = {"model": self._job.name, "device": self._device.name, "remembered": True}
            entry = Entry(Plan.from_json(plan), Result.from_json(fields | now), is_dropped=is_dropped)
            entry.result.over_budget = over_budget(entry.result, self._job.options)
            if entry.plan.model == self._job.model.sha256:
                entry.model = self._job.model
            elif not self._device.link.ask("model.claim", sha256=entry.plan.model)["present"]:
                return None
            if is_dropped and not self._is_too_slow(entry.result):
                return None
            entries.append(entry)
        return entries
