"""Cache entries under the names that TFLite's delegates use (tflite/delegates/serialization.cc).

Naming an entry needs pyfarmhash, which phones lack: there, a name can come in the configuration's options.
An entry that cannot be named is a miss.
"""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeagent.atomic import staged_file

_MASK = 2**64 - 1
_MULTIPLIER = 0x9DDFEA08EB382D69
_MAX_TENSORS = 100


class Partition(NamedTuple):
    nodes: Sequence[int]
    input_bytes: Sequence[int]
    output_bytes: Sequence[int]


def fingerprint(
    token: str, custom_key: str, tensor_bytes: Sequence[int] | None = None, partition: Partition | None = None
) -> int | None:
    """An entry's key, or None without pyfarmhash.

    `tensor_bytes` are the sizes of all tensors of the live subgraph, the kernels' temporaries included.
    An entry with a `partition` belongs to one of the delegate's kernels, and one without to the delegate.
    """
    try:
        from farmhash import fingerprint64
    except ModuleNotFoundError:
        return None
    key = _combine(fingerprint64(token.encode()), fingerprint64(custom_key.encode()))
    if tensor_bytes is not None:
        key = _combine(key, fingerprint64(_pack([len(tensor_bytes), *tensor_bytes[:_MAX_TENSORS]])))
    if partition is not None:
        numbers = [*partition.nodes, *partition.input_bytes, *partition.output_bytes]
        key = _combine(key, fingerprint64(_pack(numbers)))
    return key


def entry_name(token: str, key: int) -> str:
    return f"{token}_{key}.bin"


def nodes_key(delegate_id: str) -> str:
    """The custom key of a delegate's list of delegated nodes."""
    return f"{delegate_id}_dnodes"


def name_option(custom_key: str, partition: Partition | None = None) -> str:
    """The option through which a plan gives an entry's name."""
    nodes = "" if partition is None else "." + ",".join(map(str, partition.nodes))
    return f"cache.{custom_key}{nodes}"


class Entries:
    """The entries in one token's folder, as `DelegateCache.open` gives it."""

    def __init__(
        self, folder: Path, options: Mapping[str, str], tensor_bytes: Sequence[int] | None = None
    ) -> None:
        self._folder = folder
        self._options = options
        self._tensor_bytes = tensor_bytes

    def path(self, custom_key: str, partition: Partition | None = None) -> Path | None:
        token = self._folder.name
        key = fingerprint(token, custom_key, self._tensor_bytes, partition)
        if key is None and (given := self._options.get(name_option(custom_key, partition), "")).isdecimal():
            key = int(given)
        return None if key is None else self._folder / entry_name(token, key)

    def get(self, custom_key: str, partition: Partition | None = None) -> bytes | None:
        """None is a miss, which an empty file is too."""
        path = self.path(custom_key, partition)
        return (path.read_bytes() or None) if path and path.exists() else None

    def put(self, custom_key: str, data: bytes, partition: Partition | None = None) -> None:
        """An entry that cannot be named is not kept."""
        if path := self.path(custom_key, partition):
            with staged_file(path) as file:
                file.write(data)


def pack_nodes(nodes: Sequence[int]) -> bytes:
    """A list of delegated nodes, as TFLite saves it."""
    return _pack([len(nodes), *nodes])


def parse_nodes(data: bytes) -> list[int]:
    count = int.from_bytes(data[:4], "little")
    if len(data) != 4 * (count + 1):
        raise ValueError(f"{len(data)} bytes are not a list of {count} nodes.")
    return list(struct.unpack_from(f"<{count}i", data, 4))


def _pack(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *(number & 0xFFFFFFFF for number in numbers))


def _combine(low: int, high: int) -> int:
    first = _mix(low ^ high, 47)
    second = _mix(high ^ first, 44)
    return _mix(second, 41) * _MULTIPLIER & _MASK


def _mix(number: int, shift: int) -> int:
    product = number * _MULTIPLIER & _MASK
    return product ^ product >> shift
