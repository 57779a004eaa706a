"""The lock file, which pins each runtime's archive by its address and its sha256."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from edgeagent.errors import DeviceError, InputError
from edgehost.payload.runner import PAYLOAD

ANDROID_LOCK = PAYLOAD / "runtimes.lock.json"


class FetchError(DeviceError):
    """An archive could not be had, or was not the pinned one."""


@dataclass(frozen=True)
class Artifact:
    part: str
    abis: list[str]
    file: str
    sha256: str
    url: str | None = None  # None: a wheel, which comes from the user's own package index.


@dataclass(frozen=True)
class Lock:
    python: str  # Such as "3.14".
    artifacts: list[Artifact]

    def find(self, part: str, abi: str) -> Artifact | None:
        return next((found for found in self.artifacts if found.part == part and abi in found.abis), None)


def load_lock(libc: str = "") -> Lock:
    """For phones with this value of ro.edge.libc, which only virtual ones set. EDGE_RUNTIME_LOCK names another."""
    if chosen := os.environ.get("EDGE_RUNTIME_LOCK"):
        return read_lock(Path(chosen))
    if libc == "glibc":
        from edgeemulator.errors import EmulatorError
        from edgeemulator.runtime import runtime_lock

        try:
            return read_lock(runtime_lock())
        except EmulatorError as error:
            raise DeviceError(str(error)) from None
    return read_lock(ANDROID_LOCK)


def read_lock(path: Path) -> Lock:
    try:
        data = json.loads(path.read_bytes())
        return Lock(data["python"], [Artifact(**artifact) for artifact in data["artifacts"]])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is no lock file of runtimes ({error}). Unset EDGE_RUNTIME_LOCK, or follow {ANDROID_LOCK}."
        ) from None
