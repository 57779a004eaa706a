"""Checking plans on devices against one shared reference. This module imports no numpy."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

from edgeagent.errors import Unsupported, WorkerError, WorkerTimeout
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Plan
from edgehost.device.kernel import RemoteKernel
from edgehost.job import Job
from edgehost.report.partitions import partitions
from edgehost.results import Result, Verdict
from edgehost.verify.child import Child
from edgehost.verify.crashes import crash_guard

if TYPE_CHECKING:
    import numpy as np

    from edgehost.device.connected import Device
    from edgehost.device.worker import Worker
    from edgehost.verify.exam import Exam

_LONG_RUN_MS = 100


def main_config(plan: Plan) -> Config:
    """The configuration by which a plan's row goes: that of the nodes which no other part claims."""
    return next((part.config for part in plan.parts if part.nodes is None), plan.parts[0].config)


class Checker:
    """A context manager. Threads that serve different devices may share one."""

    def __init__(self, job: Job, child: Child | None = None) -> None:
        """Checkers of several jobs may share a `child`. Closing one of them ends it."""
        self.job = job
        self._lock = threading.Lock()
        self._exam: Exam | None = None
        self._child = child or Child(job.options.timeout)
        self._is_started = False
        self._results: dict[tuple[Device, Plan], Result] = {}

    def start(self) -> Self:
        """Begin computing the reference, in the background."""
        from edgehost.device.fleet import in_background

        if not self._is_started:
            self._is_started = True
            self._child.warm_up()
            if self.job.options.inputs is not None:
                self.job.samples  # noqa: B018  A bad file is refused here, and no two threads decode them all.
            in_background(lambda: self.exam.paper)
        return self

    @property
    def exam(self) -> Exam:
        with self._lock:
            if self._exam is None:
                from edgehost.verify.exam import Exam

                self._exam = Exam(self.job, self._child)
            return self._exam

    def expected(self) -> list[dict[str, np.ndarray]]:
        """The reference's outputs by name, for each of the job's samples. Unsupported if there is none."""
        return self.exam.expected()

    def check(
        self,
        device: Device,
        plan: Plan,
        *,
        model: ModelFile | None = None,
        cache: bool = False,
        after: Callable[[RemoteKernel, Result], object] | None = None,
        worth_it: Callable[[Result], bool] | None = None,
        worker: Worker | None = None,
        outputs_only: bool = False,
    ) -> Result:
        """Run a plan in a fresh worker and judge it. A backend's failure is a verdict; a link's is raised.

        `model` is a rewritten model, to run in the job's place. `after` is called while the kernel is open,
        with the verdict on the outputs alone. If `worth_it` then says no, the nodes are not tried, and a
        verdict that depends on them is `inconclusive`. In the caller's own `worker`, the kernel stays open.
        With `outputs_only`, the verdict on the outputs stands as it is, which is no ground for deploying.
        """
        job, model = self.job, model or self.job.model
        result = job.result(device.name, main_config(plan), Verdict.INCONCLUSIVE)
        result.total_nodes = model.node_count
        self.start()
        try:
            device.upload(model)
            with (
                device.progress.task(f"Checking {result.label} on {device.name}"),
                crash_guard(device, plan, job.options.timeout, fresh=job.options.fresh),
            ):
                with (
                    nullcontext(worker.prepare(model, plan, cache=cache))
                    if worker
                    else device.prepare(model, plan, job.options.timeout, cache=cache)
                ) as kernel:
                    _note_evidence(result, kernel, model)
                    sitting = self.exam.sit(device, plan, kernel, partial(_is_hopeless, result, worth_it))
                    sitting.conclude(result)
                    if after:
                        after(kernel, result)
                    if sitting.is_cut_short and worth_it and worth_it(result):  # It has warmed up since.
                        sitting = self.exam.sit(device, plan, kernel)
                        sitting.conclude(result)
                if sitting.needs_nodes and not outputs_only:
                    inquiry = self.exam.inquiry(device, plan, model)
                    sitting.settle(result, inquiry, is_wanted=worth_it is None or worth_it(result))
        except WorkerError as error:
            result.verdict = Verdict.TIMEOUT if isinstance(error, WorkerTimeout) else Verdict.CRASH
            result.reason, result.remembered = str(error), bool(error.details.get("remembered"))
            result.latency_ms = None
        except Unsupported as error:
            result.verdict, result.reason = Verdict.UNSUPPORTED, str(error)
            result.init_ms = result.delegated_nodes = result.latency_ms = None
        self._results[device, plan] = result
        return result

    def result(self, device: Device, plan: Plan) -> Result | None:
        """What the last check of this plan found, if there was one."""
        return self._results.get((device, plan))

    def close(self) -> None:
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_hopeless(result: Result, worth_it: Callable[[Result], bool] | None, elapsed_ms: float) -> bool:
    """Whether the runs are long enough to be worth saving, and would lose even at twice the speed."""
    guess = replace(result, latency_ms={"median": elapsed_ms / 2})
    return worth_it is not None and elapsed_ms > _LONG_RUN_MS and not worth_it(guess)


def _note_evidence(result: Result, kernel: RemoteKernel, model: ModelFile) -> None:
    from edgeagent.model.cut import shared_model

    evidence = kernel.evidence
    if evidence.nodes is not None:
        nodes = shared_model(model).subgraphs[kernel.signature.subgraph].nodes
        result.partitions = partitions([node.op for node in nodes], evidence.nodes)
    result.init_ms = kernel.init_ms
    result.delegated_nodes, result.total_nodes = evidence.delegated_nodes, evidence.total_nodes
    result.runtime, result.api = evidence.runtime or None, evidence.api or None
    result.driver, result.refusals = evidence.driver or None, evidence.refusals or None
