"""`diagnose`: check, find the nodes at fault, confirm them on the whole model, and repair on request."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from edgeagent.atomic import staged_file
from edgeagent.errors import InputError, Unsupported, WorkerError
from edgeagent.plan import Plan
from edgehost.backends import candidates
from edgehost.device.connected import Device
from edgehost.diagnose.culprits import find_faults, leave_nothing, plan_around
from edgehost.diagnose.exhibit import save_exhibit
from edgehost.diagnose.explain import explain, layer_errors, refused_nodes
from edgehost.diagnose.repair import MAX_ROUNDS, Repair, checked, rewrites
from edgehost.options import PathLike
from edgehost.results import Report, Result, Verdict
from edgehost.verify import Checker
from edgehost.verify.crashes import REBOOTED
from edgehost.verify.inquiry import Fault
from edgehost.verify.pieces import FAILURES

_EXPLAINED_FAULTS = 10
_ALL_FAIL = "The backend takes no other node of this model."


@dataclass
class Diagnosis:
    """`out` is the folder for the smallest models that show the faults, and `fix` the file for the repair."""

    checker: Checker
    out: PathLike | None = None
    fix: PathLike | None = None
    layers: bool = False

    def __post_init__(self) -> None:
        if self.out is not None and os.path.isfile(self.out):
            raise InputError(f"--out is the file {self.out}. Give a folder.")
        if self.fix is None:
            return
        path, source = Path(self.fix), self.checker.job.model.path
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"--fix is {path}, where no file can be written. Name a file in a folder that exists."
            )
        if path.exists() and source and path.samefile(source):
            raise InputError(f"--fix would overwrite {source}, the model itself. Name another file.")

    def run(self, device: Device) -> Report:
        job = self.checker.job
        report = Report(command="diagnose", notes=list(job.input_notes))
        failed = []
        for candidate in candidates(device, job.options):
            plan = job.plan(candidate.config)
            result = self.checker.check(device, plan)
            result.required, result.trials = candidate.required, int(not result.remembered)
            report.results.append(result)
            if result.reason == REBOOTED:
                continue
            if result.verdict in FAILURES:
                with device.progress.task(f"Diagnosing {result.label} on {device.name}"):
                    self._name_culprits(device, plan, result)
                failed.append(plan)
            elif result.verdict != Verdict.UNSUPPORTED:
                result.culprits = []
                result.trials += self.checker.exam.inquiry(device, plan, job.model).prober.trials
            self._describe_nodes(device, plan, result, report)
        if self.out is not None and any(result.culprits for result in report.results):
            report.notes.append(
                f"For each fault, {self.out} has the smallest model that shows it, with inputs."
            )
        if self.fix is not None:
            self._save_fix(device, failed, Path(self.fix), report)
        return device.finish_report(report)

    def _name_culprits(self, device: Device, plan: Plan, result: Result) -> None:
        """The list is complete once the whole model is right with those nodes on the CPU."""
        checker, model = self.checker, self.checker.job.model
        inquiries = [first := checker.exam.inquiry(device, plan, model)]
        faults: list[Fault] = []
        verdict, is_all = result.verdict, False
        while len(inquiries) <= MAX_ROUNDS and (found := find_faults(inquiries[-1], verdict)):
            faults += found
            if is_all := leave_nothing(inquiries[-1], found):
                break
            plan = plan_around(inquiries[-1], found)
            verdict = checker.check(
                device, plan, outputs_only=not checker.exam.reference.is_quantized
            ).verdict
            inquiries.append(checker.exam.inquiry(device, plan, model))
            if verdict not in FAILURES or verdict == Verdict.IMPRECISE:
                break
        result.trials = (
            (result.trials or 0) + len(inquiries) - 1 + sum(each.prober.trials for each in inquiries)
        )

        faults.sort(key=lambda fault: fault.node)
        cutter = checker.exam.reference.cutter
        result.culprits = [fault.to_json() | {"reason": explain(fault, cutter)} for fault in faults]
        lines = [culprit["reason"] for culprit in result.culprits[:_EXPLAINED_FAULTS]]
        if len(faults) > _EXPLAINED_FAULTS:
            lines.append(f"and {len(faults) - _EXPLAINED_FAULTS} more nodes, which --json lists")
        if result.verdict in (Verdict.CRASH, Verdict.TIMEOUT) or not faults:
            lines.insert(0, result.reason or "")
        result.reason = "\n".join([*lines, _ALL_FAIL if is_all else _confirmation(faults, verdict)])
        if self.out is not None:
            for fault, culprit in zip(faults, result.culprits, strict=True):
                name = re.sub(r"[^A-Za-z0-9]+", "-", f"{device.name} {result.label} node {fault.node}")
                culprit.update(save_exhibit(first.prober, fault, Path(self.out, name)))

    def _describe_nodes(self, device: Device, plan: Plan, result: Result, report: Report) -> None:
        inquiry = self.checker.exam.inquiry(device, plan, self.checker.job.model)
        refusals = [result.reason or ""] if result.verdict == Verdict.UNSUPPORTED else result.refusals
        result.refused = refused_nodes(inquiry, refusals or [])
        if self.layers and result.error:
            try:
                result.layers = layer_errors(inquiry)
            except (Unsupported, WorkerError) as error:
                report.notes.append(f"{result.label} cannot run with every tensor exposed: {error}")

    def _save_fix(self, device: Device, failed: list[Plan], path: Path, report: Report) -> None:
        """One model for all the backends that failed. Each starts from what mended those before it."""
        checker, job = self.checker, self.checker.job
        if not failed:
            report.notes.append(
                f"No backend shows a fault that a rewrite could cure, so {path} was not written."
            )
            return
        best = Repair(job.model, failed[0], "")
        for plan in failed:
            start = replace(best, plan=replace(plan, model=best.model.sha256))
            for repair in rewrites(checker, device, start):
                if checked(checker, device, repair).verdict == Verdict.PASS:
                    best = repair
        if best.model is job.model:
            report.failures.append(f"No rewrite cures {job.name}, so {path} was not written.")
            report.notes.append(f"{report.failures[-1]} `edge deploy` can keep the faulty nodes on the CPU.")
            return
        with staged_file(path) as file:
            file.write(best.model.data)
        for plan in failed:
            result = checked(checker, device, replace(best, plan=replace(plan, model=best.model.sha256)))
            report.results.append(replace(result, repair=best.sentence))
        report.notes.append(f"The rewritten model is {path}. The rows marked repaired are its verdicts.")


def _confirmation(faults: list[Fault], verdict_without: Verdict) -> str:
    if not faults:
        return "No node could be found that fails on its own."
    those = "these nodes" if len(faults) > 1 else "this node"
    if verdict_without == Verdict.PASS:
        return f"Confirmed: with {those} on the CPU, the whole model passes."
    if verdict_without == Verdict.IMPRECISE:
        return f"Confirmed: with {those} on the CPU, only rounding is left, though too much to pass."
    return f"Not confirmed: with {those} on the CPU, the whole model's verdict is {verdict_without}."
