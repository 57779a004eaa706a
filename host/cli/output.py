"""What commands print. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from edgeagent.errors import InputError
from edgehost.progress import Progress
from edgehost.report.text import printable, render_text
from edgehost.results import Report, strict_json


class PlainProgress(Progress):
    """For logs: notes only, a line each."""

    def note(self, text: str) -> None:
        typer.echo(printable(text), err=True)


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Live bars on a terminal, plain lines elsewhere."""
    if not sys.stderr.isatty():
        yield PlainProgress()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    live = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    class LiveProgress(Progress):
        def note(self, text: str) -> None:
            live.console.print(printable(text), markup=False, highlight=False)

        @contextmanager
        def task(
            self, text: str, total: int | None = None, *, in_bytes: bool = False
        ) -> Iterator[Callable[[int], None]]:
            size = f" ({total / 1e6:,.1f} MB)" if in_bytes and total else ""
            task = live.add_task(printable(text) + size, total=total)
            try:
                yield lambda amount: live.advance(task, amount)
            finally:
                live.remove_task(task)

    with live:
        yield LiveProgress()


def print_json(data: dict[str, Any]) -> None:
    typer.echo(strict_json(data))


def print_text(text: str) -> None:
    typer.echo(printable(text))


def print_error(message: str, exit_status: int, *, as_json: bool) -> None:
    typer.echo(f"edge: {printable(message)}", err=True)
    if as_json:
        print_json({"errors": [{"device": None, "message": message, "exit_status": exit_status}]})


def finish(
    report: Report, as_json: bool, outputs: Sequence[str] | None = None, exit_status: int | None = None
) -> NoReturn:
    """Save and print the report, and exit with its status. A file that cannot be saved costs only itself."""
    exit_status = report.exit_status if exit_status is None else exit_status
    for path in outputs or ():
        try:
            report.save(path)
        except InputError as unsaved:
            report.errors.append(
                {"device": None, "message": str(unsaved), "exit_status": unsaved.exit_status}
            )
            exit_status = max(exit_status, unsaved.exit_status)
    if as_json:
        typer.echo(report.to_json())
    elif text := render_text(report, colour=sys.stdout.isatty()):
        typer.echo(text)
    leave(report, exit_status)


def leave(report: Report, exit_status: int) -> NoReturn:
    """For a report that has been printed, all but its errors."""
    for error in report.errors:
        print_error(error["message"], error["exit_status"], as_json=False)
    raise typer.Exit(exit_status)
