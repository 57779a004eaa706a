"""Requests to an agent, over whatever byte stream a transport opened."""

import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from edgeagent.errors import LinkError
from edgeagent.protocol import GREETING, Channel, Frame, Header, raise_if_error
from edgeagent.values import Bytes
from edgehost.device.replies import HELLO, UNANSWERED, check_reply

SILENCE_S = 8.0  # Transports time out reads and writes after this long. The agent beats every second.
_MAX_PREAMBLE_BYTES = 1 << 16  # A linker's banner or a login script may print before the agent does.


class Link:
    """Waits for the agent's greeting, and raises LinkError without one.

    `close_stream` must also wake threads that are blocked on the stream. `last_words` gives what the
    transport knows of why the stream ended, such as the exit status and standard error.
    """

    def __init__(
        self,
        name: str,
        reader: IO[bytes] | io.BufferedIOBase,
        writer: IO[bytes] | io.BufferedIOBase,
        close_stream: Callable[[], None],
        last_words: Callable[[], str] = str,
    ) -> None:
        self.name = name
        self.is_broken = False
        self._loss: LinkError | None = (
            None  # Later requests repeat it, since the first to fail may be a clean-up.
        )
        self._channel = Channel(reader, writer)
        self._close_stream = close_stream
        self._last_words = last_words
        self._awaited = deque([HELLO])  # The requests whose replies are due, in order.
        self.preamble = b""
        with self._guard():
            while not self.preamble.endswith(GREETING):
                line = reader.readline(_MAX_PREAMBLE_BYTES)
                self.preamble += line
                if not self.preamble and not last_words():
                    raise EOFError  # A program that ends leaves its status, so it was the link that ended.
                if not line or len(self.preamble) > _MAX_PREAMBLE_BYTES:
                    printed = self.preamble[-500:].decode(errors="replace").strip()
                    raise LinkError(f"The agent did not start on {name}. {printed} {last_words()}".strip())
        self.hello = self.receive()[0]

    @property
    def bytes_sent(self) -> int:
        return self._channel.bytes_sent

    def call(self, op: str, payload: Sequence[Bytes] = (), **fields: Any) -> Frame:
        self.send({"op": op, **fields}, payload)
        return self.receive()

    def ask(self, op: str, **fields: Any) -> Header:
        """A call that needs only the reply's header."""
        return self.call(op, **fields)[0]

    def send(self, header: Header, payload: Sequence[Bytes] = ()) -> None:
        with self._guard():
            if header["op"] not in UNANSWERED:
                self._awaited.append(header["op"])
            self._channel.send(header, payload)

    def receive(self) -> Frame:
        """The next reply. One that holds an error is raised."""
        with self._guard():
            frame = self._channel.receive()
            while "beat" in frame[0]:
                frame = self._channel.receive()
            op = self._awaited.popleft()
            if "error" not in frame[0]:
                check_reply(op, frame[0])
        raise_if_error(frame[0])
        return frame

    def close(self) -> None:
        with suppress(LinkError):
            self.ask("agent.leave")
        self.abandon()

    def abandon(self) -> None:
        """Close without a word. The agent cleans up when its streams end."""
        if not self.is_broken:
            self.is_broken = True
            self._close_stream()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Any interruption, Ctrl-C included, may fall inside a frame, so it ends the link."""
        if self.is_broken:
            raise self._loss or LinkError(f"The link to {self.name} is closed. Connect again.")
        try:
            yield
        except (EOFError, OSError) as error:
            is_silent = isinstance(error, TimeoutError)
            cause = (
                f"it was silent for {SILENCE_S:g} s"
                if is_silent
                else self._last_words() or "the stream ended"
            )
            self._loss = self._loss or LinkError(
                f"The link to {self.name} was lost: {cause}. "
                "Check the cable or network, and run the command again.",
                silent=is_silent,
            )
            self.abandon()
            raise self._loss from None
        except BaseException:
            self.abandon()
            raise
