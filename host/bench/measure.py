"""How long an inference takes."""

import statistics
from collections.abc import Sequence
from typing import Any

from edgeagent.protocol import pack_values
from edgeagent.values import Value
from edgehost.kernel import RemoteKernel

CLEARLY_SLOWER = 1.5  # No run of a candidate comes within this factor of the best median: it cannot win.


def quick_latency(kernel: RemoteKernel, inputs: Sequence[Value], best_ms: float | None) -> dict[str, Any]:
    """Enough runs to rank a warm kernel against the best so far, and few if it clearly loses."""
    values, payload = pack_values(inputs)

    def timed(runs: int, seconds: float) -> list[float]:
        return kernel.request("time", payload, values=values, runs=runs, seconds=seconds)[0]["samples_ms"]

    is_hopeless = best_ms is not None and kernel.elapsed_ms > max(10 * best_ms, 30)
    samples_ms = [kernel.elapsed_ms] if is_hopeless else timed(20, 0.03)
    if best_ms is None or min(samples_ms) < CLEARLY_SLOWER * best_ms:
        samples_ms = timed(200, 0.25)
    p90_ms = sorted(samples_ms)[int(0.9 * len(samples_ms))]
    return {"median": statistics.median(samples_ms), "p90": p90_ms, "runs": len(samples_ms)}
