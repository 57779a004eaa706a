"""Writes that are whole or absent, whenever the process or the device dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def staged_file(path: Path, staging: Path | None = None, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error.

    It is written in `staging`, by default beside `path`. A `durable` file also survives a power cut.
    """
    staged = (staging or path.parent) / f".{os.urandom(8).hex()}.part"
    try:
        with open(staged, "x+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(staged, path)
    finally:
        staged.unlink(missing_ok=True)
