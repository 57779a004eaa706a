"""The same work on several devices at once. One that fails costs only its own results."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from edgeagent.errors import DeviceError, EdgeError, LinkError
from edgehost.device.connected import Device
from edgehost.progress import Progress
from edgehost.results import Report
from edgehost.transport import Transport, find_transports

RECONNECT_S = 2.0  # How long a lost phone gets to come back, as it does when Wi-Fi blinks.
MAX_RESUMES = 5


def on_each[T](
    transports: Sequence[Transport], progress: Progress, work: Callable[[Device], T], *, resume: bool = False
) -> dict[str, T | EdgeError]:
    """Each device's outcome, by name. With `resume`, work that a lost link broke off is started again."""
    resumes = MAX_RESUMES if resume else 0
    return on_transports(transports, lambda transport: _work_on(transport, progress, work, resumes))


def on_transports[T](
    transports: Sequence[Transport], work: Callable[[Transport], T]
) -> dict[str, T | EdgeError]:
    """As `on_each`, for work that connects by itself, or not at all."""

    def attempt(transport: Transport) -> T | EdgeError:
        try:
            return work(transport)
        except EdgeError as error:
            return error

    if len(transports) == 1:
        return {transports[0].name: attempt(transports[0])}
    futures = {transport.name: in_background(attempt, transport) for transport in transports}
    return {name: future.result() for name, future in futures.items()}


def merge_reports(command: str, outcomes: Mapping[str, Report | EdgeError]) -> Report:
    merged = Report(command=command)
    for name, outcome in outcomes.items():
        if isinstance(outcome, EdgeError):
            merged.errors.append(
                {"device": name, "message": str(outcome), "exit_status": outcome.exit_status}
            )
        else:
            merged.extend(outcome)
    return merged


def report_on_each(
    command: str,
    selectors: Sequence[str] | None,
    progress: Progress,
    work: Callable[[Device], Report],
    *,
    resume: bool = False,
) -> Report:
    return merge_reports(command, on_each(find_transports(selectors or ()), progress, work, resume=resume))


def _work_on[T](transport: Transport, progress: Progress, work: Callable[[Device], T], resumes: int) -> T:
    device = Device(transport, progress)
    while True:
        try:
            with device:
                return work(device)
        except LinkError as error:
            again = _reconnect(transport, progress) if resumes and not error.details.get("silent") else None
            if again is None:
                raise
            progress.note(f"The link to {transport.name} was lost, and is back. Going on.")
            again.bytes_reported = device.bytes_reported - device.connection.bytes_sent
            device, resumes = again, resumes - 1


def _reconnect(transport: Transport, progress: Progress) -> Device | None:
    deadline = time.monotonic() + RECONNECT_S
    while time.monotonic() < deadline:
        time.sleep(0.1)
        with suppress(DeviceError):
            return Device(transport, progress)
    return None


def in_background[T](function: Callable[..., T], *arguments: object) -> Future[T]:
    """On a daemon thread, unlike an executor's, so that Ctrl-C need not wait for it."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
