"""The private folder that holds all of edge's files on a device, as one agent uses it.

parts/<hash>/           runtimes, installed by the host
models/<sha256>.tflite  with a .chunks index; a .partial file is a transfer that can be resumed
deployments/<name>/     the script `run`, and a record per version
cache/                  the delegate cache
memory/                 what was learnt of models on this device
staging/<agent>/        files in the making, removed with the agent or by the next one
incoming/               where a shell unpacks the first parts, before there is an agent
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from edgeagent.errors import DeviceError
from edgeagent.locks import try_lock

INCOMING = "incoming"
_LOCK_WAIT_S = 60


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.parts = root / "parts"
        self.models = root / "models"
        self.deployments = root / "deployments"
        self.cache = root / "cache"
        self.memory = root / "memory"
        self.staging = root / "staging" / os.urandom(8).hex()
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.parts, self.models, self.deployments, self.memory, self.staging.parent):
            folder.mkdir(exist_ok=True)
        with self.changing():
            for other in self.staging.parent.iterdir():
                if not _is_alive(other):
                    shutil.rmtree(other, ignore_errors=True)
            self.staging.mkdir()
            self._held.callback(shutil.rmtree, self.staging, ignore_errors=True)
            self._held.enter_context(try_lock(self.staging / "alive") or ExitStack())
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keeps other agents out during a short change to shared files."""
        lock = try_lock(self.root / "change.lock", _LOCK_WAIT_S)
        if lock is None:
            raise DeviceError(f"Another edge command has held {self.root} for {_LOCK_WAIT_S} s. End it.")
        with lock:
            yield

    def pin(self, sha256: str) -> None:
        """Keep a model from being removed while this agent lives."""
        (self.staging / f"{sha256}.pin").touch()

    def pinned(self) -> set[str]:
        return {pin.stem for pin in self.staging.parent.glob("*/*.pin")}

    def other_agents(self) -> int:
        return sum(other != self.staging and _is_alive(other) for other in self.staging.parent.iterdir())

    def sweep(self) -> None:
        """Drop broken-off transfers that this command had no use for.

        Nothing shows whether a host is still unpacking in `incoming`. One that is finds its parts installed.
        """
        with suppress(FileNotFoundError), self.changing():
            for unpacked in (self.root / INCOMING).glob("*"):
                if not self.other_agents():  # One may be moving these very files into place.
                    shutil.rmtree(unpacked, ignore_errors=True)
            pinned = self.pinned()
            for partial in self.models.glob("*.partial"):
                if partial.stem not in pinned:
                    partial.unlink()


def _is_alive(staging: Path) -> bool:
    try:
        lock = try_lock(staging / "alive")
    except (FileNotFoundError, NotADirectoryError):
        return False
    if lock:
        lock.close()
    return lock is None
