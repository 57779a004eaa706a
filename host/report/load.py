"""Reading saved results, which are user input, and merging them."""

import json
import reprlib
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from edgeagent.errors import InputError
from edgehost.forms import MAX_DEPTH, Misfit, check
from edgehost.options import PathLike
from edgehost.report.form import REPORT
from edgehost.results import SCHEMA, Report, Result

MAX_BYTES = 128 * 2**20
MAX_RESULTS = 100_000
MAX_CONTAINERS = 2_000_000  # An empty list takes 3 bytes in a file and 60 in memory.

_REMEDY = "Give a file that deploy, compare, diagnose or bench wrote with --output FILE.json or --json."


def load_report(path: PathLike) -> Report:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_REMEDY}") from None
    return parse_report(data, str(path))


def parse_report(data: bytes, name: str) -> Report:
    """Keys that a later release has added are ignored."""
    found = _parse_json(data, name)
    if not isinstance(found, dict) or "schema" not in found:
        raise InputError(f'{name} is not a result file: it is not an object with a "schema". {_REMEDY}')
    schema, rows = found["schema"], found.get("results")
    if type(schema) is not int or schema != SCHEMA:
        remedy = "Upgrade edge to read it." if type(schema) is int and schema > SCHEMA else _REMEDY
        raise InputError(f"{name} has schema {reprlib.repr(schema)}, and this edge reads {SCHEMA}. {remedy}")
    if isinstance(rows, list) and len(rows) > MAX_RESULTS:
        raise InputError(f"{name} holds {len(rows):,} results, and the limit is {MAX_RESULTS:,}. Split it.")
    try:
        check(found, REPORT)
    except Misfit as misfit:
        where = misfit.path.lstrip(".")[:200]
        raise InputError(
            f"{name} is damaged: {where} {misfit}. Mend it, or save the results again."
        ) from None

    known = {field.name: found[field.name] for field in fields(Report) if found.get(field.name) is not None}
    results = [
        Result.from_json({key: value for key, value in row.items() if value is not None})
        for row in rows or ()
    ]
    report = Report(**{"command": "report", "created": 0, **known, "results": results})
    if report.command == "status":
        raise InputError(f"{name} lists deployments, not results. {_REMEDY}")
    if rows is None and report.errors:
        raise InputError(f"{name} holds no results, for its command failed: {report.errors[0]['message']}")
    if not rows and not report.errors:
        raise InputError(f"{name} holds no results. {_REMEDY}")
    return report


def merge(reports: Sequence[Report]) -> Report:
    """All the rows of all. Where one name stands for several phones or builds, the later ones are numbered."""
    if len(reports) == 1:
        return reports[0]
    commands = {report.command for report in reports}
    merged = Report(
        command=commands.pop() if len(commands) == 1 else "report",
        created=max(report.created for report in reports),
    )
    seen: dict[str, dict[object, str]] = {}
    for report in reports:
        names = {}
        for name, facts in report.devices.items():
            namesakes = seen.setdefault(name, {})
            numbered = f"{name} #{len(namesakes) + 1}" if namesakes else name
            names[name] = namesakes.setdefault((facts.get("hardware_serial"), facts.get("build")), numbered)
        results = [replace(row, device=names.get(row.device, row.device)) for row in report.results]
        summaries = {old.summary: new.summary for old, new in zip(report.results, results, strict=True)}
        merged.extend(
            replace(
                report,
                results=results,
                devices={names[name]: facts for name, facts in report.devices.items()},
                failures=[summaries.get(failure, failure) for failure in report.failures],
            )
        )
    return merged


def _parse_json(data: bytes, name: str) -> Any:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES // 2**20} MiB, the limit for a result file. Split it.")
    if data.count(b"[") + data.count(b"{") > MAX_CONTAINERS:
        raise InputError(
            f"{name} has over {MAX_CONTAINERS:,} lists and objects, which is the limit. Split it."
        )
    if not data.strip():
        raise InputError(f"{name} is empty. {_REMEDY}")
    try:
        return json.loads(data, parse_constant=lambda _: None)
    except RecursionError:
        raise InputError(
            f"{name} is nested more than {MAX_DEPTH} levels deep, which is the limit. {_REMEDY}"
        ) from None
    except json.JSONDecodeError as error:
        text = error.doc.strip()
        is_cut = text[:1] == "{" and (text[-1] != "}" or error.pos >= len(error.doc.rstrip()))
        cause = "is cut short" if is_cut and error.msg != "Extra data" else "is not JSON"
        raise InputError(
            f"{name} {cause} ({error.msg}: line {error.lineno}, column {error.colno}). {_REMEDY}"
        ) from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8. {_REMEDY}"
        ) from None
    except ValueError:
        raise InputError(f"{name} holds a number with too many digits. {_REMEDY}") from None
