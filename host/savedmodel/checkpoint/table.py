"""The LevelDB table that indexes a checkpoint. Damage raises ValueError."""

import struct
from collections.abc import Iterator

from edgehost.savedmodel.checkpoint.encoding import check_crc, extend_crc, read_varint

FOOTER_BYTES = 48
MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
# Snappy reaches 22. Blocks that are listed twice, and keys that share a prefix, have no bound.
MAX_GROWTH = 64
_TRAILER = struct.Struct("<BI")
_PLAIN, _SNAPPY = 0, 1


def parse_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < FOOTER_BYTES or not data.endswith(MAGIC):
        raise ValueError("it is cut short, or is not a checkpoint's index")
    footer = data[-FOOTER_BYTES : -len(MAGIC)]
    _, position = _read_block(data, footer, 0)  # The metaindex is empty; reading it checks it.
    index, position = _read_block(data, footer, position)
    if any(footer[position:]):
        raise ValueError("its footer has stray bytes")
    entries: dict[bytes, bytes] = {}
    room = MAX_GROWTH * len(data) + (1 << 20)
    for _, handle in _entries(index):
        block = _read_block(data, handle, 0)[0]
        room -= len(block)
        for key, value in _entries(block):
            entries[key] = value
            if (room := room - len(key)) < 0:
                break
        if room < 0:
            raise ValueError(f"it unpacks to over {MAX_GROWTH} times its size")
    return entries


def _read_block(data: bytes, handles: bytes, position: int) -> tuple[bytes, int]:
    """The block that the handle at `position` points to, and the position after that handle."""
    start, position = read_varint(handles, position)
    size, position = read_varint(handles, position)
    end = start + size
    if end + _TRAILER.size > len(data) - FOOTER_BYTES:
        raise ValueError("a block lies outside the file")
    compression, masked_crc = _TRAILER.unpack_from(data, end)
    check_crc(extend_crc(0, data[start : end + 1]), masked_crc)
    if compression == _PLAIN:
        return data[start:end], position
    if compression != _SNAPPY:
        raise ValueError(f"a block has the unknown compression {compression}")
    import cramjam

    try:
        if cramjam.snappy.decompress_raw_len(data[start:end]) > MAX_GROWTH * size:
            raise ValueError("a block claims more than it can hold")
        return bytes(cramjam.snappy.decompress_raw(data[start:end])), position
    except cramjam.DecompressionError as error:
        raise ValueError(str(error)) from None


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restarts = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (restarts + 1)
    if end < 0:
        raise ValueError("a block is cut short")
    key, position = b"", 0
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        value_start = position + fresh
        if shared > len(key) or value_start + size > end:
            raise ValueError("an entry runs past its block")
        key = key[:shared] + block[position:value_start]
        position = value_start + size
        yield key, block[value_start:position]
