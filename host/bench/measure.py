"""Timing kernels that are open on a device."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from edgeagent.plan import Plan
from edgeagent.protocol import pack_values
from edgeagent.values import Value
from edgehost.bench.budget import CLEARLY_SLOWER, has_budget
from edgehost.bench.series import Amount, Series
from edgehost.bench.statistics import count_deadlines
from edgehost.device.kernel import RemoteKernel
from edgehost.options import Options
from edgehost.results import Result

# An accelerator's clocks and driver take far longer to come up to speed than a CPU's.
ON_CPU = Amount(min_runs=40, min_s=0.1, budget_s=3.0, lead_in_s=0.002, ample_runs=50, ample_s=0.25)
ON_ACCELERATOR = Amount(
    min_runs=60, min_s=1.0, budget_s=8.0, lead_in_s=0.03, ample_runs=2000, ample_s=3.0, precision=0.01
)
QUICK_ON_CPU = replace(ON_CPU, min_runs=16, min_s=0.06, budget_s=0.4)
QUICK_ON_ACCELERATOR = replace(ON_ACCELERATOR, min_runs=16, min_s=0.3, budget_s=0.8, precision=0.02)
_LONG_ON_CPU_S = 0.3
# At a camera's pace, a quick look still needs enough frames to count misses in.
_PACED_RUNS, _PACED_BUDGET_S = 40, 2.0


def amount_for(plan: Plan, options: Options) -> Amount:
    usual = ON_ACCELERATOR if _has_accelerator(plan) else ON_CPU
    if usual is ON_CPU and not has_budget(options):  # A percentile, or missed frames, need all the runs.
        usual = replace(usual, long_s=_LONG_ON_CPU_S)
    return replace(usual, runs=options.runs, seconds=options.duration_s("seconds"), rate_hz=options.rate)


def series_on(kernel: RemoteKernel, inputs: Sequence[Value], amount: Amount) -> Series:
    values, payload = pack_values(inputs)
    return Series(amount, lambda stretch: kernel.request("time", payload, values=values, **stretch)[0])


def turns[T](items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Rounds, forwards and then backwards: over each pair, every item is as early as any other."""
    while True:
        yield items
        yield items[::-1]


def note_latency(result: Result, series: Series) -> None:
    result.latency_ms = latency = series.summary()
    if series.amount.rate_hz:
        result.deadlines = count_deadlines(latency["samples"], series.amount.rate_hz)


def quick_latency(
    kernel: RemoteKernel,
    inputs: Sequence[Value],
    plan: Plan,
    result: Result,
    *,
    rate_hz: float | None,
    best_ms: float | None,
) -> None:
    """Time a kernel well enough to rank it against the best so far, and briefly if it clearly loses."""
    amount = QUICK_ON_ACCELERATOR if _has_accelerator(plan) else QUICK_ON_CPU
    if rate_hz:
        amount = replace(amount, rate_hz=rate_hz, min_runs=_PACED_RUNS, budget_s=_PACED_BUDGET_S)
    series = series_on(kernel, inputs, amount)
    series.add({"runs": 3, "min_s": amount.min_s / 2, "seconds": amount.min_s, "max_runs": 200})
    while not series.is_done and (best_ms is None or min(series.samples_ms) < CLEARLY_SLOWER * best_ms):
        series.advance()
    note_latency(result, series)
    latency: dict[str, Any] = result.latency_ms or {}
    del latency["samples"], latency["warmup_samples"]


def _has_accelerator(plan: Plan) -> bool:
    return any(part.config.is_accelerator for part in plan.parts)
