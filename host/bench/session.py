"""One model on one device: each configuration is checked, then they are timed side by side."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgeagent.errors import Unsupported, WorkerError, WorkerTimeout
from edgeagent.plan import Plan
from edgehost.backends import Candidate
from edgehost.bench.heat import Readings, Thermometer, is_throttled
from edgehost.bench.measure import amount_for, note_latency, series_on, turns
from edgehost.bench.profile import profile_steps
from edgehost.bench.series import MAX_KEPT_SAMPLES, Series
from edgehost.bench.statistics import percentile
from edgehost.device.connected import Device
from edgehost.device.kernel import RemoteKernel
from edgehost.device.worker import Worker
from edgehost.results import Result, Verdict
from edgehost.verify import Checker

SPARE_MEMORY_BYTES = 500 << 20  # Kernels stay open together only while this much would be left.
READ_EVERY_S = 2.0
TIMELINE_POINTS = range(10, 301)  # One a second, within these numbers.


@dataclass
class Entrant:
    candidate: Candidate
    plan: Plan
    worker: Worker
    result: Result
    series: Series | None = None  # None when it cannot be timed.
    has_room_for_more: bool = True


class Session:
    def __init__(
        self, device: Device, checker: Checker, thermometer: Thermometer, workers: Mapping[Candidate, Worker]
    ) -> None:
        """Each candidate comes with a worker that has run nothing."""
        self.notes: list[str] = []
        self._device, self._checker, self._thermometer = device, checker, thermometer
        self._workers = workers
        self._job = checker.job
        self._options = checker.job.options
        self._inputs = checker.job.samples.items[0].values
        self._first_readings: Readings | None = None

    def run(self) -> Iterator[tuple[Candidate, Result]]:
        """Results come in groups: as many as the device's memory holds at once. Sustained runs go alone."""
        waiting = list(self._workers)
        while waiting:
            group = [self._check(waiting.pop(0))]
            while waiting and group[-1].has_room_for_more and not self._options.sustain:
                group.append(self._check(waiting.pop(0)))
            if timed := [entrant for entrant in group if entrant.series]:
                self._time(timed)
            for entrant in timed:
                with entrant.worker:
                    if entrant.series:
                        self._add_extras(entrant)
            yield from ((entrant.candidate, entrant.result) for entrant in group)

    def _check(self, candidate: Candidate) -> Entrant:
        plan, worker = self._job.plan(candidate.config), self._workers[candidate]
        opened: list[tuple[RemoteKernel, dict[str, Any]]] = []
        result = self._checker.check(
            self._device,
            plan,
            worker=worker,
            after=lambda kernel, _: opened.append((kernel, kernel.request("usage")[0])),
        )
        entrant = Entrant(candidate, plan, worker, result)
        if not opened or result.verdict in (Verdict.CRASH, Verdict.TIMEOUT, Verdict.UNSUPPORTED):
            worker.close()
            return entrant
        kernel, usage = opened[0]
        result.first_inference_ms, result.cores = usage["first_inference_ms"], usage["cores"]
        result.peak_memory_bytes = usage["peak_memory_bytes"]
        entrant.series = series_on(kernel, self._inputs, amount_for(plan, self._options))
        # A GPU's copy of the weights, in float32, is several times a quantised file and not counted as resident.
        next_bytes = max(2 * (result.peak_memory_bytes or 0), 8 * len(self._job.model.data))
        entrant.has_room_for_more = (usage["free_memory_bytes"] or 4 << 30) - next_bytes > SPARE_MEMORY_BYTES
        return entrant

    def _time(self, entrants: list[Entrant]) -> None:
        """A later group of the same model waits until the device is as cool as it was for the first."""
        course = [self._thermometer.cool_down(like=self._first_readings)]
        self._first_readings = self._first_readings or course[0]
        if duration_s := self._options.duration_s("sustain"):
            course += self._sustain(entrants[0], duration_s)
        else:
            course += self._take_turns(entrants)
        course.append(self._thermometer.read())
        for entrant in entrants:
            if entrant.series:
                result, after = entrant.result, course[-1] | entrant.series.clocks
                note_latency(result, entrant.series)
                result.state = {"before": course[0], "after": after}
                has_slowed = (result.latency_ms or {})["cool_median"] is not None
                result.throttled = has_slowed or is_throttled([*course, after])

    def _take_turns(self, entrants: list[Entrant]) -> list[Readings]:
        """One that has settled goes on in short stretches, so that all see the same heat."""
        course, read_at, last = [], time.monotonic(), None
        with self._device.progress.task(f"Timing {self._job.name} on {self._device.name}"):
            for ordered in turns(entrants):
                if all(entrant.series is None or entrant.series.is_done for entrant in entrants):
                    break
                if time.monotonic() - read_at > READ_EVERY_S:
                    course.append(self._thermometer.read())
                    read_at, last = time.monotonic(), None
                for entrant in ordered:
                    if entrant.series and not entrant.series.is_spent:
                        with self._failing(entrant):
                            entrant.series.advance(after_pause=entrant is not last)
                        last = entrant
        return course

    def _sustain(self, entrant: Entrant, duration_s: float) -> list[Readings]:
        result, series = entrant.result, entrant.series
        points = min(max(round(duration_s), TIMELINE_POINTS[0]), TIMELINE_POINTS[-1])
        result.timeline = timeline = []
        title = f"Sustaining {result.label} on {self._device.name}"
        with self._device.progress.task(title, points) as advance, self._failing(entrant):
            while series and (left_s := duration_s - series.elapsed_s) > 0:
                stretch_s = min(duration_s / points, left_s)
                stretch = {"min_s": stretch_s, "seconds": stretch_s, "keep": MAX_KEPT_SAMPLES // points}
                ordered = sorted(series.add(stretch, after_pause=True))
                point = {
                    "time_s": round(series.elapsed_s, 3),
                    "median_ms": percentile(ordered, 0.5),
                    "p90_ms": percentile(ordered, 0.9),
                    "runs": len(ordered),
                }
                timeline.append(point | self._thermometer.read() | series.clocks)
                advance(1)
        return timeline

    @contextmanager
    def _failing(self, entrant: Entrant) -> Iterator[None]:
        """A driver that fails while it is timed loses its verdict, and costs the others nothing."""
        try:
            yield
        except (WorkerError, Unsupported) as error:
            is_hang, is_refusal = isinstance(error, WorkerTimeout), isinstance(error, Unsupported)
            verdict = Verdict.TIMEOUT if is_hang else Verdict.UNSUPPORTED if is_refusal else Verdict.CRASH
            entrant.result.verdict, entrant.result.reason = verdict, f"While it was timed: {error}"
            entrant.series = None

    def _add_extras(self, entrant: Entrant) -> None:
        """Apart from the timed runs. A failure here leaves the verdict alone, and is noted."""
        steps = [("start from its cache", self._start_warm)]
        if self._options.profile:
            steps.append(("be profiled", self._profile))
        for purpose, step in steps:
            try:
                step(entrant)
            except (WorkerError, Unsupported) as error:
                row = f"{self._job.name} on {self._device.name}, {entrant.result.label}"
                self.notes.append(f"{row} could not {purpose}: {error}")

    def _start_warm(self, entrant: Entrant) -> None:
        """The first start with the cache may have to fill it."""
        start = partial(entrant.worker.prepare, self._job.model, entrant.plan, cache=True)
        kernel = start()
        if kernel.evidence.cache not in ("miss", "hit"):
            return
        if entrant.candidate.config.is_accelerator:  # Drivers keep compiled programs in the process, too.
            entrant.worker.close()
            kernel = start()
        elif kernel.evidence.cache == "miss":
            kernel = start()
        if kernel.evidence.cache == "hit":
            entrant.result.warm_init_ms = kernel.init_ms

    def _profile(self, entrant: Entrant) -> None:
        config, worker = entrant.candidate.config, entrant.worker
        events = worker.profile(self._job.model, config, self._options.signature, self._inputs)
        entrant.result.profile = profile_steps(events) or None
