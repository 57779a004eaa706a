"""The steps of one inference, as rows of a result and as a trace that Perfetto opens."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from edgeagent.delegates import Event
from edgehost.results import Result

Step = dict[str, Any]


def profile_steps(events: Sequence[Event]) -> list[Step]:
    """An event with no node is a delegate's partition, or one of its own operators if it lies inside one."""
    steps = []
    partition_end_us = -math.inf
    for event in events:
        is_partition = event.node is None and event.start_us + event.elapsed_us / 2 > partition_end_us
        if is_partition:
            partition_end_us = event.start_us + event.elapsed_us
        steps.append({**asdict(event), "kind": "partition" if is_partition else "operator"})
    return steps


def render_trace(results: Sequence[Result]) -> str:
    """In Chrome's JSON trace format, with a process for each profiled result."""
    events: list[Step] = []
    for number, result in enumerate((result for result in results if result.profile), 1):
        title = f"{result.model} on {result.device}, {result.label}"
        events.append(
            {"ph": "M", "pid": number, "tid": number, "name": "process_name", "args": {"name": title}}
        )
        open_ends_ns: list[int] = []
        for step in sorted(result.profile or (), key=lambda step: step["start_us"]):
            start_ns, end_ns = (
                round(step["start_us"] * 1e3),
                round((step["start_us"] + step["elapsed_us"]) * 1e3),
            )
            open_ends_ns = [open_ns for open_ns in open_ends_ns if open_ns > start_ns]
            # Perfetto drops a slice that outlasts the one around it, as rounded durations may.
            open_ends_ns.append(min([end_ns, *open_ends_ns]))
            events.append(
                {
                    "ph": "X",
                    "pid": number,
                    "tid": number,
                    "name": step["name"],
                    "cat": step["kind"],
                    "ts": start_ns / 1e3,
                    "dur": (open_ends_ns[-1] - start_ns) / 1e3,
                    "args": {"node": step["node"], "subgraph": step["subgraph"]},
                }
            )
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})
