"""What a model says about its own inputs and outputs. Numbers are slots in TFLite's metadata_schema.fbs."""

from dataclasses import dataclass

from edgeagent.model.file import ModelFile, Signature, buffer_bytes
from edgeagent.model.flat import Flat, Table

METADATA_NAME = "TFLITE_METADATA"

_NORMALIZATION_OPTIONS = 1
_AUDIO_PROPERTIES = 4
_LABEL_FILE_TYPES = (2, 3)  # Labels along an axis, and labels of values.


@dataclass(frozen=True)
class PortMetadata:
    name: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    sample_rate: int | None = None
    label_file: str | None = None  # Among the model's attachments.


def metadata_bytes(model: ModelFile) -> memoryview | None:
    root = model.root()
    for entry in root.tables(6):
        if entry.text(0) == METADATA_NAME:
            return buffer_bytes(root.item(4, entry.scalar(1, "I"), "buffer"), inline=0, offset=1)
    return None


def read_metadata(model: ModelFile, signature: Signature) -> tuple[list[PortMetadata], list[PortMetadata]]:
    """An entry for each input and for each output. Metadata describes the main subgraph only."""
    data = metadata_bytes(model) if signature.subgraph == 0 else None
    subgraphs = Flat(data, f"The metadata of {model.label}").table(0).tables(3) if data else []

    def entries(slot: int, count: int) -> list[PortMetadata]:
        tables = subgraphs[0].tables(slot) if subgraphs else []
        return list(map(_port, tables)) if len(tables) == count else [PortMetadata()] * count

    return entries(2, len(signature.inputs)), entries(3, len(signature.outputs))


def _port(table: Table) -> PortMetadata:
    units = (unit.table(1) for unit in table.tables(4) if unit.scalar(0, "B") == _NORMALIZATION_OPTIONS)
    normalization = next(units, None)
    content = table.table(3)
    audio = content.table(1) if content and content.scalar(0, "B") == _AUDIO_PROPERTIES else None
    label_files = (file.text(0) for file in table.tables(6) if file.scalar(2, "B") in _LABEL_FILE_TYPES)
    return PortMetadata(
        name=table.text(0),
        mean=normalization.numbers(0, "f") if normalization else (),
        std=normalization.numbers(1, "f") if normalization else (),
        sample_rate=(audio.scalar(0, "I") or None) if audio else None,
        label_file=next(label_files, None),
    )
