"""Timing the steps of one inference."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from edgeagent.delegates.base import Event
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.evidence import XNNPACK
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
    return _events(list(records), node_counts)


def _events(records: list[api.ProfiledEvent], node_counts: list[int]) -> list[Event]:
    """XNNPACK reports no partitions, only its own operators' durations, numbered afresh in each partition."""
    events: list[Event] = []
    origin_us = next((record.start_timestamp_us for record in records if record.tag == b"Invoke"), 0)
    now_us = subgraph = 0
    partition, last_number = 0, math.inf
    for record in records:
        name, number, elapsed_us = (
            record.tag.decode(errors="replace"),
            record.event_metadata1,
            record.elapsed_time_us,
        )
        if record.event_type == api.OPERATOR_EVENT:
            subgraph, start_us = record.event_metadata2, record.start_timestamp_us - origin_us
            events.append(
                Event(
                    name, start_us, elapsed_us, number if number < node_counts[subgraph] else None, subgraph
                )
            )
            now_us, last_number = start_us + elapsed_us, math.inf
        elif record.event_type == api.GENERAL_EVENT and name == "Invoke":  # A subgraph starts.
            subgraph, now_us, last_number = (
                record.event_metadata2,
                record.start_timestamp_us - origin_us,
                math.inf,
            )
        elif record.event_type in api.DELEGATE_EVENTS:
            if number <= last_number:
                partition = len(events)
                events.append(Event(XNNPACK, now_us, 0, None, subgraph))
            events.append(Event(name, now_us, elapsed_us, None, subgraph))
            now_us, last_number = now_us + elapsed_us, number
            events[partition] = replace(events[partition], elapsed_us=now_us - events[partition].start_us)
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
