"""A report as text for a terminal or a log."""

import re
import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import typer

from edgehost.results import Report, Result, Verdict

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_COLOURS = {Verdict.PASS: "green", Verdict.UNSUPPORTED: "bright_black", Verdict.INCONCLUSIVE: "yellow"}


def printable(text: str) -> str:
    """Names from files and devices must not steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of aligned columns. Nothing is wrapped or cut, so the output can be searched."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g} ms" if value < 100 else f"{value:,.0f} ms"


def render_text(report: Report, colour: bool = False) -> str:
    blocks = []
    for (model, device), results in groupby(report.results, lambda result: (result.model, result.device)):
        blocks.append(_block(f"{model} on {device}", list(results), colour))
    if report.command == "status":
        blocks += map(_deployment, report.deployments)
    closing = [*report.notes, *(report.failures if report.command == "deploy" else ())]
    return "\n\n".join([*blocks, *map(printable, closing)])


def _deployment(found: dict[str, Any]) -> str:
    earlier = ", ".join(map(str, found["earlier_versions"])) or "none"
    created = time.strftime("%Y-%m-%d %H:%M", time.localtime(found["created"]))
    rows = [
        ("  model", f"{found['model']} (sha256 {found['model_sha256'][:12]})"),
        ("  version", f"{found['version']}, of {created}; earlier: {earlier}"),
        (
            "  runs on",
            f"{found['configuration']}, in {milliseconds((found['latency_ms'] or {}).get('median'))}",
        ),
        ("  state", "verified" if found["verified"] else f"unverified: {found['unverified_because']}"),
        ("  script", found["script"]),
    ]
    return "\n".join([printable(f"{found['name']} on {found['device']}"), *table(rows)])


def _block(title: str, results: list[Result], colour: bool) -> str:
    heading, *lines = table(
        [("", "backend", "verdict", "delegated", "error", "init", "median", "p90", ""), *map(_row, results)]
    )
    text = [printable(f"{title} (inputs: {results[0].inputs})"), heading]
    for result, line in zip(results, lines, strict=True):
        text.append(
            typer.style(line, _COLOURS.get(result.verdict, "red"), bold=result.chosen) if colour else line
        )
        for remark in filter(None, (result.reason, result.repair)):
            text += [f"     {part}" for part in printable(remark).splitlines()]
    if any(result.remembered for result in results):
        text.append("Remembered rows come from an earlier run; --fresh runs them again.")
    return "\n".join(text)


def _row(result: Result) -> tuple[str, ...]:
    ran = result.init_ms is not None
    taken = "some" if result.delegated_nodes is None else result.delegated_nodes
    error, latency = (result.error or {}).get("relative_l2"), result.latency_ms or {}
    return (
        "*" if result.chosen else "",
        result.label,
        result.verdict,
        f"{taken}/{result.total_nodes}" if ran else "-",
        "-" if error is None else f"{error:.2g}",
        milliseconds(result.init_ms),
        milliseconds(latency.get("median")),
        milliseconds(latency.get("p90")),
        "remembered" if result.remembered else "",
    )
