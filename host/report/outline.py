"""What a report says to a reader, as sentences and tables. Text, Markdown and HTML only set it in type."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgehost.report.rack import rack_choices
from edgehost.results import Report, Result

ABSENT = "-"
TOP_STEPS = 8  # The lines of a profile that are shown. The JSON has them all.
TOP_REMARKS = 5
LONGEST_NAME = 48

_FIGURES = {
    "delegated", "error", "max abs", "cosine", "SNR dB", "top-1 agrees", "accuracy", "init", "warm init", "first run",
    "median", "95% CI", "p90", "p99", "runs", "memory", "heat", "count", "time", "share", "node", "devices", "gain",
}  # fmt: skip


@dataclass
class Table:
    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, title: str, rows: Sequence[dict[str, str]]) -> Table:
        """The rows' keys become the heading. A column with nothing in it is left out."""
        heading = [key for key in rows[0] if any(row[key] not in ("", ABSENT) for row in rows)]
        return cls(title, heading, [[row[key] for key in heading] for row in rows])

    @property
    def figures(self) -> list[bool]:
        """Which columns hold numbers, and so are aligned to the right."""
        return [name in _FIGURES for name in self.heading]


@dataclass
class Group:
    """One model's results on one device."""

    model: str
    device: str
    results: list[Result]

    @property
    def inputs(self) -> str:
        return ", ".join(dict.fromkeys(result.inputs for result in self.results if result.inputs))

    @property
    def title(self) -> str:
        return f"{self.model} on {self.device}" + (f" (inputs: {self.inputs})" if self.inputs else "")

    def table(self, *left_out: str) -> Table:
        if any(result.latency_ms for result in self.results):  # The times need the room.
            left_out += ("cosine", "SNR dB", "top-1 agrees")
        rows = [
            {key: cell for key, cell in _cells(result).items() if key not in left_out}
            for result in self.results
        ]
        return Table.of(self.title, rows)


def groups(report: Report) -> list[Group]:
    found = defaultdict(list)
    for result in report.results:
        found[result.model, result.device].append(result)
    return [Group(model, device, results) for (model, device), results in found.items()]


def milliseconds(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3g} ms" if value < 99.95 else f"{value:,.0f} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def remarks(result: Result) -> list[str]:
    """The sentences that go under a row."""
    reason = result.reason or ""
    faults = [
        culprit.get("reason") or f"node {culprit.get('node')} ({culprit.get('op')})"
        for culprit in result.culprits or ()
    ]
    found = [reason]
    if faults and faults[0].lower() not in reason.lower():
        found += _first_few("At fault", faults)
    if result.trials and faults:
        found.append(f"The diagnosis took {counted(result.trials, 'trial')}.")
    found += [result.repair or "", result.over_budget or "", *_first_few("Not delegated", _refusals(result))]
    return [*filter(None, found), *_timing_remarks(result)]


def details(result: Result) -> list[Table]:
    """The tables that go under a row: its profile, and each layer's error."""
    tables = [_profile(result, kind) for kind in ("partition", "operator")]
    return [table for table in (*tables, _layers(result)) if table]


def rack_tables(report: Report) -> Iterator[tuple[str, Table | None]]:
    """For each model that ran on several devices: the choice, and the exceptions by GPU."""
    for choice in rack_choices(report):
        everywhere = f"on all {choice['devices']} devices"
        if choice["configuration"]:
            answer = (
                f"{choice['configuration']} is the fastest that passes {everywhere} "
                f"(typically {milliseconds(choice['typical_ms'])}, at worst {milliseconds(choice['worst_ms'])})."
            )
        elif choice["passing"]:
            answer = f"not timed; passing {everywhere}: {'; '.join(choice['passing'])}."
        else:
            answer = f"no configuration passes {everywhere}."
        if choice["untested"]:
            answer += f" No result from {', '.join(choice['untested'])}."
        rows = [
            {
                "GPU": found["gpu"],
                "devices": str(len(found["devices"])),
                "fastest there": found["configuration"] or ABSENT,
                "gain": f"{found['speedup']:.2f}x" if found["speedup"] else ABSENT,
                "does not pass there": "; ".join(
                    f"{label} ({why})" for label, why in found["failing"].items()
                ),
            }
            for found in choice["exceptions"]
        ]
        yield f"{choice['model']}: {answer}", Table.of("Exceptions by GPU", rows) if rows else None


def change_sentence(change: dict[str, Any]) -> str:
    """One finding of the regression gate."""
    row = f"{change['model']} on {change['device']}, {change['configuration']}"
    return f"{row}: {change['message']}"


def closing(report: Report) -> list[str]:
    """The notes, and the failures that no row already shows."""
    shown = {result.summary for result in report.results}
    return [*report.notes, *(failure for failure in report.failures if failure not in shown)]


def conditions(result: Result) -> list[str]:
    named = list((result.latency_ms or {}).get("conditions") or ())
    if result.throttled and "throttling" not in named:
        named.append("throttled")
    return [*named, "remembered"] if result.remembered else named


def _cells(result: Result) -> dict[str, str]:
    taken = "some" if result.delegated_nodes is None else result.delegated_nodes
    error, latency = result.error or {}, result.latency_ms or {}
    accuracy = _figure(error.get("accuracy"), ".1%")
    if error.get("reference_accuracy") is not None:
        accuracy += f" (reference {error['reference_accuracy']:.1%})"
    median, low, high = (latency.get(key) for key in ("median", "ci_low", "ci_high"))
    heats = [((result.state or {}).get(when) or {}).get("temperature_c") for when in ("before", "after")]
    degrees = dict.fromkeys(f"{heat:.0f}" for heat in heats if heat is not None)
    has_run = result.init_ms is not None or result.delegated_nodes is not None
    return {
        "": ("*" if result.chosen else "") + str(result.rank or ""),
        "backend": result.label,
        "verdict": result.verdict.value,
        "delegated": f"{taken}/{result.total_nodes or '?'}" if has_run else ABSENT,
        "error": _figure(error.get("relative_l2"), ".2g"),
        "cosine": _figure(error.get("cosine"), ".5f"),
        "SNR dB": _figure(error.get("snr_db"), ".0f"),
        "top-1 agrees": _figure(error.get("top1_agreement"), ".0%"),
        "accuracy": accuracy,
        "init": milliseconds(result.init_ms),
        "warm init": milliseconds(result.warm_init_ms),
        "first run": milliseconds(result.first_inference_ms),
        "median": milliseconds(median),
        "95% CI": f"+/-{max(high - median, median - low) / median:.1%}"
        if median and low and high
        else ABSENT,
        "p90": milliseconds(latency.get("p90")),
        "p99": milliseconds(latency.get("p99")),
        "runs": str(latency.get("runs") or ABSENT),
        "memory": ABSENT if result.peak_memory_bytes is None else f"{result.peak_memory_bytes / 1e6:,.1f} MB",
        "heat": " to ".join(degrees) + " C" if degrees else ABSENT,
        "conditions": ", ".join(conditions(result)),
    }


def _timing_remarks(result: Result) -> Iterator[str]:
    if cool_ms := (result.latency_ms or {}).get("cool_median"):
        yield f"Before it slowed down, the median was {milliseconds(cool_ms)}."
    if paced := result.deadlines:
        yield f"At {paced['rate_hz']:g} Hz it missed {paced['missed']} of {counted(paced['frames'], 'deadline')}."
    if result.timeline:
        first, last = result.timeline[0], result.timeline[-1]
        span = f"Over {last['time_s']:.0f} s: {milliseconds(first.get('median_ms'))} to "
        heat = [point["temperature_c"] for point in result.timeline if point.get("temperature_c") is not None]
        warming = f", and {heat[0]:.0f} C to {heat[-1]:.0f} C" if heat else ""
        yield f"{span}{milliseconds(last.get('median_ms'))}{warming}."


def _profile(result: Result, kind: str) -> Table | None:
    """Operators are summed by type. Each partition has a line."""
    times_us = defaultdict(list)
    steps = [step for step in result.profile or () if (step.get("kind") or "operator") == kind]
    for number, step in enumerate(steps, 1):
        times_us[f"{number}: {step['name']}" if kind == "partition" else step["name"]].append(
            step["elapsed_us"]
        )
    if not steps:
        return None
    total_us = sum(step["elapsed_us"] for step in steps) or 1  # XNNPACK counts whole microseconds.
    lines = sorted(times_us.items(), key=lambda line: -sum(line[1]))
    if len(lines) > TOP_STEPS + 1:
        rest = lines[TOP_STEPS:]
        lines[TOP_STEPS:] = [(f"{len(rest)} others", [time_us for _, times in rest for time_us in times])]
    rows = [
        (name, str(len(times)), milliseconds(sum(times) / 1000), f"{sum(times) / total_us:.0%}")
        for name, times in lines
    ]
    return Table(f"Time by {kind}", (kind, "count", "time", "share"), rows)


def _layers(result: Result) -> Table | None:
    rows = [
        {
            "node": str(layer["node"]),
            "operator": layer.get("op") or ABSENT,
            "error": _figure(layer.get("relative_l2"), ".2g"),
            "max abs": _figure(layer.get("max_abs"), ".2g"),
            "cosine": _figure(layer.get("cosine"), ".5f"),
            "tensor": _tail(layer.get("tensor") or ""),
        }
        for layer in result.layers or ()
    ]
    return Table.of("Error by layer", rows) if rows else None


def _refusals(result: Result) -> list[str]:
    """A diagnosis knows the nodes. Otherwise there are only the runtime's words."""
    if result.refused:
        return [
            f"{counted(len(found['nodes']), found['op'] + ' node')} ({_numbers(found['nodes'])}): {found['reason']}"
            for found in result.refused
        ]
    return [line for line in result.refusals or () if line not in (result.reason or "") and line[-1:] != ":"]


def _numbers(nodes: Sequence[int]) -> str:
    return ", ".join([*map(str, nodes[:TOP_REMARKS]), *(["..."] if nodes[TOP_REMARKS:] else [])])


def _first_few(heading: str, lines: Sequence[str]) -> list[str]:
    rest = [f"{len(lines) - TOP_REMARKS} more, which the JSON lists"] if lines[TOP_REMARKS:] else []
    return [f"{heading}: {line}" for line in (*lines[:TOP_REMARKS], *rest)]


def _tail(name: str) -> str:
    """A converter joins the names of all that it fused, and the last says most."""
    return name if len(name) <= LONGEST_NAME else "..." + name[3 - LONGEST_NAME :]


def _figure(value: float | None, form: str) -> str:
    """JSON has no infinity, so to leave it out keeps a saved report the same as a fresh one."""
    return ABSENT if value is None or not math.isfinite(value) else format(value, form)
