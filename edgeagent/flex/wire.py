"""Reading the wire format of protocol buffers, for which phones have no library."""

import struct
from collections.abc import Iterator

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10


class Message:
    """One level of a message. Whatever is malformed raises ValueError."""

    def __init__(self, data: bytes) -> None:
        self.fields: dict[int, list[int | bytes]] = {}
        position = 0
        while position < len(data):
            key, position = _varint(data, position)
            value: int | bytes
            if key & 7 == _VARINT:
                value, position = _varint(data, position)
            else:
                size = _FIXED_BYTES.get(key & 7)
                if key & 7 == _DELIMITED:
                    size, position = _varint(data, position)
                if size is None or not 0 <= size <= len(data) - position:
                    raise ValueError("a protocol buffer is damaged")
                value, position = data[position : position + size], position + size
            self.fields.setdefault(key >> 3, []).append(value)

    def strings(self, number: int) -> list[bytes]:
        values = self.fields.get(number, [])
        strings = [value for value in values if isinstance(value, bytes)]
        if len(strings) < len(values):
            raise ValueError("a protocol buffer has a number in place of bytes")
        return strings

    def integers(self, number: int) -> list[int]:
        """Packed or not."""
        values = self.fields.get(number, [])
        return [
            found for value in values for found in ([value] if isinstance(value, int) else _varints(value))
        ]

    def floats(self, number: int) -> list[float]:
        """Packed or not."""
        data = b"".join(self.strings(number))
        if len(data) % 4:
            raise ValueError("a protocol buffer has part of a float")
        return list(struct.unpack(f"<{len(data) // 4}f", data))

    def messages(self, number: int) -> list["Message"]:
        return [Message(data) for data in self.strings(number)]

    def message(self, number: int) -> "Message":
        """A field that occurs several times is merged, as the format requires."""
        return Message(b"".join(self.strings(number)))

    def mapping(self, number: int) -> dict[bytes, "Message"]:
        """A map from strings to messages."""
        return {(entry.strings(1) or [b""])[-1]: entry.message(2) for entry in self.messages(number)}


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """A signed 64-bit number, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + _MAX_VARINT_BYTES]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, position + count + 1
    raise ValueError("a protocol buffer has a number with no end")


def _varints(data: bytes) -> Iterator[int]:
    position = 0
    while position < len(data):
        number, position = _varint(data, position)
        yield number
