"""The finished rows of a sweep, kept until it ends, so that one that is interrupted resumes."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edgeagent.atomic import staged_file
from edgeagent.locks import try_lock
from edgehost.paths import cache_dir
from edgehost.results import Result

MAX_AGE_S = 24 * 3600
_LOCK_SLOTS = 3  # Hex digits. Lock files are never deleted, as that would race, so their number is bounded.


class Journal:
    """While the same sweep runs in another process, this one keeps its rows in memory only."""

    def __init__(self, sweep: object, *, fresh: bool) -> None:
        root, name = cache_dir() / "sweeps", _digest(sweep)
        root.mkdir(exist_ok=True)
        self._folder = root / name
        self._lock = try_lock(root / f"{name[:_LOCK_SLOTS]}.lock")
        self._rows: dict[str, dict[str, Result]] = {}
        self.was_resumed = False
        for folder in root.iterdir():
            with suppress(FileNotFoundError):
                if folder.is_dir() and time.time() - folder.stat().st_mtime > MAX_AGE_S:
                    shutil.rmtree(folder, ignore_errors=True)
        if fresh:
            self.forget()

    def get(self, device: str, key: object) -> Result | None:
        """A row of an earlier command is marked `remembered`."""
        if row := self._rows.get(device, {}).get(_digest(key)):
            return row
        if self._lock:
            # A row that is not whole is timed again.
            with suppress(OSError, ValueError, TypeError, KeyError):
                row = Result.from_json(json.loads(self._path(device, key).read_bytes()))
                row.remembered = self.was_resumed = True
        return row

    def put(self, device: str, key: object, result: Result) -> None:
        self._rows.setdefault(device, {})[_digest(key)] = result
        if self._lock:
            self._folder.mkdir(exist_ok=True)
            with staged_file(self._path(device, key)) as file:
                file.write(json.dumps(vars(result)).encode())

    def forget(self, keeping: Iterable[str] = ()) -> None:
        """Delete the rows of all devices but these."""
        if self._lock and self._folder.exists():
            kept = tuple(map(_digest, keeping))
            for path in self._folder.iterdir():
                if not path.name.startswith(kept):
                    path.unlink()
            with suppress(OSError):
                self._folder.rmdir()

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def _path(self, device: str, key: object) -> Path:
        return self._folder / f"{_digest(device)}-{_digest(key)}.json"


def _digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()[:24]
