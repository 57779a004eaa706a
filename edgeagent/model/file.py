"""A .tflite file's bytes and its entry points, read with the standard library alone."""

import io
import mmap
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.errors import InputError, ModelError
from edgeagent.model.flat import Flat, Table
from edgeagent.model.graph import DTYPES, Model, SignatureDef
from edgeagent.values import Bytes

if TYPE_CHECKING:
    import zipfile

MAX_ATTACHMENT_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output of a model."""

    name: str  # The tensor's name, made unique among the inputs or the outputs.
    alias: str | None  # Its name in the signature.
    index: int
    dtype: str
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    axis: int = 0


@dataclass(frozen=True, slots=True)
class Signature:
    """A way to call a model. Ports are in the subgraph's order, which is the order of values everywhere."""

    key: str | None  # None for the main subgraph of a model that gives it no signature.
    subgraph: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


class ModelFile:
    """A model's bytes. A file is mapped, not copied."""

    def __init__(self, data: Bytes, path: Path | None = None) -> None:
        self.data = memoryview(data).cast("B")
        self.path = path
        self.label = str(path) if path else "The model"
        if self.data[4:8] != b"TFL3":
            cause = "is not a LiteRT model (it lacks the TFL3 mark)" if self.data else "is empty"
            raise ModelError(f"{self.label} {cause}. Give a .tflite file or a SavedModel folder.")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "ModelFile":
        try:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                # Copy-on-write, because ctypes gives native code the address of writable memory only.
                data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if size else b"")
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
        return cls(data.toreadonly(), Path(path))

    def root(self) -> Table:
        """The schema's Model table."""
        return Flat(self.data, self.label).table(0)

    def read(self) -> Model:
        """The whole graph, checked, as new objects that may be edited. This loads the generated schema."""
        from edgeagent.model.read import read_model

        return read_model(self)

    def check_whole(self) -> None:
        """A quick look for a file that was cut short. `read` checks everything."""
        root = self.root()
        for buffer in root.tables(4):
            buffer_bytes(buffer, inline=0, offset=1)
        for code in root.tables(1):
            code.scalar(3, "i")
        self.signature()

    @cached_property
    def sha256(self) -> str:
        import hashlib

        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def node_count(self) -> int:
        """Over all subgraphs."""
        return sum(subgraph.span(3)[1] for subgraph in self.root().tables(2))

    @cached_property
    def signature_defs(self) -> list[SignatureDef]:
        """The signatures as the file states them."""

        def tensors(table: Table, slot: int) -> dict[str, int]:
            return {entry.text(0): entry.scalar(1, "I") for entry in table.tables(slot)}

        return [
            SignatureDef(table.text(2), table.scalar(4, "I"), tensors(table, 0), tensors(table, 1))
            for table in self.root().tables(7)
        ]

    def signature(self, key: str | None = None) -> Signature:
        """The named entry point. Without a name: the main subgraph, as `tf.lite.Interpreter.invoke` runs."""
        definitions = self.signature_defs
        if key is None:
            main = (found for found in definitions if found.subgraph == 0)
            definition = next(main, SignatureDef("", 0, {}, {}))
        elif named := [found for found in definitions if found.key == key]:
            definition = named[0]
        else:
            keys = ", ".join(repr(found.key) for found in definitions)
            advice = f"Choose one of {keys}." if keys else "It has none: leave the signature out."
            raise InputError(f"{self.label} has no signature {key!r}. {advice}")
        root = self.root()
        if not root.span(2)[1]:
            raise ModelError(f"{self.label} has no subgraph, so there is nothing to run. Export it again.")
        subgraph = root.item(2, definition.subgraph, "subgraph")
        inputs, outputs = _ports(subgraph, 1, definition.inputs), _ports(subgraph, 2, definition.outputs)
        return Signature(definition.key or None, definition.subgraph, inputs, outputs)

    def attachments(self) -> dict[str, bytes]:
        """The files, such as labels, in the ZIP archive that TFLite's metadata tools append to a model."""
        import zipfile
        import zlib

        source = self.path or io.BytesIO(self.data)
        try:
            if not zipfile.is_zipfile(source):
                return {}
            with zipfile.ZipFile(source) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_ATTACHMENT_BYTES:
                    limit_mb = MAX_ATTACHMENT_BYTES >> 20
                    raise ModelError(f"{self.label} has over {limit_mb} MB of attached files. Remove some.")
                return {member.filename: _unpacked(archive, member) for member in archive.infolist()}
        except ModelError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            RuntimeError,
            EOFError,
            OSError,
            ValueError,
            OverflowError,
        ) as error:
            raise ModelError(f"{self.label} has damaged attached files: {error}. Copy it again.") from None


def _unpacked(archive: "zipfile.ZipFile", member: "zipfile.ZipInfo") -> bytes:
    """No more than the stated size, which Python can promise for these two methods only."""
    import zipfile

    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename!r} is neither stored nor deflated")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def buffer_bytes(table: Table, inline: int, offset: int) -> memoryview:
    """Bytes held in the table or, in models past 2 GB, at an offset (with the size in the next slot)."""
    data = table.blob(inline)
    if not data and (start := table.scalar(offset, "Q")) > 1:
        return table.flat.slice(start, table.scalar(offset + 1, "Q"))
    return data


def tensor_dtype(tensor: Table) -> str:
    number = tensor.scalar(1, "B")
    if number >= len(DTYPES):
        raise tensor.flat.damaged(f"tensor {tensor.text(3)!r} has the unknown type {number}")
    return DTYPES[number]


def _ports(subgraph: Table, slot: int, aliases: dict[str, int]) -> tuple[Port, ...]:
    alias_of = {index: alias for alias, index in aliases.items()}
    ports: dict[str, Port] = {}
    for index in subgraph.numbers(slot):
        tensor = subgraph.item(0, index, "tensor")
        name = tensor.text(3) or f"tensor_{index}"
        while name in ports:
            name += f"_{len(ports)}"
        shape = tensor.numbers(0)
        table = tensor.table(4)
        quantization = (table.numbers(2, "f"), table.numbers(3, "q"), table.scalar(6, "i")) if table else ()
        signature = tensor.numbers(7) or shape
        ports[name] = Port(
            name, alias_of.get(index), index, tensor_dtype(tensor), shape, signature, *quantization
        )
    return tuple(ports.values())
