"""A report as GitHub's Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Sequence

from edgehost.report import outline
from edgehost.report.outline import Group, Table
from edgehost.report.text import printable
from edgehost.results import Report

# Markup anywhere, markup at the start of a line, and what GitHub would turn into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")


def render_markdown(report: Report) -> str:
    blocks = [f"# edge {_escaped(report.command)}"]
    if comparison := report.comparison:
        changes = [
            ("**Fail:** " if change["fails"] else "") + _escaped(outline.change_sentence(change))
            for change in comparison["changes"]
        ]
        blocks += ["## Against the baseline", _escaped(comparison["summary"])]
        blocks.append(_list([*changes, *map(_escaped, comparison["notes"])]))
    blocks += map(_escaped, [*outline.closing(report), *(error["message"] for error in report.errors)])
    for sentence, exceptions in outline.rack_tables(report):
        blocks += [_escaped(sentence), _table(exceptions) if exceptions else ""]
    for group in outline.groups(report):
        blocks += _group(group)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _group(group: Group) -> list[str]:
    remarks = (f"{result.label}: {remark}" for result in group.results for remark in outline.remarks(result))
    blocks = [f"## {_escaped(group.title)}", _table(group.table()), _list(map(_escaped, remarks))]
    for result in group.results:
        for detail in outline.details(result):
            blocks += [f"### {_escaped(result.label)}: {detail.title.lower()}", _table(detail)]
    return blocks


def _table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = ["--:" if is_figure else "---" for is_figure in table.figures]
    rows = [line([_escaped(cell) for cell in row]) for row in table.rows]
    return "\n".join([line(table.heading), line(rule), *rows])


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
