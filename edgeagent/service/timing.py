"""Timing on the device, from writing the inputs to readable outputs."""

import math
import time
from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from edgeagent.protocol import Header, Reply, unpack_values
from edgeagent.service.cores import clocks, confined_cores
from edgeagent.service.memory import memory_bytes

if TYPE_CHECKING:
    from edgeagent.service.worker import Worker


class Clock(Protocol):
    def perf_counter(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


def time_runs(worker: "Worker", header: Header, payload: memoryview) -> Reply:
    """One stretch of timed runs, with the clocks as it ends."""
    run, inputs = worker.kernel.run, unpack_values(header["values"], payload)
    return {**run_stretch(lambda: run(inputs), header), "clocks": clocks()}, ()


def usage(worker: "Worker", header: Header, payload: memoryview) -> Reply:
    """What the prepared model has cost so far."""
    peak_bytes, idle_bytes = memory_bytes("VmHWM"), worker.idle_bytes
    return {
        "first_inference_ms": worker.first_inference_ms,
        "peak_memory_bytes": peak_bytes - idle_bytes if peak_bytes and idle_bytes else None,
        "free_memory_bytes": memory_bytes("MemAvailable", "/proc/meminfo"),
        "cores": confined_cores(),
    }, ()


def run_stretch(infer: Callable[[], object], stretch: Header, clock: Clock = time) -> Header:
    """Run untimed for `lead_in_s`, then timed until there are `runs` and `min_s` have passed.

    It stops sooner at `max_runs` or after `seconds`, but times one run at least. With a `period_s`, each run
    waits for a camera's next frame. At most `keep` samples are returned, evenly spaced.
    """
    now, period_s = clock.perf_counter, stretch["period_s"]
    origin = ended = now()

    def await_frame() -> None:
        clock.sleep(period_s - (now() - origin) % period_s)

    while ended - origin < stretch["lead_in_s"]:
        infer()
        ended = now()
    if period_s:
        origin = ended

    runs, max_runs = stretch["runs"], stretch["max_runs"] or math.inf
    began, enough, deadline = ended, ended + stretch["min_s"], ended + stretch["seconds"]
    samples_s = array("d")
    while True:
        if period_s:
            await_frame()
        started = now()
        infer()
        ended = now()
        samples_s.append(ended - started)
        if (len(samples_s) >= runs and ended >= enough) or ended >= deadline or len(samples_s) >= max_runs:
            break
    kept_s = samples_s[:: math.ceil(len(samples_s) / stretch["keep"])]
    return {
        "samples_ms": [round(sample_s * 1e3, 5) for sample_s in kept_s],
        "runs": len(samples_s),
        "elapsed_s": ended - began,
    }
