"""A checkpoint as a mapping from keys to arrays."""

import mmap
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from edgeagent.errors import ModelError
from edgehost.savedmodel import locate
from edgehost.savedmodel.checkpoint.payload import decode_tensor
from edgehost.savedmodel.checkpoint.slices import PIECE_PREFIX, piece_extents, piece_key, region
from edgehost.savedmodel.checkpoint.table import parse_table
from edgehost.savedmodel.messages.schema import message_class
from edgehost.savedmodel.messages.tensors import dtype_name, shape_of

BUNDLE_VERSION = 1
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def read_variables(path: locate.PathLike) -> Mapping[str, np.ndarray]:
    """The tensors of a SavedModel or a bare checkpoint, by checkpoint key.

    The arrays are read-only views of the mapped files. Each is checked when it is first asked for.
    """
    if locate.is_checkpoint(path):
        return Bundle(locate.checkpoint_prefix(path))
    prefix = locate.variables_prefix(locate.graph_file(path).parent)
    # A model without variables has no such folder, or an empty one.
    return Bundle(prefix) if any(prefix.parent.glob("variables.*")) else {}


class Bundle(Mapping[str, np.ndarray]):
    def __init__(self, prefix: Path) -> None:
        self._index = locate.index_file(prefix)
        content = locate.read_file(self._index)
        try:
            table = parse_table(content)
            header = message_class("BundleHeaderProto").FromString(table.pop(b"", b""))
            parse_entry = message_class("BundleEntryProto").FromString
            self._entries = {key: parse_entry(value) for key, value in table.items()}
        except (ValueError, DecodeError) as error:
            raise locate.damaged(self._index, str(error)) from None
        self._check_header(header)
        self._keys = {os.fsdecode(key): key for key in table if not key.startswith(PIECE_PREFIX)}
        self._shards: dict[int, tuple[Path, memoryview]] = {}
        self._arrays: dict[str, np.ndarray] = {}
        for entry in self._entries.values():
            if not entry.slices:
                self._map_shard(prefix, header.num_shards, entry)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self._arrays:
            entry = self._entries[self._keys[key]]
            self._arrays[key] = self._join(key, entry) if entry.slices else self._read(key, entry)
        return self._arrays[key]

    def _check_header(self, header: Any) -> None:
        version = header.version
        if header.num_shards < 1:
            raise locate.damaged(self._index, "it has no header")
        if header.endianness:
            raise ModelError(f"{self._index} is a big-endian checkpoint. Save it on a little-endian machine.")
        if version.min_consumer > BUNDLE_VERSION or BUNDLE_VERSION in version.bad_consumers:
            raise ModelError(
                f"{self._index} is a checkpoint of the unknown version {version.producer}. "
                f"Save it with a TensorFlow that writes version {BUNDLE_VERSION}."
            )

    def _map_shard(self, prefix: Path, count: int, entry: Any) -> None:
        """Map the entry's shard, and see that the entry lies in it. Mapping reads nothing."""
        if entry.shard_id not in self._shards:
            path = Path(f"{prefix}.data-{entry.shard_id:05d}-of-{count:05d}")
            try:
                with open(path, "rb") as file:
                    is_empty = not os.fstat(file.fileno()).st_size
                    mapped = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except OSError as error:
                raise locate.unreadable(path, error) from None
            self._shards[entry.shard_id] = path, memoryview(mapped)
        path, data = self._shards[entry.shard_id]
        if not 0 <= entry.offset <= entry.offset + entry.size <= len(data):
            raise locate.damaged(path, f"it is cut short, at {len(data)} bytes")

    def _read(self, key: str, entry: Any) -> np.ndarray:
        path, data = self._shards[entry.shard_id]
        stored = data[entry.offset : entry.offset + entry.size]
        try:
            return decode_tensor(stored, dtype_name(entry.dtype), shape_of(entry.shape) or (), entry.crc32c)
        except ValueError as error:
            raise locate.damaged(path, f"in the tensor {key!r}, {error}") from None

    def _join(self, key: str, entry: Any) -> np.ndarray:
        pieces, shape = [], shape_of(entry.shape) or ()
        listed = [tuple(piece_extents(piece)) for piece in entry.slices]
        if len(set(listed)) < len(listed) or {len(extents) for extents in listed} != {len(shape)}:
            raise locate.damaged(self._index, f"the slices of {key!r} repeat, or have other axes than it")
        for extents in listed:
            piece = self._entries.get(piece_key(self._keys[key], extents))
            if piece is None or piece.slices:
                raise locate.damaged(self._index, f"a slice of {key!r} is missing")
            pieces.append((region(extents), self._read(key, piece)))
        uncovered = locate.damaged(self._index, f"the slices of {key!r} do not cover it")
        if sum(piece.size for _, piece in pieces) != np.prod(shape, dtype=object):
            raise uncovered
        try:
            whole, is_covered = np.zeros(shape, pieces[0][1].dtype), np.zeros(shape, bool)
        except ValueError, MemoryError:
            raise uncovered from None
        for place, piece in pieces:
            if whole[place].shape != piece.shape or piece.dtype != whole.dtype:
                raise locate.damaged(self._index, f"a slice of {key!r} does not fit it")
            whole[place], is_covered[place] = piece, True
        if not is_covered.all():
            raise uncovered
        whole.flags.writeable = False
        return whole
