"""What differs between kinds of device: how the agent is started, and where the runtimes come from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from edgeagent.errors import DeviceError, LinkError
from edgehost.device.link import SILENCE_S, Link
from edgehost.progress import Progress
from edgehost.provision.bundle import Bundle
from edgehost.transport.base import Stream

AGENT_MODULE = "edgeagent.service.agent"
PYTHON_OPTIONS = ("-P", "-X", "utf8")  # Import nothing from the working folder, and ignore the locale.


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    serial: str  # What `--device` takes.
    hardware_serial: str  # The same over any link.
    model: str
    soc: str
    abi: str
    api: int | None  # None: not Android.
    build: str  # Changes with each system update.
    is_emulator: bool
    # How Python was started: "trampoline" (through the linker), "direct" or "python" (no runner).
    launch: str
    python: str
    root: str  # The private folder.
    cores: int
    page_bytes: int


class NotStarted(DeviceError):
    """A program ran on the device, but gave no sign of being ours."""


class System(ABC):
    def __init__(self, name: str, progress: Progress) -> None:
        self.name = name
        self.progress = progress
        self._has_installed = False
        self.trampoline_failure: str | None = None  # Why the runner had to be started directly.

    @property
    @abstractmethod
    def bytes_sent(self) -> int:
        """Apart from the agent's link."""

    @abstractmethod
    def start(self) -> Link:
        """Start the agent, first installing what that takes."""

    @abstractmethod
    def describe(self, link: Link) -> DeviceInfo: ...

    @abstractmethod
    def source(self, part: str, link: Link) -> Bundle | str | None:
        """What to install for a part, or its folder on the device, or None if the device's Python has it."""

    @abstractmethod
    def erase(self) -> None:
        """Remove the private folder, unless an agent is using it. Needs no agent of its own."""

    def _in_use(self) -> DeviceError:
        return DeviceError(f"Another edge command is using {self.name}. Clean it once that has ended.")

    def _greet(self, stream: Stream) -> Link:
        """Closes the stream if no agent answers on it."""
        try:
            link = Link(self.name, stream.reader, stream.writer, stream.close, stream.last_words)
        except LinkError as error:
            if stream.exit_status is not None:
                raise NotStarted(str(error)) from None
            raise
        stream.set_timeout(SILENCE_S)
        return link

    def _agent_facts(self, link: Link, *running_from: Bundle) -> dict[str, Any]:
        """The fields of `DeviceInfo` that only the agent knows."""
        facts = link.ask("parts.start", ids=[bundle.id for bundle in running_from], new=self._has_installed)
        return {
            "python": link.hello["python"],
            **{key: facts[key] for key in ("root", "cores", "page_bytes")},
        }
