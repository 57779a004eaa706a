"""From a .tflite file to `graph` objects. Numbers passed to `Table` are slots in LiteRT's schema.fbs."""

import struct
from typing import Any

from edgeagent.errors import ModelError
from edgeagent.model.file import ModelFile, buffer_bytes, tensor_dtype
from edgeagent.model.flat import Table
from edgeagent.model.graph import OMITTED, Model, Node, Quantization, Subgraph, Tensor
from edgeagent.model.schema import (
    CUSTOM_PREFIX,
    OPERATOR_NAMES,
    OPTIONS,
    OPTIONS_2,
    QUANTIZATION_DETAILS,
    schema,
)
from edgeagent.values import byte_size

MAX_RANK = 32


def read_model(file: ModelFile) -> Model:
    root = file.root()
    if (version := root.scalar(0, "I")) != 3:
        raise ModelError(f"{file.label} has schema version {version}; only 3 exists. Export it again.")
    if root.span(9)[1]:
        raise ModelError(f"{file.label} keeps its weights in other files. Export it as a single file.")
    buffers = [buffer_bytes(table, inline=0, offset=1) or None for table in root.tables(4)] or [None]
    codes = [_operator_code(table) for table in root.tables(1)]
    subgraphs = [_subgraph(table, buffers, codes) for table in root.tables(2)]
    for signature in file.signature_defs:
        tensors = _pick(root, subgraphs, signature.subgraph, "subgraph").tensors
        for index in (*signature.inputs.values(), *signature.outputs.values()):
            _pick(root, tensors, index, "tensor")
    metadata = {
        table.text(0): _pick(root, buffers, table.scalar(1, "I"), "buffer") or b"" for table in root.tables(6)
    }
    # A ModelFile of its own gives signatures that the caller may edit.
    return Model(subgraphs, ModelFile(file.data, file.path).signature_defs, metadata, root.text(3))


def _pick(table: Table, items: list[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise table.flat.damaged(f"it refers to {what} {index} but has only {len(items)}")
    return items[index]


def _schema_object(table: Table | None, kind: Any) -> Any:
    if table is None or kind is None:
        return None
    try:
        return kind.InitFromBuf(table.flat.view, table.position)
    except (struct.error, TypeError, ValueError, IndexError, OverflowError):
        raise table.flat.damaged(f"its {kind.__name__[:-1]} cannot be read") from None


def _operator_code(table: Table) -> tuple[str, int]:
    code = max(table.scalar(0, "b"), table.scalar(3, "i"))
    if code == schema.BuiltinOperator.CUSTOM:
        name = CUSTOM_PREFIX + table.text(1)
    elif code in OPERATOR_NAMES:
        name = OPERATOR_NAMES[code]
    else:
        raise ModelError(
            f"{table.flat.label} uses operator {code}, which is newer than this LiteRT. "
            "Export it with an older converter."
        )
    return name, table.scalar(2, "i", 1)


def _subgraph(table: Table, buffers: list[memoryview | None], codes: list[tuple[str, int]]) -> Subgraph:
    tensors = [_tensor(entry, buffers) for entry in table.tables(0)]
    nodes = [_node(entry, codes) for entry in table.tables(3)]
    subgraph = Subgraph(tensors, nodes, table.numbers(1), table.numbers(2), table.text(4))
    used = {index for node in nodes for index in (*node.inputs, *node.outputs, *node.intermediates)}
    for index in (used - {OMITTED}).union(subgraph.inputs, subgraph.outputs):
        _pick(table, tensors, index, "tensor")
    return subgraph


def _tensor(table: Table, buffers: list[memoryview | None]) -> Tensor:
    shape = table.numbers(0)
    variants = [_schema_object(entry, schema.VariantSubTypeT) for entry in table.tables(9)]
    tensor = Tensor(
        name=table.text(3),
        dtype=tensor_dtype(table),
        shape=shape,
        data=_pick(table, buffers, table.scalar(2, "I"), "buffer"),
        quantization=_quantization(table.table(4)),
        shape_signature=table.numbers(7) or None,
        is_variable=bool(table.scalar(5, "B")),
        has_rank=bool(shape or table.scalar(8, "B")),
        sparsity=_schema_object(table.table(6), schema.SparsityParametersT),
        variant_tensors=variants or None,
    )
    if len(shape) > MAX_RANK:
        raise table.flat.damaged(f"tensor {tensor.name!r} has {len(shape)} axes, and the limit is {MAX_RANK}")
    is_dense = tensor.sparsity is None
    if tensor.data is not None and is_dense and len(tensor.data) < (byte_size(tensor.dtype, shape) or 0):
        raise table.flat.damaged(f"tensor {tensor.name!r} has fewer bytes than its shape needs")
    return tensor


def _quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    scales = table.numbers(2, "f")
    details = _schema_object(table.table(5), QUANTIZATION_DETAILS.get(table.scalar(4, "B")))
    if not scales and details is None:
        return None
    return Quantization(scales, table.numbers(3, "q"), table.scalar(6, "i"), details)


def _node(table: Table, codes: list[tuple[str, int]]) -> Node:
    op, version = _pick(table, codes, table.scalar(0, "I"), "operator code")
    options = _schema_object(table.table(4), OPTIONS.get(table.scalar(3, "B")))
    if options is None:
        options = _schema_object(table.table(12), OPTIONS_2.get(table.scalar(11, "B")))
    return Node(
        op=op,
        inputs=table.numbers(1),
        outputs=table.numbers(2),
        options=options,
        custom_options=buffer_bytes(table, inline=5, offset=9) or b"",
        version=version,
        intermediates=table.numbers(8),
        mutating_inputs=table.numbers(7, "?"),
    )
