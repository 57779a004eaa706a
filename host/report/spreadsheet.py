"""A report as CSV, a line for each result."""

import csv
import io
import re
from typing import Any

from edgehost.report.columns import flatten
from edgehost.report.text import printable
from edgehost.results import Report, Result, Verdict

# What a spreadsheet would run as a formula, or would change: a serial such as 0123 or 12E4 is no number.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\n]|[\d\s.,:/%-]+(e[+-]?\d+)?$", re.IGNORECASE
)
# Where the list separator is a semicolon or a tab, a new cell starts after one, even inside our quotes.
_FORMULA_INSIDE = re.compile(r"(?<=[;\t\n])(?=[ \"]*[=+\-@])")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads the file in the local code page.


def render_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(flatten(Result(model="", device="", backend="", verdict=Verdict.PASS), {}))
    for result in report.results:
        writer.writerow(map(_cell, flatten(result, report.devices.get(result.device, {})).values()))
    return _BYTE_ORDER_MARK + text.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = _FORMULA_INSIDE.sub("'", printable(value))
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text
