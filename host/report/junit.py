"""A report as JUnit XML: a suite for each device, and a test case for each result."""

import textwrap
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from edgehost.report import outline
from edgehost.report.columns import flatten
from edgehost.report.text import findings, printable
from edgehost.results import Report, Result, Verdict

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def properties(result: Result) -> list[tuple[str, str]]:
    """A row's figures as names and texts that XML can hold, as pytest's `user_properties` takes them."""
    return [(key, printable(str(value))) for key, value in flatten(result, {}).items() if value is not None]


def render_junit(report: Report) -> str:
    suites: dict[str, list[Element]] = defaultdict(list)
    for result in report.results:
        suites[result.device].append(_result_case(result, is_gated=report.comparison is not None))
    if report.comparison:
        for change in report.comparison["changes"]:
            if change["fails"]:
                name = f"{change['configuration']}: {change['kind']}"
                case = _case(f"{change['device']}.{change['model']}", name)
                outcome = "error" if change["kind"] == "missing" else "failure"
                _conclude(case, outcome, change["kind"], outline.change_sentence(change))
                suites[change["device"]].append(case)
    else:
        shown = {result.summary for result in report.results}
        troubles = [("failure", failure) for failure in report.failures if failure not in shown]
        troubles += [("error", error["message"]) for error in report.errors]
        for number, (outcome, message) in enumerate(troubles, 1):
            case = _case("edge", f"{report.command}: {outcome} {number}")
            _conclude(case, outcome, report.command, message)
            suites["edge"].append(case)

    root = Element("testsuites", name=printable(f"edge {report.command}"))
    for name, cases in suites.items():
        SubElement(root, "testsuite", _counts(cases), name=printable(name)).extend(cases)
    root.attrib |= _counts([case for cases in suites.values() for case in cases])
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _result_case(result: Result, *, is_gated: bool) -> Element:
    """Against a baseline only changes fail, so a row that does not pass is then skipped."""
    case = _case(f"{result.device}.{result.model}", result.label)
    holder = SubElement(case, "properties")
    for name, value in properties(result):
        SubElement(holder, "property", name=name, value=value)
    if result.verdict != Verdict.PASS:
        outcome = "failure" if result.is_failure and not is_gated else "skipped"
        _conclude(case, outcome, result.verdict.value, result.summary)
    if lines := findings(result):
        SubElement(case, "system-out").text = textwrap.dedent("\n".join(lines))
    return case


def _case(owner: str, name: str) -> Element:
    return Element("testcase", classname=printable(owner), name=printable(name), time="0")


def _conclude(case: Element, outcome: str, kind: str, message: str) -> None:
    text = printable(message)
    SubElement(case, outcome, type=printable(kind), message=text.partition("\n")[0]).text = text


def _counts(cases: list[Element]) -> dict[str, str]:
    counts = {name: sum(case.find(tag) is not None for case in cases) for name, tag in _COUNTS.items()}
    return {name: str(count) for name, count in {"tests": len(cases), **counts}.items()}
