"""adb's shell protocol, version 2, which keeps a program's three streams and its exit status apart."""

import io
import socket
import struct
import threading
from contextlib import suppress

from edgehost.transport.base import Stream

STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)

_HEADER = struct.Struct("<BI")
_PACKET_BYTES = 1 << 18
_FINISH_TIMEOUT_S = 1.0


class ShellStream(Stream):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__()
        self._connection = connection
        self._packets = io.BufferedReader(socket.SocketIO(connection, "rb"), 1 << 16)
        self._reading = threading.RLock()
        self._kind = STDOUT
        self._unread = 0  # Of the current packet.
        self._reads = 0
        self.set_timeout(self.timeout_s)

    def set_timeout(self, timeout_s: float) -> None:
        super().set_timeout(timeout_s)
        self._connection.settimeout(timeout_s)

    def read_into(self, buffer: memoryview) -> int:
        with self._reading:
            while self.exit_status is None:
                if not self._unread:
                    header = self._packets.read(_HEADER.size)
                    if len(header) < _HEADER.size:
                        break
                    self._kind, self._unread = _HEADER.unpack(header)
                    continue
                count = self._packets.readinto1(buffer[: self._unread])
                self._unread -= count
                self._reads += 1
                if self._kind == STDOUT or not count:
                    return count
                if self._kind == STDERR:
                    self._keep_stderr(bytes(buffer[:count]))
                elif self._kind == EXIT:
                    self.exit_status = buffer[0]
            return 0

    def write_all(self, data: memoryview) -> None:
        for start in range(0, len(data), _PACKET_BYTES):
            piece = data[start : start + _PACKET_BYTES]
            self._send(_HEADER.pack(STDIN, len(piece)) + piece)

    def end_input(self) -> None:
        # Half-closing the socket would make the server drop the output too.
        self._send(_HEADER.pack(CLOSE_STDIN, 0))

    def finish(self) -> None:
        """After a failed write, the last packets are still unread."""
        if self._reading.acquire(timeout=_FINISH_TIMEOUT_S):
            with suppress(OSError):
                self.set_timeout(_FINISH_TIMEOUT_S)
                self.read_into(memoryview(bytearray(1 << 16)))
            self._reading.release()

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()

    def _send(self, packet: bytes) -> None:
        """A program that is too busy to read, but still writes, has not gone silent."""
        unsent = memoryview(packet)
        while unsent:
            reads = self._reads
            try:
                unsent = unsent[self._connection.send(unsent) :]
            except TimeoutError:
                if reads == self._reads:
                    raise
