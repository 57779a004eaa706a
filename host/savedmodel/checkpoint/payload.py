"""One tensor's bytes in a shard, checked and decoded. Damage raises ValueError."""

import math
import struct

import numpy as np

from edgehost.savedmodel.checkpoint.encoding import check_crc, extend_crc, read_varint
from edgehost.savedmodel.messages.tensors import array_dtype


def decode_tensor(data: memoryview, dtype: str, shape: tuple[int, ...], masked_crc: int) -> np.ndarray:
    """Numbers are a view of `data`. Strings and variants are `bytes`; a variant's are its message."""
    if dtype in ("string", "variant"):
        items, crc = (_strings if dtype == "string" else _variants)(data, math.prod(shape))
        array = np.array(items, object)
    else:
        array, crc = np.frombuffer(data, array_dtype(dtype)), extend_crc(0, data)
    check_crc(crc, masked_crc)
    return array.reshape(shape)


def _strings(data: memoryview, count: int) -> tuple[list[bytes], int]:
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    if position + 4 + sum(lengths) != len(data):
        raise ValueError("the lengths of its strings do not add up")
    # The checksum takes the lengths at a fixed width, then their own stored checksum, then the text.
    fixed = b"".join(struct.pack("<I" if length < 2**32 else "<Q", length) for length in lengths)
    crc = extend_crc(extend_crc(0, fixed), data[position:])
    position += 4
    strings = []
    for length in lengths:
        strings.append(bytes(data[position : position + length]))
        position += length
    return strings, crc


def _variants(data: memoryview, count: int) -> tuple[list[bytes], int]:
    messages, position, crc = [], 0, 0
    for _ in range(count):
        length, start = read_varint(data, position)
        position = start + length + 4
        if position > len(data):
            raise ValueError("a variant is cut short")
        messages.append(bytes(data[start : start + length]))
        crc = extend_crc(extend_crc(crc, struct.pack("<Q", length)), data[start:position])
    return messages, crc
