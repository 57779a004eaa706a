"""Tensors that are stored in pieces: the keys of the pieces, and the slice specs that ask for a part."""

from collections.abc import Sequence
from typing import Any

PIECE_PREFIX = b"\0"
WHOLE = -1  # The length of an extent that covers its axis.

Extents = Sequence[tuple[int, int]]  # The start and the length on each axis.


def piece_extents(piece: Any) -> Extents:
    return [(axis.start, axis.length if axis.HasField("length") else WHOLE) for axis in piece.extent]


def piece_key(name: bytes, extents: Extents) -> bytes:
    """The name and extents in TensorFlow's OrderedCode."""
    escaped = b"\xff\0".join(part.replace(b"\0", b"\0\xff") for part in name.split(b"\xff"))
    rank = len(extents).to_bytes((len(extents).bit_length() + 7) // 8, "big")
    numbers = b"".join(_signed(number) for extent in extents for number in extent)
    return PIECE_PREFIX + escaped + b"\0\1" + bytes([len(rank)]) + rank + numbers


def parse_spec(spec: str) -> Extents:
    """From the full shape and the extents, as in `10000 2 0,100:-`. An empty spec is the whole tensor."""
    axes = spec.split()[-1].split(":") if spec else []
    pairs = [("0", WHOLE) if axis == "-" else axis.split(",") for axis in axes]
    return [(int(start), int(length)) for start, length in pairs]


def region(extents: Extents) -> tuple[Any, ...]:
    """As a numpy index that gives a view, even of a scalar."""
    return (*(slice(start, None if size == WHOLE else start + size) for start, size in extents), ...)


def _signed(number: int) -> bytes:
    size = (number if number >= 0 else ~number).bit_length() // 7 + 1
    length_bits = ((1 << size) - 1) << (7 * size)
    return ((number % (1 << 8 * size)) ^ length_bits).to_bytes(size, "big")
