"""Loading native libraries and declaring their functions."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeagent.delegates.base import Environment
from edgeagent.errors import Unsupported

Prototypes = Mapping[str, tuple[Any, ...]]  # By name: the result's type, then the arguments'.


class Library:
    """A library's declared functions, as attributes that lack their common prefix.

    Each is looked up on first use, so a build that lacks one fails only at what needs it.
    """

    def __init__(self, path: Path | str, what: str, prefix: str, prototypes: Prototypes) -> None:
        self._what, self._prefix, self._prototypes = what, prefix, prototypes
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise Unsupported(f"Cannot load {what}: {error}.") from None

    def __getattr__(self, name: str) -> Any:
        if name not in self._prototypes:
            raise AttributeError(name)
        try:
            function = self._library[self._prefix + name]
        except AttributeError:
            raise Unsupported(f"There is no function {self._prefix}{name} in {self._what}.") from None
        function.restype, *function.argtypes = self._prototypes[name]
        setattr(self, name, function)
        return function


def part_file(environment: Environment, part: str, name: str) -> Path:
    if part not in environment.folders:
        raise Unsupported(f"{name} is not installed on this device. `edge doctor` says why.")
    return environment.folders[part] / name
