"""A sweep with all the files that it names, so that a host which lacks them can run it."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgehost.bench.entries import Entry, by_shape
from edgehost.job import Job
from edgehost.options import PATH_OPTIONS, split_list


@dataclass(frozen=True)
class Parcel:
    entries: Sequence[Entry]
    # By each path as the entries give it: its last part, and its files' bytes by their path below it.
    contents: dict[str, tuple[str, dict[str, bytes]]]

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Parcel:
        """Raises InputError for a bad model or input here, and not once for each host."""
        contents = {}

        def pack(given: str) -> str:
            if os.path.exists(given) and given not in contents:
                path = Path(os.path.abspath(given))
                files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
                contents[given] = (
                    path.name,
                    {file.relative_to(path).as_posix(): file.read_bytes() for file in files},
                )
            return given

        for entry in entries:
            for options in by_shape(entry.options):
                _ = Job.load(entry.model, options).samples
        return cls([_with_paths(entry, pack) for entry in entries], contents)

    @contextmanager
    def unpacked(self) -> Iterator[tuple[list[Entry], Callable[[str], str]]]:
        """The entries with paths on this host, and a function that puts the sender's paths back into a text."""
        with tempfile.TemporaryDirectory(prefix="edge-sweep-", ignore_cleanup_errors=True) as folder:
            here = {}
            for number, (given, (name, files)) in enumerate(self.contents.items()):
                here[given] = str(Path(folder, str(number), name))
                for below, data in files.items():
                    path = Path(here[given], below)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(data)

            def as_sent(text: str) -> str:
                for given, path in here.items():
                    text = text.replace(path, given)
                return text

            yield (
                [_with_paths(entry, lambda given: here.get(given, given)) for entry in self.entries],
                as_sent,
            )


def _with_paths(entry: Entry, change: Callable[[str], str]) -> Entry:
    """The entry with `change` applied to each path that it may hold."""
    changed: dict[str, Any] = {}
    for name in PATH_OPTIONS:
        given = getattr(entry.options, name)
        if name == "preprocess" and isinstance(given, str):
            path, colon, function = given.rpartition(":")
            changed[name] = change(path) + colon + function
        elif isinstance(given, str | os.PathLike) and given not in ("litert", "classic"):
            changed[name] = change(os.fspath(given))
    changed["backend"] = [
        "external:" + change(backend.removeprefix("external:"))
        if backend.startswith("external:")
        else backend
        for backend in split_list(entry.options.backend)
    ]
    return Entry(change(os.fspath(entry.model)), replace(entry.options, **changed))
