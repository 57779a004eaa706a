"""A checkpoint's index, and the tensors that it describes.

The first byte says what the rest is: the whole file, or one block, plain or compressed, which then gets a
right checksum. Otherwise hardly any change would get past that.
"""

import struct
from contextlib import suppress

import cramjam
import google_crc32c
import numpy as np

from edgeagent.errors import InputError
from edgehost.savedmodel.checkpoint.bundle import Bundle
from edgehost.savedmodel.checkpoint.slices import piece_key
from edgehost.savedmodel.checkpoint.table import MAGIC
from edgehost.savedmodel.messages.schema import message_class

PLAIN, SNAPPY, WHOLE_FILE = range(3)
FLOAT, INT32, STRING = 1, 3, 7
NUMBERS = np.arange(6, dtype="<f4").tobytes()
TEXT = b"\2" + bytes(4) + b"ab"


class Target:
    def __init__(self, folder):
        self._prefix = folder / "fuzzed"
        (folder / "fuzzed.data-00000-of-00001").write_bytes(NUMBERS + TEXT)

    def seeds(self):
        plain = block(sound_entries())
        packed = bytes(cramjam.snappy.compress_raw(plain))
        return [bytes([PLAIN]) + plain, bytes([SNAPPY]) + packed, bytes([WHOLE_FILE]) + table(plain)]

    def run(self, data):
        kind = data[0] % 3 if data else WHOLE_FILE
        with suppress(InputError):
            bundle = self.open(data[1:] if kind == WHOLE_FILE else table(data[1:], kind))
            for key in bundle:
                with suppress(InputError):
                    assert isinstance(bundle[key], np.ndarray)

    def open(self, index):
        self._prefix.with_suffix(".index").write_bytes(index)
        return Bundle(self._prefix)


def entry(dtype, shape, offset=0, size=0, crc=None, slices=()):
    return message_class("BundleEntryProto")(
        dtype=dtype,
        shape={"dim": [{"size": axis} for axis in shape]},
        offset=offset,
        size=size,
        crc32c=_masked_crc(NUMBERS[offset : offset + size] if crc is None else crc),
        slices=[{"extent": [{"start": at, "length": length} for at, length in piece]} for piece in slices],
    ).SerializeToString()


def sound_entries():
    halves = [[(0, 3)], [(3, 3)]]
    return {
        b"": message_class("BundleHeaderProto")(num_shards=1, version={"producer": 1}).SerializeToString(),
        piece_key(b"sliced", halves[0]): entry(FLOAT, [3], 0, 12),
        piece_key(b"sliced", halves[1]): entry(FLOAT, [3], 12, 12),
        b"matrix": entry(FLOAT, [2, 3], 0, 24),
        b"scalar": entry(INT32, [], 4, 4),
        b"sliced": entry(FLOAT, [6], slices=halves),
        b"text": entry(STRING, [1], 24, len(TEXT), crc=struct.pack("<I", 2) + TEXT[1:]),
    }


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def block(entries):
    rows = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries.items())
    return b"".join(rows) + struct.pack("<II", 0, 1)


def table(content, compression=PLAIN, repeats=1):
    """A file whose index lists this one block, `repeats` times."""
    file = bytearray()

    def add(data, kind=PLAIN):
        handle = varint(len(file)) + varint(len(data))
        file.extend(data + struct.pack("<BI", kind, _masked_crc(data + bytes([kind]))))
        return handle

    handle = add(content, compression)
    footer = add(block({})) + add(block({b"%d" % number: handle for number in range(repeats)}))
    return bytes(file + footer.ljust(40, b"\0") + MAGIC)


def _masked_crc(data):
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
