"""`edge report`."""

import os
from typing import Annotated

import typer

from edgeagent.errors import InputError
from edgehost.cli.arguments import AsJson, Outputs


def report_command(
    results: Annotated[
        list[str], typer.Argument(metavar="RESULT.json...", help="Saved results. Several are merged.")
    ],
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Past results: a file, or a folder of .json files. May be repeated."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="A smaller slowdown never fails. Default: 5.")
    ] = None,
    drift: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            help="The standard deviation of a row's median from run to run. Default: measured, else 1.5.",
        ),
    ] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Accept baseline rows that have no new result.")
    ] = False,
    as_json: AsJson = False,
    output: Outputs = None,
) -> None:
    """Render saved results, or compare them with a baseline.

    With --baseline, it exits 1 on a worse verdict, lost delegation or a slowdown, and 3 on a missing row.

    Example: edge report new.json --baseline old.json --output report.html
    """
    from edgehost.cli.output import finish
    from edgehost.report.load import load_report, merge

    given = {"threshold_percent": threshold, "drift_percent": drift, "allow_missing": allow_missing or None}
    limits = {name: value for name, value in given.items() if value is not None}
    if limits and not baseline:
        raise InputError(
            "--threshold, --drift and --allow-missing belong to a comparison. Give --baseline too."
        )
    new = _distinct(results)
    past = _distinct([file for path in baseline or () for file in _files(path, new)])
    for path in output or ():
        if os.path.realpath(path) in new | past:
            raise InputError(
                f"--output {path} would overwrite a file that is being read. Choose another name."
            )

    report = merge([load_report(path) for path in new.values()])
    if baseline:
        report = report.against(*past.values(), **limits)
    finish(report, as_json, output, exit_status=None if baseline else 0)


def _distinct(paths: list[str]) -> dict[str, str]:
    """The paths as given, by the files that they lead to."""
    return {os.path.realpath(path): path for path in paths}


def _files(path: str, new: dict[str, str]) -> list[str]:
    """A folder of past results may already hold the new one, which must not vouch for itself."""
    if not os.path.isdir(path):
        return [path]
    names = sorted(name for name in os.listdir(path) if name.lower().endswith(".json") and name[0] != ".")
    files = [file for name in names if os.path.realpath(file := os.path.join(path, name)) not in new]
    if not files:
        raise InputError(f"The baseline folder {path} holds no past .json file. Save a result there first.")
    return files
