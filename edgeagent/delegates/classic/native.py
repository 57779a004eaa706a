"""What the classic runtime's own delegates have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import c_char
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

# Options come back by value and grow with releases. A struct that is too small would be overrun.
ROOM_TO_GROW = ("later_fields", c_char * 456)


@dataclass(frozen=True)
class NativeDelegate:
    """A TfLiteDelegate. It must outlive the interpreters that it is applied to."""

    address: int
    delete: Callable[[int], None]
    options: Any = None  # Holds the strings that the delegate may still point to.


class CacheFolder(NamedTuple):
    path: Path
    token: str


class Accelerator(ABC):
    """A source of native delegates that is asked for by name, and so must take some nodes."""

    label: str  # To start a sentence with.
    # What its cache files depend on, beyond the runtime. None: it has none.
    cache_identity: str | None = None

    @abstractmethod
    def create(self, cache: CacheFolder | None = None, *, all_partitions: bool = False) -> NativeDelegate:
        """`all_partitions` lifts the limit on partitions that an app would get by default."""

    @abstractmethod
    def api_and_driver(self, log: str) -> tuple[str, str]:
        """What ran the nodes, given what the runtime printed while the delegate was applied."""
