"""Locks between processes. The system frees one when its holder dies, so none is ever stale."""

import sys
import time
from pathlib import Path
from typing import BinaryIO

_POLL_S = 0.02

if sys.platform == "win32":
    import msvcrt

    def _take(file: BinaryIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(file: BinaryIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def try_lock(path: Path, wait_s: float = 0) -> BinaryIO | None:
    """An open file that holds the lock until it is closed, or None if another holder keeps it too long."""
    deadline = time.monotonic() + wait_s
    file = open(path, "ab")  # noqa: SIM115
    file.seek(0)
    while True:
        try:
            _take(file)
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(_POLL_S)
        else:
            return file
