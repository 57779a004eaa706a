"""Timing on the device, from writing the inputs to readable outputs."""

import time
from typing import TYPE_CHECKING

from edgeagent.protocol import Header, Reply, unpack_values

if TYPE_CHECKING:
    from edgeagent.service.worker import Worker


def time_runs(worker: "Worker", header: Header, payload: memoryview) -> Reply:
    """Run until `runs` are done or `seconds` have passed, at least once."""
    inputs = unpack_values(header["values"], payload)
    samples_ms: list[float] = []
    now = time.perf_counter()
    deadline = now + header["seconds"]
    while not samples_ms or (len(samples_ms) < header["runs"] and now < deadline):
        started = time.perf_counter()
        worker.kernel.run(inputs)
        now = time.perf_counter()
        samples_ms.append(round((now - started) * 1e3, 5))
    return {"samples_ms": samples_ms}, ()
