"""A runtime part, ready to be sent: its identity is known without reading its files."""

import hashlib
import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from edgeagent.atomic import staged_file
from edgehost.paths import cache_dir
from edgehost.progress import Progress

_CHUNK_BYTES = 1 << 20
_STAGING = ".staging"
_MODIFIED = 1_700_000_000  # The same for all files, so that packing twice gives the same bytes.


class File(NamedTuple):
    path: str
    data: bytes
    executable: bool = False


@dataclass(frozen=True)
class Bundle:
    """`id` is a sha256 of all that decides the files. With `cached`, the host keeps the packed form."""

    name: str
    id: str
    files: Callable[[], Iterable[File]]
    cached: bool = False

    @contextmanager
    def packed(self) -> Iterator[IO[bytes]]:
        """A tar file with a manifest, plain enough for the `tar` of Android 7."""
        import tempfile

        import filelock

        if not self.cached:
            with tempfile.TemporaryFile() as file:
                self._pack(file)
                file.seek(0)
                yield file
            return
        path = self._cache_path()
        path.parent.mkdir(exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with _staging_for(path) as staging, staged_file(path, staging) as staged:
                    self._pack(staged)
        with open(path, "rb") as cached:
            yield cached

    def forget(self) -> None:
        """Drop the packed form, which may be damaged."""
        self._cache_path().unlink(missing_ok=True)

    def _cache_path(self) -> Path:
        return cache_dir() / "parts" / f"{self.name}-{self.id[:32]}.tar"

    def _pack(self, target: IO[bytes]) -> None:
        import tarfile

        from edgeagent.store.parts import MANIFEST, manifest_bytes

        def add(file: File) -> None:
            member = tarfile.TarInfo(file.path)
            member.size, member.mtime = len(file.data), _MODIFIED
            member.mode = 0o700 if file.executable else 0o600
            archive.addfile(member, io.BytesIO(file.data))

        listed = {}
        with tarfile.open(fileobj=target, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
            for file in self.files():
                add(file)
                listed[file.path] = len(file.data), hashlib.sha256(file.data).hexdigest()
            add(File(MANIFEST, manifest_bytes(self.name, self.id, listed)))


@contextmanager
def _staging_for(path: Path) -> Iterator[Path]:
    """Only for the holder of the bundle's lock."""
    staging = path.with_suffix(_STAGING)
    staging.mkdir(exist_ok=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def sweep_packing() -> None:
    """Remove what a command left that was killed while it packed a bundle."""
    for staging in (cache_dir() / "parts").glob(f"*{_STAGING}"):
        import filelock

        with suppress(filelock.Timeout), filelock.FileLock(staging.with_suffix(".lock"), timeout=0):
            shutil.rmtree(staging, ignore_errors=True)


def size_of(packed: IO[bytes]) -> int:
    size = packed.seek(0, io.SEEK_END)
    packed.seek(0)
    return size


def chunks_of(packed: IO[bytes], progress: Progress, text: str) -> Iterator[bytes]:
    with progress.task(text, size_of(packed), in_bytes=True) as advance:
        while chunk := packed.read(_CHUNK_BYTES):
            yield chunk
            advance(len(chunk))
