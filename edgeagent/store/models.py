"""Models by content. A new one is assembled from the chunks that the device already has and those sent."""

import hashlib
import os
import shutil
import struct
from collections import deque
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from edgeagent.atomic import staged_file
from edgeagent.errors import DeviceError
from edgeagent.store.folder import Folder
from edgeagent.values import Bytes

CHUNK = struct.Struct("<16sI")  # An index lists a model's chunks in order, each by digest and size.
MAX_SPARE_BYTES = 4 << 30  # Models that no deployment needs are kept up to this size, newest first.
RESERVE_BYTES = 32 << 20  # Free space that is never taken.

Source = tuple[Path, int]  # A file and an offset in it.


class Models:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def path(self, sha256: str) -> Path:
        return self._folder.models / f"{sha256}.tflite"

    def claim(self, sha256: str) -> bool:
        """Whether the model is here. If it is, or once it is, it stays while this agent lives."""
        with self._folder.changing():
            self._folder.pin(sha256)
            if not self.path(sha256).exists():
                return False
            os.utime(self.path(sha256))
            return True

    def make_room(self, size: int, deployed: Collection[str]) -> None:
        """Remove spare models, oldest first, until there is space for `size` more bytes."""
        keep = self._folder.pinned().union(deployed)
        spare = {path: path.stat() for path in self._folder.models.glob("*.tflite") if path.stem not in keep}
        spare_bytes = sum(stat.st_size for stat in spare.values())
        for path in sorted(spare, key=lambda path: spare[path].st_mtime):
            if spare_bytes <= MAX_SPARE_BYTES and self._free_bytes() >= size:
                break
            self.remove(path.stem)
            spare_bytes -= spare[path].st_size
        if self._free_bytes() < size:
            raise DeviceError(
                f"The device has {max(self._free_bytes(), 0) / 1e6:,.1f} MB to spare, and the model needs "
                f"{size / 1e6:,.1f} MB. Free some space, or remove deployments with `edge remove`."
            )

    def remove(self, sha256: str) -> None:
        self.path(sha256).with_suffix(".chunks").unlink(missing_ok=True)
        self.path(sha256).unlink(missing_ok=True)

    def known_chunks(self, wanted: Collection[bytes]) -> dict[bytes, Source]:
        """Where the wanted chunks lie in the models that are here."""
        found = {}
        for index in self._folder.models.glob("*.chunks"):
            model, offset = index.with_suffix(".tflite"), 0
            table = index.read_bytes()
            if model.exists() and len(table) % CHUNK.size == 0:
                for digest, size in CHUNK.iter_unpack(table):
                    if digest in wanted:
                        found[digest] = model, offset
                    offset += size
        return found

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._folder.root).free - RESERVE_BYTES


class Assembly:
    """One model, written in order to a file that a later command can resume, checked, then renamed."""

    def __init__(self, folder: Folder, sha256: str, index: bytes, reuse: bool) -> None:
        self._folder, self._sha256, self._index = folder, sha256, index
        self._path = Models(folder).path(sha256)
        self._partial = self._path.with_suffix(".partial")
        self._files = ExitStack()
        self._hash = hashlib.sha256()
        self._file = self._files.enter_context(open(self._partial, "a+b"))  # noqa: SIM115
        chunks = list(CHUNK.iter_unpack(index))
        done = self._resume([size for _, size in chunks] if reuse else [])
        known = Models(folder).known_chunks({digest for digest, _ in chunks}) if reuse else {}
        self._sources: dict[Path, BinaryIO] = {
            path: self._files.enter_context(open(path, "rb"))  # noqa: SIM115
            for path in {path for path, _ in known.values()}
        }
        self._todo = deque((size, known.get(digest)) for digest, size in chunks[done:])
        self.missing = [number for number, (_, source) in enumerate(self._todo, done) if source is None]

    def _resume(self, sizes: list[int]) -> int:
        """Keep the whole chunks that an earlier transfer left, and return their count."""
        self._file.seek(0)
        count = end = 0
        for size in sizes:
            if len(data := self._file.read(size)) < size:
                break
            self._hash.update(data)
            count, end = count + 1, end + size
        self._file.truncate(end)
        return count

    def add(self, data: memoryview) -> None:
        """Take the next missing chunks, whole."""
        while data:
            self._copy_known()
            size, _ = self._todo.popleft()
            self._write(data[:size])
            data = data[size:]

    def finish(self) -> bool:
        """Whether the bytes were the model's. If not, nothing is kept."""
        with self._files:
            self._copy_known()
            self._file.flush()
            os.fsync(self._file.fileno())
        if self._hash.hexdigest() != self._sha256:
            self._partial.unlink()
            return False
        with staged_file(self._path.with_suffix(".chunks"), self._folder.staging) as file:
            file.write(self._index)
        os.replace(self._partial, self._path)
        return True

    def close(self) -> None:
        self._files.close()

    def _copy_known(self) -> None:
        while self._todo and (source := self._todo[0][1]):
            file = self._sources[source[0]]
            file.seek(source[1])
            self._write(file.read(self._todo.popleft()[0]))

    def _write(self, data: Bytes) -> None:
        self._hash.update(data)
        self._file.write(data)
