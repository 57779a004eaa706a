"""A connected device: the services that every job builds on."""

import getpass
import hashlib
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, Self

from edgeagent.errors import DeviceError, LinkError
from edgeagent.model.file import ModelFile
from edgeagent.plan import Plan
from edgehost.device.kernel import RemoteKernel
from edgehost.device.transfer import send_model
from edgehost.device.worker import Worker
from edgehost.forms import Misfit, check
from edgehost.progress import Progress
from edgehost.provision import Connection
from edgehost.results import Report
from edgehost.transport import Transport

TURN_WAIT_S = 900.0


class Device:
    """Use one from one thread at a time."""

    def __init__(self, transport: Transport, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.connection = Connection(transport, self.progress)
        self.name = transport.name
        self.info = self.connection.info
        self.link = self.connection.link
        self._opened = self.link.ask("device.open", build=self.info.build)
        self.boot_id: str = self._opened["boot_id"]
        self._uploaded: dict[str, str] = {}
        self.bytes_reported = 0
        self._has_turn = False

    def upload(self, model: ModelFile | str) -> str:
        """The path on the device of a model, or of the stored one with this hash. Only what it lacks is sent."""
        if isinstance(model, str):
            return self.link.ask("model.claim", sha256=model)["path"]
        if model.sha256 not in self._uploaded:
            self._uploaded[model.sha256] = send_model(self.link, model, self.progress)
        return self._uploaded[model.sha256]

    def download(self, sha256: str) -> ModelFile:
        return ModelFile(self.link.call("model.fetch", sha256=sha256)[1])

    def worker(self, timeout_s: float | None = None) -> Worker:
        return Worker(self, timeout_s)

    def prepare(
        self, model: ModelFile, plan: Plan, timeout_s: float | None = None, *, cache: bool = False
    ) -> RemoteKernel:
        """A kernel in a worker of its own, which ends when the kernel is closed."""
        worker = self.worker(timeout_s)
        try:
            return worker.prepare(model, plan, cache=cache)
        except BaseException:
            worker.close()
            raise

    def environment(self, folders: dict[str, str], cache: bool) -> dict[str, Any]:
        return {
            "folders": folders,
            "cache": self._opened["cache"] if cache else None,
            "build": self.info.build,
        }

    def remember(
        self, key: object, value: object, *, durable: bool = False, until_exit: bool = False
    ) -> None:
        """Keep a JSON value on the device until its next system update. None forgets it."""
        self.link.ask(
            "device.remember", key=_digest(key), value=value, durable=durable, until_exit=until_exit
        )

    def recall(self, key: object, form: object = Any) -> Any:
        """None if nothing is kept, or nothing of this form: see `edgehost.forms`."""
        value = self.link.ask("device.recall", key=_digest(key))["value"]
        try:
            check(value, form)
        except Misfit:
            return None
        return value

    @contextmanager
    def turn(self, wait_s: float = TURN_WAIT_S) -> Iterator[None]:
        """Keeps other users from timing on the device meanwhile. May be nested."""
        if self._has_turn:
            yield
            return
        self._take_turn(wait_s)
        self._has_turn = True
        try:
            yield
        finally:
            self._has_turn = False
            with suppress(LinkError):
                self.link.ask("device.end_turn")

    def finish_report(self, report: Report) -> Report:
        """Add this device's facts, and the bytes sent to it since its last report."""
        report.devices[self.name] = asdict(self.info)
        report.bytes_sent += self.connection.bytes_sent - self.bytes_reported
        self.bytes_reported = self.connection.bytes_sent
        return report

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_turn(self, wait_s: float) -> None:
        holder = f"{_user()}@{socket.gethostname()} (process {os.getpid()})"
        reply = self.link.ask("device.take_turn", holder=holder, wait_s=0)
        if reply["taken"]:
            return
        self.progress.note(f"Waiting for {reply['holder']}, who is timing on {self.name}.")
        deadline = time.monotonic() + wait_s
        while not reply["taken"]:
            if time.monotonic() > deadline:
                raise DeviceError(
                    f"{reply['holder']} has kept {self.name} busy for over {wait_s:g} s. "
                    "Try later, or use another device."
                )
            reply = self.link.ask("device.take_turn", holder=holder, wait_s=min(1, wait_s))


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container may run under an id that has no name.
        return "someone"


def _digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
