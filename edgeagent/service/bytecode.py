"""On a full disk, older Pythons keep a cut-off .pyc, and every later import of it fails (CPython's gh-126606)."""

import os
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any


def discard_partial_bytecode() -> None:
    write = SourceFileLoader.set_data

    def write_whole(loader: SourceFileLoader, path: str, data: Any, **options: Any) -> None:
        write(loader, path, data, **options)
        with suppress(OSError):
            if os.path.getsize(path) != len(data):
                os.unlink(path)

    SourceFileLoader.set_data = write_whole  # type: ignore[method-assign,assignment]
