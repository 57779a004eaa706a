"""What `doctor` records of each step."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # Something optional, which costs only its own backend.
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Step:
    device: str | None
    step: str
    status: Status
    found: str
    fix: str | None = None


class Steps:
    """One device's. An error that ends the examination belongs to the `current` step."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self.all: list[Step] = []
        self.current = "adb"

    def begin(self, step: str) -> None:
        self.current = step

    def add(self, found: str, status: Status = Status.OK, fix: str | None = None) -> None:
        self.all.append(Step(self._device, self.current, status, found, fix))

    def failed(self, step: str, error: Exception) -> None:
        """An error's message gives the cause, and then the next step: on its last line, or after one sentence."""
        message = str(error)
        found, *fix = (
            message.rsplit("\n", 1) if "\n" in message else re.split(r"(?<=\.) ", message, maxsplit=1)
        )
        self.all.append(Step(self._device, step, Status.FAILED, found, *fix))
