"""The link between the adb server and one phone's adbd: a relay that can be slow, stall and break."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from edgeemulator.spec import LinkSpeed

LOOPBACK = "127.0.0.1"
CHUNK_BYTES = 256 * 1024


class _Trigger(NamedTuple):
    at_bytes: int
    fault: Callable[[], None]


class Cable:
    def __init__(self, server_port: int, adbd_port: int, speed: LinkSpeed | None) -> None:
        self.speed = speed
        self.bytes_carried = 0
        self._server_port = server_port
        self._adbd_port = adbd_port
        self._lock = threading.RLock()
        self._listener: socket.socket | None = None
        self._ends: set[socket.socket] = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._trigger: _Trigger | None = None

    @property
    def plugged(self) -> bool:
        return self._listener is not None

    def plug(self) -> None:
        with self._lock:
            if self._listener is None:
                self._listener = socket.create_server((LOOPBACK, self._server_port))
                _in_background(self._accept, self._listener)

    def unplug(self) -> None:
        with self._lock:
            if self._listener is not None:
                _cut(self._listener)
                self._listener = None
            for end in self._ends:
                _cut(end)
        self.resume()

    def stall(self) -> None:
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def after_bytes(self, count: int, fault: Callable[[], None]) -> None:
        """Call `fault` when the cable has carried `count` more bytes, both directions together."""
        with self._lock:
            self._trigger = _Trigger(self.bytes_carried + count, fault)

    def disarm(self) -> None:
        with self._lock:
            self._trigger = None

    def _accept(self, listener: socket.socket) -> None:
        # Unplugging ends the wait with an error.
        with listener, suppress(OSError):
            while True:
                server_end, _ = listener.accept()
                _in_background(self._connect, listener, server_end)

    def _connect(self, listener: socket.socket, server_end: socket.socket) -> None:
        with server_end, socket.socket() as phone_end:
            if phone_end.connect_ex((LOOPBACK, self._adbd_port)) != 0:
                return
            ends = {server_end, phone_end}
            with self._lock:
                if listener is not self._listener:
                    return
                self._ends |= ends
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream = _in_background(self._carry, phone_end, server_end)
            self._carry(server_end, phone_end)
            upstream.join()
            with self._lock:
                self._ends -= ends

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        """One direction. A slow link delivers from a second thread, so that delays overlap as on a wire."""
        # It stays small: adb sends one packet per stream, then waits for the answer.
        in_flight: queue.Queue[tuple[float, bytes] | None] = queue.Queue()
        courier = _in_background(self._deliver_when_due, in_flight, sink)
        wire_free_at = 0.0
        for chunk in _chunks(source):
            if speed := self.speed:
                wire_free_at = max(wire_free_at, time.monotonic()) + len(chunk) / speed.bytes_per_s
                in_flight.put((wire_free_at + speed.delay_s, bytes(chunk)))
            else:
                in_flight.join()
                self._deliver(chunk, sink)
        in_flight.put(None)
        courier.join()
        _cut(sink)

    def _deliver_when_due(
        self, in_flight: queue.Queue[tuple[float, bytes] | None], sink: socket.socket
    ) -> None:
        for due_at, chunk in iter(in_flight.get, None):
            time.sleep(max(0.0, due_at - time.monotonic()))
            self._deliver(memoryview(chunk), sink)
            in_flight.task_done()

    def _deliver(self, chunk: memoryview, sink: socket.socket) -> None:
        while chunk:
            self._flowing.wait()
            count = self._admit(len(chunk))
            # A cut cable loses its bytes, and the reading side then ends the connection.
            with suppress(OSError):
                sink.sendall(chunk[:count])
            self._fire_if_due()
            chunk = chunk[count:]

    def _admit(self, count: int) -> int:
        """How many of `count` bytes may pass before a fault is due."""
        with self._lock:
            if not self._flowing.is_set():
                return 0
            if self._trigger is not None:
                count = min(count, self._trigger.at_bytes - self.bytes_carried)
            self.bytes_carried += count
            return count

    def _fire_if_due(self) -> None:
        # Under the lock, so that no fault strikes after `disarm` has returned.
        with self._lock:
            if self._trigger is not None and self.bytes_carried >= self._trigger.at_bytes:
                fault = self._trigger.fault
                self._trigger = None
                fault()


def _chunks(source: socket.socket) -> Iterator[memoryview]:
    buffer = memoryview(bytearray(CHUNK_BYTES))
    with suppress(ConnectionError):
        while count := source.recv_into(buffer):
            yield buffer[:count]


def _cut(end: socket.socket) -> None:
    """Unlike closing, this wakes the threads that wait on it."""
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
