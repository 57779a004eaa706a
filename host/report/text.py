"""A report as text for a terminal or a log."""

import re
import shutil
import textwrap
import time
from collections.abc import Sequence
from typing import Any

import typer

from edgehost.report import outline
from edgehost.report.outline import Group, Table, milliseconds
from edgehost.results import Report, Result, Verdict

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COLOURS = {Verdict.PASS: "green", Verdict.UNSUPPORTED: "bright_black", Verdict.INCONCLUSIVE: "yellow"}
_INDENT = " " * 5
_WIDEST_COLUMN = 120  # A longer cell sticks out, and does not widen every other line.
_FILES_ONLY = ("p99", "runs", "heat")
_EXPENDABLE = (
    "first run",
    "warm init",
    "cosine",
    "SNR dB",
    "memory",
    "p90",
)  # What a narrow terminal loses, in this order.
_LOG_WIDTH = 120


def printable(text: str) -> str:
    """Names from files and devices must not steer the terminal, or break XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]], figures: Sequence[bool] = ()) -> list[str]:
    """Lines of aligned columns, `figures` to the right. Nothing is wrapped or cut, so they can be searched."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
    aligners = [str.rjust if is_figure else str.ljust for is_figure in figures or [False] * len(widths)]
    return [
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def render_text(report: Report, colour: bool = False) -> str:
    """`colour` is for a terminal, to whose width the text is then fitted."""
    width = shutil.get_terminal_size().columns if colour else None
    blocks = [_block(group, width) for group in outline.groups(report)]
    if any(result.remembered for result in report.results):
        blocks.append("Remembered rows come from an earlier run; --fresh runs them again.")
    if report.command == "status":
        blocks += map(_deployment, report.deployments)
    for sentence, exceptions in outline.rack_tables(report):
        blocks.append("\n".join([printable(sentence), *(_indented(exceptions) if exceptions else ())]))
    blocks += map(printable, outline.closing(report))
    if report.comparison:
        blocks.append(_comparison(report.comparison, colour))
    return "\n\n".join(blocks)


def findings(result: Result, width: int | None = None) -> list[str]:
    """The indented lines under a row: its reason, its diagnosis and its profile."""
    lines = [_INDENT + line for remark in outline.remarks(result) for line in printable(remark).splitlines()]
    if width:
        wrapper = textwrap.TextWrapper(width, subsequent_indent=_INDENT, break_long_words=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    for detail in outline.details(result):
        lines += _indented(detail)
    return lines


def _block(group: Group, width: int | None) -> str:
    for count in range(len(_EXPENDABLE) + 1 if width else 5):
        found = group.table(*_FILES_ONLY, *_EXPENDABLE[:count])
        heading, *lines = table([found.heading, *found.rows], found.figures)
        if max(map(len, [heading, *lines])) <= (width or _LOG_WIDTH):
            break
    text = [printable(group.title), heading]
    for result, line in zip(group.results, lines, strict=True):
        colour = _COLOURS.get(result.verdict, "red")
        text.append(typer.style(line, colour, bold=result.chosen) if width else line)
        text += findings(result, width)
    return "\n".join(text)


def _indented(found: Table) -> list[str]:
    lines = table([found.heading, *found.rows], found.figures)
    return [f"{_INDENT}{found.title}:", *(f"{_INDENT}  {line}" for line in lines)]


def _comparison(comparison: dict[str, Any], colour: bool) -> str:
    lines = [printable(note) for note in comparison["notes"]]
    for change in comparison["changes"]:
        line = printable(f"{'FAIL' if change['fails'] else 'note'}  {outline.change_sentence(change)}")
        lines.append(typer.style(line, "red") if colour and change["fails"] else line)
    return "\n".join([*lines, printable(comparison["summary"])])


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
