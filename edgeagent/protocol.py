"""The wire format, for every link: host to agent, and agent to worker.

A frame is two lengths, a JSON header and raw bytes. Requests are answered in order. Nothing that
arrives is trusted: sizes are bounded, and values are checked against their types and shapes.
"""

import io
import json
import math
import mmap
import struct
import threading
from collections.abc import Sequence
from typing import IO, Any

from edgeagent import errors
from edgeagent.errors import EdgeError, InputError, LinkError
from edgeagent.values import Bytes, Value, byte_size, unpack_strings

GREETING = b"\nedge-agent\n"  # The agent's first bytes. An exit status proves nothing; these do.
BEAT_INTERVAL_S = 1.0  # The agent sends an empty frame this often, so that silence means a lost link.
MAX_HEADER_BYTES = 32 << 20
MAX_PAYLOAD_BYTES = 4 << 30
MAX_RANK = 32
MAX_ELEMENTS = 2**48  # Over the axes that are not empty. numpy refuses a shape whose size would overflow.

Header = dict[str, Any]
Frame = tuple[Header, memoryview]
Reply = tuple[Header, Sequence[Bytes]]

_LENGTHS = struct.Struct("<IQ")
_SMALL_BYTES = 1 << 18
_VALUE_ALIGNMENT = 16
_encode = json.JSONEncoder(separators=(",", ":")).encode
_decode = json.JSONDecoder().decode


class Channel:
    """Frames over two buffered binary streams. Any thread may send; one at a time may receive."""

    def __init__(self, reader: IO[bytes] | io.BufferedIOBase, writer: IO[bytes] | io.BufferedIOBase) -> None:
        self._reader = reader
        self._writer = writer
        self._sending = threading.Lock()
        self.bytes_sent = 0

    def send(self, header: Header, payload: Sequence[Bytes] = ()) -> None:
        text = _encode(header).encode()
        size = sum(map(len, payload))
        if size > MAX_PAYLOAD_BYTES:
            raise InputError(
                f"One call's tensors take {size:,} bytes; the limit is 4 GB. Use a smaller batch."
            )
        chunks = [_LENGTHS.pack(len(text), size) + text, *payload]
        with self._sending:
            for chunk in [b"".join(chunks)] if size < _SMALL_BYTES else chunks:
                self._writer.write(chunk)
            self._writer.flush()
            self.bytes_sent += _LENGTHS.size + len(text) + size

    def receive(self) -> Frame:
        """The next frame. Raises EOFError when the stream ends, and LinkError when it holds no frame."""
        header_size, payload_size = _LENGTHS.unpack(self._read(_LENGTHS.size))
        if header_size > MAX_HEADER_BYTES or payload_size > MAX_PAYLOAD_BYTES:
            raise garbled("a frame is over the size limit")
        try:
            header = _decode(str(self._read(header_size), "utf-8"))
        except (ValueError, RecursionError):
            raise garbled("a header is not JSON") from None
        if not isinstance(header, dict):
            raise garbled("a header is not an object")
        return header, self._read(payload_size)

    def _read(self, size: int) -> memoryview:
        # A mapping takes memory only as bytes really arrive, whatever size the other end claims.
        buffer = memoryview(bytearray(size) if size <= MAX_HEADER_BYTES else mmap.mmap(-1, size))
        if size and self._reader.readinto(buffer) != size:  # type: ignore[union-attr]
            raise EOFError
        return buffer


def pack_values(values: Sequence[Value]) -> tuple[list[Any], list[Bytes]]:
    """The header's description of some values, and the payload that holds them."""
    payload: list[Bytes] = []
    for value in values:
        payload += value.data, bytes(-len(value.data) % _VALUE_ALIGNMENT)
    return [(value.dtype, value.shape, len(value.data)) for value in values], payload


def unpack_values(described: Any, payload: memoryview) -> list[Value]:
    values = []
    start = 0
    try:
        for dtype, shape, size in described:
            is_sound = len(shape) <= MAX_RANK and all(
                type(n) is int and 0 <= n < 2**40 for n in (size, *shape)
            )
            if not is_sound or (dtype != "string" and byte_size(dtype, shape) != size):
                raise garbled("a tensor's size does not fit its type and shape")
            if start + size > len(payload):
                raise garbled("a tensor is cut short")
            if math.prod(filter(None, shape)) > MAX_ELEMENTS:
                raise garbled("a tensor has impossibly long axes")
            values.append(Value(dtype, tuple(shape), payload[start : start + size]))
            if dtype == "string" and len(unpack_strings(values[-1].data)) != math.prod(shape):
                raise garbled("a tensor holds another number of strings than its shape says")
            start += size + -size % _VALUE_ALIGNMENT
    except (TypeError, ValueError):
        raise garbled("a tensor's description is malformed") from None
    return values


def error_reply(error: EdgeError) -> Reply:
    return {"error": type(error).__name__, "message": str(error), "details": error.details}, ()


def raise_if_error(header: Header) -> None:
    """Raise, on this side, the error that the other side replied with."""
    if "error" in header:
        kind = getattr(errors, str(header["error"]), None)
        is_known = isinstance(kind, type) and issubclass(kind, EdgeError)
        error = (kind if kind and is_known else EdgeError)(str(header.get("message")))
        if isinstance(header.get("details"), dict):
            error.details = header["details"]
        raise error


def garbled(cause: str) -> LinkError:
    return LinkError(f"The other end sent garbled data: {cause}. Try again, or run `edge doctor`.")
