"""Varints and masked checksums, which the index and the shards share. Damage raises ValueError."""

import google_crc32c
import numpy as np

_MASK_DELTA = 0xA282EAD8
_MAX_VARINT_BYTES = 10


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The value, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("a number is cut short")


def extend_crc(crc: int, data: bytes | memoryview) -> int:
    return google_crc32c.extend(crc, np.frombuffer(data, np.uint8))


def check_crc(crc: int, masked: int) -> None:
    if ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF != masked:
        raise ValueError("a checksum does not match")
