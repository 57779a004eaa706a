"""The same work on several devices at once. One that fails costs only its own results."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from edgeagent.errors import EdgeError
from edgehost.device import Device
from edgehost.progress import Progress
from edgehost.results import Report
from edgehost.transport import Transport, find_transports

T = TypeVar("T")


def on_each(
    selectors: Sequence[str] | None, progress: Progress, work: Callable[[Device], T]
) -> dict[str, T | EdgeError]:
    """Each device's outcome, by name, in the order of the selectors."""

    def attempt(transport: Transport) -> T | EdgeError:
        try:
            with Device(transport, progress) as device:
                return work(device)
        except EdgeError as error:
            return error

    transports = find_transports(selectors or ())
    if len(transports) == 1:
        return {transports[0].name: attempt(transports[0])}
    futures = {transport.name: in_background(attempt, transport) for transport in transports}
    return {name: future.result() for name, future in futures.items()}


def report_on_each(
    command: str, selectors: Sequence[str] | None, progress: Progress, work: Callable[[Device], Report]
) -> Report:
    merged = Report(command=command)
    for name, outcome in on_each(selectors, progress, work).items():
        if isinstance(outcome, EdgeError):
            merged.errors.append(
                {"device": name, "message": str(outcome), "exit_status": outcome.exit_status}
            )
        else:
            merged.extend(outcome)
    return merged


def in_background(function: Callable[..., T], *arguments: object) -> Future[T]:
    """On a daemon thread, unlike an executor's, so that Ctrl-C need not wait for it."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
