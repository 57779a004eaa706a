"""Saving a report in the format that a file's suffix names."""

import os
import tempfile
from importlib import import_module
from pathlib import Path

from edgeagent.atomic import staged_file
from edgeagent.errors import InputError
from edgehost.options import PathLike
from edgehost.results import Report

# Suffix: the module in this package, and its function. Only the one that is needed gets imported.
_VIEWS = {
    ".csv": ("spreadsheet", "render_csv"),
    ".md": ("markdown", "render_markdown"),
    ".html": ("page", "render_html"),
    ".xml": ("junit", "render_junit"),
}
SUFFIXES = (".json", *_VIEWS)


def render(report: Report, suffix: str) -> str:
    if suffix == ".json":
        return report.to_json() + "\n"
    module, function = _VIEWS[suffix]
    return getattr(import_module(f"{__package__}.{module}"), function)(report)


def check_destination(path: PathLike) -> Path:
    """The file that saving to `path` would replace. Raises InputError if saving is bound to fail."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(
            f"The report's file {path} names no format. End it in .json, .csv, .md, .html or .xml (JUnit)."
        )
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(
                f"Cannot write the report {path}: it is not a writable file. Choose another name."
            )
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise _unwritable(path, error) from None
    return target


def save_report(report: Report, path: PathLike) -> None:
    """An earlier file of that name stays until the new one is whole."""
    target = check_destination(path)
    content = render(report, Path(path).suffix.lower()).encode()
    try:
        with staged_file(target) as file:
            file.write(content)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(
        f"Cannot write the report {path}: {error.strerror}. Choose a folder that exists, that you may write to "
        "and that has room."
    )
