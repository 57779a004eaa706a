"""One job's reference and inputs, and one backend's sitting of them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from edgeagent.model.file import ModelFile
from edgeagent.plan import Plan
from edgehost.job import Job
from edgehost.kernel import RemoteKernel
from edgehost.results import Result, Verdict
from edgehost.verify.child import Child
from edgehost.verify.judge import judge_runs
from edgehost.verify.limits import default_limits, may_use_half
from edgehost.verify.paper import Paper, set_paper
from edgehost.verify.reference import Reference

if TYPE_CHECKING:
    from edgehost.device import Device


class Exam:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._child = Child(job.options.timeout)
        self._child.warm_up()
        try:
            self.reference = Reference(job.model, job.options.signature, self._child)
        except BaseException:
            self._child.close()
            raise

    @property
    def paper(self) -> Paper:
        return self.reference.once("paper", lambda: set_paper(self.job, self.reference))

    def expected(self) -> list[dict[str, np.ndarray]]:
        names = [port.name for port in self.job.signature.outputs]
        runs = self.reference.run(replace(self.paper.feed, samples=self.job.samples.items))
        return [dict(zip(names, run, strict=True)) for run in runs]

    def sit(self, device: "Device", plan: Plan, model: ModelFile, kernel: RemoteKernel) -> "Sitting":
        return Sitting(self, device, plan, model, kernel)

    def close(self) -> None:
        self._child.close()


class Sitting:
    def __init__(
        self, exam: Exam, device: "Device", plan: Plan, model: ModelFile, kernel: RemoteKernel
    ) -> None:
        self._exam = exam
        self._runs = exam.paper.asked.run(kernel)
        self._is_half = any(may_use_half(part.config) for part in plan.parts)
        kernel.reset()

    def judge_outputs(self, result: Result) -> None:
        paper, reference = self._exam.paper, self._exam.reference
        if paper.yardstick is None:
            result.verdict, result.reason = Verdict.INCONCLUSIVE, f"There is no reference: {paper.cause}"
            return
        found = judge_runs(
            paper.yardstick,
            self._runs,
            default_limits(reference.is_quantized, self._is_half),
            partial(reference.sound_peers, paper.feed),
            partial(reference.half_peers, paper.feed) if self._is_half else None,
        )
        result.verdict, result.reason, result.error = found.verdict, found.reason, found.error

    def judge_nodes(self, result: Result, is_wanted: bool) -> None:
        """The outputs alone decide."""
