"""All that checks of one job share: the reference, the inputs, and what is known of single nodes."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edgeagent.model.file import ModelFile
from edgeagent.plan import Plan
from edgehost.device.kernel import RemoteKernel
from edgehost.job import Job
from edgehost.verify.child import Child
from edgehost.verify.inquiry import Inquiry
from edgehost.verify.paper import Paper, set_paper
from edgehost.verify.pieces import Prober
from edgehost.verify.reference import Reference
from edgehost.verify.runs import Feed
from edgehost.verify.sitting import Sitting

if TYPE_CHECKING:
    from edgehost.device.connected import Device

_MAX_TRACE_BYTES = 200 << 20  # Past this for one sample, nodes are tried on one only.


class Exam:
    def __init__(self, job: Job, child: Child) -> None:
        self.job = job
        self.reference = Reference(job.model, job.options.signature, child)
        self._inquiries: dict[tuple[Device, Plan], Inquiry] = {}
        self._findings: dict[tuple[Device, Plan], tuple[list[int] | None, Feed]] = {}
        self._cleared: set[object] = set()

    @property
    def paper(self) -> Paper:
        return self.reference.once("paper", lambda: set_paper(self.job, self.reference))

    def expected(self) -> list[dict[str, np.ndarray]]:
        names = [port.name for port in self.job.signature.outputs]
        runs = self.reference.run(replace(self.paper.feed, samples=self.job.samples.items))
        return [dict(zip(names, run, strict=True)) for run in runs]

    def sit(
        self,
        device: Device,
        plan: Plan,
        kernel: RemoteKernel,
        is_hopeless: Callable[[float], bool] | None = None,
    ) -> Sitting:
        """`is_hopeless` is given the time of the second run, as the first may include a compile."""
        runs = []
        for run in self.paper.asked.each_run(kernel):
            runs.append(run)
            if len(runs) == 2 and is_hopeless and is_hopeless(kernel.elapsed_ms):
                break
        kernel.reset()
        sitting = Sitting(self.reference, self.paper, self.job.options, plan, runs)
        is_one_enough = sitting.outputs.fails_at_once and not self.reference.is_quantized
        is_bulky = self.reference.trace_bytes > _MAX_TRACE_BYTES
        excerpt = self.paper.feed.excerpt(sitting.outputs.run, alone=is_one_enough or is_bulky)
        self._findings[device, plan] = kernel.evidence.nodes, excerpt
        self._inquiries.pop((device, plan), None)
        return sitting

    def inquiry(self, device: Device, plan: Plan, model: ModelFile) -> Inquiry:
        """The same one until the plan is checked again, so that a diagnosis repeats no trial of the check."""
        if (device, plan) not in self._inquiries:
            reference = self.reference
            if plan.model != self.job.model.sha256:
                reference = reference.of_model(model, plan.signature)
            taken, excerpt = self._findings.get((device, plan)) or (None, self.paper.feed.excerpt(0))
            prober = Prober(device, reference, excerpt, self.job.options)
            ports = reference.signature.outputs
            tail = {number for at in self.paper.blunt for number in reference.tail(ports[at].index)}
            self._inquiries[device, plan] = Inquiry(device, plan, prober, taken, self._cleared, tail)
        return self._inquiries[device, plan]
