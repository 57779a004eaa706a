"""Tensor values as raw bytes: what kernels take and give, and what crosses the wire."""

import math
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from edgeagent.errors import InputError

Bytes = bytes | bytearray | memoryview

ELEMENT_BITS = {
    "bool": 8,
    "int2": 2,
    "int4": 4,
    "int8": 8,
    "int16": 16,
    "int32": 32,
    "int64": 64,
    "uint4": 4,
    "uint8": 8,
    "uint16": 16,
    "uint32": 32,
    "uint64": 64,
    "float8_e4m3fn": 8,
    "float8_e5m2": 8,
    "bfloat16": 16,
    "float16": 16,
    "float32": 32,
    "float64": 64,
    "complex64": 64,
    "complex128": 128,
}


class Value(NamedTuple):
    """Little-endian, row-major bytes. A `string` value is in TFLite's packed form."""

    dtype: str
    shape: tuple[int, ...]
    data: Bytes


def byte_size(dtype: str, shape: Sequence[int]) -> int | None:
    """The size of a dense tensor, or None for types whose size depends on the content."""
    bits = ELEMENT_BITS.get(dtype)
    return None if bits is None else (math.prod(shape) * bits + 7) // 8


def pack_strings(strings: Sequence[bytes]) -> bytes:
    """TFLite's string tensor: a count, one more offset than that, then the text."""
    count = len(strings)
    offsets = accumulate(map(len, strings), initial=4 * (count + 2))
    return struct.pack(f"<{count + 2}i", count, *offsets) + b"".join(strings)


def unpack_strings(data: Bytes) -> list[bytes]:
    count = int.from_bytes(data[:4], "little")
    if 4 * (count + 2) > len(data):
        raise InputError("A string tensor is cut short.")
    offsets = struct.unpack_from(f"<{count + 1}I", data, 4)
    if list(offsets) != sorted(offsets) or offsets[-1] > len(data):
        raise InputError("A string tensor has offsets that lie outside it.")
    return [bytes(data[start:end]) for start, end in pairwise(offsets)]
