"""The sha256 of large files, remembered for as long as the file system vouches that they are unchanged."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from edgeagent.atomic import staged_file

_MIN_REMEMBERED_BYTES = 1 << 20
_SETTLED_S = 3  # A younger file could change again within one tick of the file system's clock.


def file_sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_sha256(path: Path, notes: Path) -> str:
    status = path.stat()
    if status.st_size < _MIN_REMEMBERED_BYTES:
        return file_sha256(path)
    note = notes / f"{status.st_dev}-{status.st_ino}"
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} ".encode()
    with suppress(OSError):
        if (text := note.read_bytes()).startswith(stamp) and len(text) == len(stamp) + 64:
            return text.removeprefix(stamp).decode()
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_S
    sha256 = file_sha256(path)
    if is_settled and status.st_ino:
        with suppress(OSError):  # Without a note, the file is only hashed again.
            notes.mkdir(exist_ok=True)
            with staged_file(note) as file:
                file.write(stamp + sha256.encode())
    return sha256


def combined_sha256(*facts: object) -> str:
    """One name for several digests, and whatever else decides some content."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
