"""One folder for each token, whose files are checked before a driver sees them.

Drivers trust whatever has the name that they expect, and give wrong results or crash on a stale or damaged
file. Listing what they wrote, with checksums, guards them all without predicting any driver's file names.
"""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from edgeagent.atomic import staged_file
from edgeagent.locks import try_lock
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config

HIT, MISS, READ_ERROR, WRITE_ERROR = "hit", "miss", "read error", "write error"
MAX_CACHE_BYTES = 2 << 30
LOCK_WAIT_S = 10

_MANIFEST = "manifest.json"
_LOCKS = "locks"
_TOKEN_DIGITS = 32
_CHUNK_BYTES = 1 << 18


def cache_token(model: ModelFile, config: Config, runtime: str, build: str) -> str:
    """Names what a driver compiles. The thread count and the options that start with `cache.` do not."""
    options = {name: value for name, value in config.options.items() if not name.startswith("cache.")}
    identity = json.dumps(
        [model.sha256, config.backend, config.runtime, options, runtime, build], sort_keys=True
    )
    return hashlib.sha256(identity.encode()).hexdigest()[:_TOKEN_DIGITS]


@dataclass
class Entry:
    folder: Path | None  # For the driver. None when the cache cannot be written: compile without it.
    status: str  # Final once the block has ended.


class DelegateCache:
    def __init__(
        self, root: Path, max_bytes: int = MAX_CACHE_BYTES, lock_wait_s: float = LOCK_WAIT_S
    ) -> None:
        self.root = root
        self.max_bytes = max_bytes
        self.lock_wait_s = lock_wait_s

    @contextmanager
    def open(self, token: str) -> Iterator[Entry]:
        """Hold a token's folder while a driver compiles, then record what is in it.

        The manifest is absent meanwhile, so a driver that fails or dies leaves nothing that will be trusted.
        Trouble with the cache itself shows only in the entry's status.
        """
        folder = self.root / token
        lock = self._lock(token, self.lock_wait_s)
        if lock is None:
            yield Entry(None, WRITE_ERROR)
            return
        with lock:
            try:
                status, checksums = _take(folder)
            except OSError:
                status = WRITE_ERROR
            if status == WRITE_ERROR:
                yield Entry(None, status)
                return
            entry, verified = Entry(folder, status), _stamps(folder)
            try:
                yield entry
            except BaseException:
                _discard(folder)
                raise
            try:
                is_kept = self._record(folder, verified, checksums)
            except OSError:
                is_kept = False
            if not is_kept:
                entry.status = WRITE_ERROR
                _discard(folder)

    def _lock(self, token: str, wait_s: float) -> BinaryIO | None:
        # Deleting a lock file would race with taking it, so tokens share at most 256 that stay.
        try:
            (self.root / _LOCKS).mkdir(parents=True, exist_ok=True)
            return try_lock(self.root / _LOCKS / token[:2], wait_s)
        except OSError:
            return None

    def _record(self, folder: Path, verified: dict[str, tuple[int, int]], checksums: dict[str, str]) -> bool:
        stamps = _stamps(folder)
        if _total_bytes(stamps) > self.max_bytes:
            return False
        manifest = {
            name: checksums[name] if verified.get(name) == stamp else _checksum(folder / name)
            for name, stamp in stamps.items()
        }
        if stamps != verified:
            self._evict(folder, self.max_bytes - _total_bytes(stamps))
        if not manifest:
            _discard(folder)
            return True
        with staged_file(folder / _MANIFEST) as file:
            file.write(json.dumps(manifest).encode())
        return True

    def _evict(self, kept: Path, room_bytes: int) -> None:
        """Delete the least recently used of the other folders, until they fit. One that is in use stays."""
        others = []
        for folder in self.root.iterdir():
            if folder.name not in (_LOCKS, kept.name):
                try:
                    others.append((folder.stat().st_mtime_ns, _total_bytes(_stamps(folder)), folder))
                except FileNotFoundError:  # Another process is deleting it.
                    continue
        for _, size, folder in sorted(others, reverse=True):
            room_bytes -= size
            if room_bytes >= 0:
                continue
            if folder.name[:2] == kept.name[:2]:
                _discard(folder)
            elif lock := self._lock(folder.name, 0):
                with lock:
                    _discard(folder)


def _take(folder: Path) -> tuple[str, dict[str, str]]:
    """Leave the folder with only files that are sound, and no manifest. Gives their checksums."""
    try:
        listed = json.loads((folder / _MANIFEST).read_bytes())
        (folder / _MANIFEST).unlink()
        if listed == {name: _checksum(folder / name) for name in _stamps(folder)}:
            return HIT, listed
        status = READ_ERROR
    except FileNotFoundError:
        status = MISS
    except (OSError, ValueError):
        status = READ_ERROR
    _discard(folder)
    folder.mkdir()  # Fails if anything was left.
    return status, {}


def _discard(folder: Path) -> None:
    """Files are unlinked, never cut short, since another process may have them mapped."""
    shutil.rmtree(folder, ignore_errors=True)  # What stays, on Windows, is not listed and so never trusted.


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each file, at any depth."""
    stamps = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            status = path.lstat()
            stamps[path.relative_to(folder).as_posix()] = status.st_size, status.st_mtime_ns
    return stamps


def _total_bytes(stamps: dict[str, tuple[int, int]]) -> int:
    return sum(size for size, _ in stamps.values())


def _checksum(path: Path) -> str:
    """Size and CRC-32. It guards against accidents, and must cost less than the compile that it saves."""
    crc = size = 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            crc, size = zlib.crc32(chunk, crc), size + len(chunk)
    return f"{size}:{crc:08x}"
