"""Timing the steps of one inference."""

import time
from collections.abc import Sequence
from itertools import pairwise

from edgeagent.delegates.base import Event
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.kernel import LiteRtKernel
from edgeagent.values import Value


def profile_operators(kernel: LiteRtKernel, inputs: Sequence[Value], node_counts: list[int]) -> list[Event]:
    """Through LiteRT's profiler, which also sees the operators inside XNNPACK's partitions."""
    kernel.run(inputs)  # Settles the shapes, and warms the caches.
    library = kernel.compiled.library
    profiler = library.get("CompiledModelGetProfiler", kernel.compiled.handle)
    library.call("StartProfiler", profiler)
    kernel.run(inputs)
    library.call("StopProfiler", profiler)
    records = (api.ProfiledEvent * library.get("GetNumProfilerEvents", profiler).value)()
    library.call("GetProfilerEvents", profiler, len(records), records)
    timed = [record for record in records if record.event_type in (api.OPERATOR_EVENT, *api.DELEGATE_EVENTS)]
    origin_us = timed[0].start_timestamp_us if timed else 0
    events = []
    inner_start_us = 0
    for record in timed:
        name = record.tag.decode(errors="replace")
        if record.event_type == api.OPERATOR_EVENT:
            number, subgraph = record.event_metadata1, record.event_metadata2
            inner_start_us = record.start_timestamp_us - origin_us
            node = number if number < node_counts[subgraph] else None
            events.append(Event(name, inner_start_us, record.elapsed_time_us, node, subgraph))
        else:
            # XNNPACK gives only durations, in order, and names its own operators rather than the model's.
            events.append(Event(name, inner_start_us, record.elapsed_time_us, None, subgraph))
            inner_start_us += record.elapsed_time_us
    return events


def profile_partitions(kernel: LiteRtKernel, inputs: Sequence[Value]) -> list[Event]:
    """Through the cancellation check before each step, since LiteRT's profiler breaks GPU runs."""
    kernel.run(inputs)
    compiled, subgraph = kernel.compiled, kernel.signature.subgraph
    marks_ns: list[int] = []

    @api.CancellationCheck
    def mark(_data: int) -> bool:
        marks_ns.append(time.perf_counter_ns())
        return False

    compiled.library.call("SetCompiledModelCancellationFunction", compiled.handle, None, mark)
    kernel.run(inputs)
    marks_ns.append(time.perf_counter_ns())  # The last step includes the wait for the outputs.
    steps = compiled.graph.steps(subgraph)
    if len(marks_ns) != len(steps) + 1:  # Called subgraphs left marks too.
        return [Event("all steps", 0, (marks_ns[-1] - marks_ns[0]) / 1000, None, subgraph)]
    events = []
    for step, (start_ns, end_ns) in zip(steps, pairwise(marks_ns), strict=True):
        name = step.name or _builtin_name(step.registration.builtin_code)
        node = None if step.replaced_nodes else step.number
        events.append(
            Event(name, (start_ns - marks_ns[0]) / 1000, (end_ns - start_ns) / 1000, node, subgraph)
        )
    return events


def _builtin_name(code: int) -> str:
    from edgeagent.model.schema import OPERATOR_NAMES

    return OPERATOR_NAMES.get(code, f"operator {code}")
