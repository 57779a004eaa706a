"""What all transports have in common."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from edgeagent.errors import LinkError
from edgehost.device.link import SILENCE_S

# For programs that, unlike a running agent, give no sign of life while they work.
COMMAND_TIMEOUT_S = 30.0
MAX_OUTPUT_BYTES = 8 << 20
_STDERR_TAIL_BYTES = 2000


class Stream(ABC):
    """A running program's standard streams.

    A read or write raises TimeoutError once nothing has moved, in either direction, for `timeout_s`.
    """

    def __init__(self) -> None:
        self.reader = io.BufferedReader(_Reader(self), 1 << 16)
        self.writer = _Writer(self)
        self.timeout_s = COMMAND_TIMEOUT_S
        self.exit_status: int | None = None  # Known after `finish`, unless the link was lost.
        self._stderr = b""

    @property
    def stderr(self) -> str:
        """The end of what the program wrote there."""
        return self._stderr.decode(errors="replace").strip()

    def set_timeout(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s

    @abstractmethod
    def read_into(self, buffer: memoryview) -> int:
        """Some of the program's output. Zero bytes mean its end."""

    @abstractmethod
    def write_all(self, data: memoryview) -> None: ...

    @abstractmethod
    def end_input(self) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Collect the exit status and standard error of a program whose output has ended."""

    @abstractmethod
    def close(self) -> None:
        """End the program, and wake threads that are blocked on the streams."""

    def last_words(self) -> str:
        self.finish()
        if self.exit_status is None:
            return self.stderr
        return f"exit status {self.exit_status}" + (f", after: {self.stderr}" if self.stderr else "")

    def _keep_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_TAIL_BYTES:]


class _Reader(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.read_into(memoryview(buffer))


class _Writer(io.BufferedIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def write(self, data: Any) -> int:
        self._stream.write_all(memoryview(data))
        return len(data)


@dataclass(frozen=True)
class Outcome:
    exit_status: int
    stdout: str
    stderr: str


class Transport:
    def __init__(self, name: str) -> None:
        self.name = name  # What `--device` takes.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class ShellTransport(Transport, ABC):
    """Reaches a POSIX shell on another machine."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.bytes_sent = 0  # Commands, and the input of `run`. An agent's link counts its own.

    @abstractmethod
    def open(self, command: str) -> Stream: ...

    def check_reached(self, stream: Stream) -> None:
        """Raise if a finished stream's end was the link's doing, not the program's."""
        if stream.exit_status is None:
            raise self.lost()

    def run(
        self, command: str, chunks: Iterable[bytes] = (), timeout_s: float = COMMAND_TIMEOUT_S
    ) -> Outcome:
        """Run a command that prints little, with `chunks` as its input."""
        with closing(self.open(command)) as stream:
            try:
                stream.set_timeout(SILENCE_S)
                self._feed(stream, chunks)
                stream.set_timeout(timeout_s)
                stdout = stream.reader.read(MAX_OUTPUT_BYTES)
            except (TimeoutError, ConnectionError) as error:
                raise self.lost(silent=isinstance(error, TimeoutError)) from None
            stream.finish()
        self.check_reached(stream)
        return Outcome(stream.exit_status or 0, stdout.decode(errors="replace"), stream.stderr)

    def lost(self, *, silent: bool = False) -> LinkError:
        cause = "it went silent" if silent else "the stream ended"
        advice = "Check the cable or network, and run the command again."
        return LinkError(f"The link to {self.name} was lost: {cause}. {advice}", silent=silent)

    def _feed(self, stream: Stream, chunks: Iterable[bytes]) -> None:
        with suppress(ConnectionError):  # The command may have failed early. Its status will tell.
            for chunk in chunks:
                stream.writer.write(chunk)
                self.bytes_sent += len(chunk)
            stream.end_input()
