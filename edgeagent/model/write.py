"""From `graph` objects to a .tflite file. Weights follow the tables, so they are never copied on the way."""

import io
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import flatbuffers

from edgeagent.atomic import staged_file
from edgeagent.model.file import ModelFile
from edgeagent.model.flat import Flat
from edgeagent.model.graph import DTYPES, Model, Node, Quantization, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import CUSTOM_PREFIX, OPTIONS, OPTIONS_2, QUANTIZATION_DETAILS, schema
from edgeagent.values import Bytes

ALIGNMENT = 64
TAIL_BYTES = 16  # XNNPACK reads this far past the end of a tensor.
MAX_INLINE_BYTES = 2**31 - 2**26  # A FlatBuffer ends at 2 GB; past this, buffers are named by file offset.

_UNION_TYPES = {
    kind: number for union in (OPTIONS, OPTIONS_2, QUANTIZATION_DETAILS) for number, kind in union.items()
}
_SECOND_UNION = set(OPTIONS_2.values())


def write_model(model: Model, attachments: Mapping[str, bytes] | None = None) -> ModelFile:
    """The model as a file in memory. `attachments` are the files that its metadata refers to."""
    file = io.BytesIO()
    _write(file, model, attachments)
    return ModelFile(file.getvalue())


def save_model(model: Model, path: Path, attachments: Mapping[str, bytes] | None = None) -> None:
    with staged_file(path) as file:
        _write(file, model, attachments)


def _write(file: BinaryIO, model: Model, attachments: Mapping[str, bytes] | None) -> None:
    file.writelines(_Writer().chunks(model))
    if attachments:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in attachments.items():
                archive.writestr(zipfile.ZipInfo(name), content)


class _Writer:
    def __init__(self) -> None:
        self._buffers: list[memoryview] = []
        self._buffer_numbers: dict[int, int] = {}
        self._codes: dict[tuple[str, int], int] = {}

    def chunks(self, model: Model) -> list[Bytes]:
        root = schema.ModelT(version=3, description=model.description)
        root.subgraphs = [self._subgraph(subgraph) for subgraph in model.subgraphs]
        root.signatureDefs = [_signature(signature) for signature in model.signatures]
        root.metadata = [schema.MetadataT(name, self._buffer(data)) for name, data in model.metadata.items()]
        root.operatorCodes = [_operator_code(op, version) for op, version in self._codes]
        inline = sum(len(buffer) + ALIGNMENT for buffer in self._buffers) <= MAX_INLINE_BYTES
        placeholder = schema.BufferT(data=[]) if inline else schema.BufferT(offset=1, size=1)
        root.buffers = [schema.BufferT(), *[placeholder] * len(self._buffers)]
        builder = flatbuffers.Builder(1 << 16)
        builder.Finish(root.Pack(builder), b"TFL3")
        return self._append_buffers(builder.Output(), inline)

    def _append_buffers(self, tables: bytearray, inline: bool) -> list[Bytes]:
        """Lay the buffers out after the tables, and point the placeholders at them."""
        placeholders = Flat(memoryview(tables), "The model").table(0).tables(4)[1:]
        chunks: list[Bytes] = [tables]
        end = len(tables)
        for placeholder, buffer in zip(placeholders, self._buffers, strict=True):
            padding = -(end + 4) % ALIGNMENT
            start = end + padding + 4
            if inline:
                struct.pack_into("<I", tables, placeholder.field(0), start - 4 - placeholder.field(0))
            else:
                struct.pack_into("<Q", tables, placeholder.field(1), start)
                struct.pack_into("<Q", tables, placeholder.field(2), len(buffer))
            chunks += bytes(padding) + struct.pack("<I", len(buffer) if inline else 0), buffer
            end = start + len(buffer)
        return [*chunks, bytes(TAIL_BYTES)]

    def _buffer(self, data: Bytes | None) -> int:
        if not data:
            return 0
        if id(data) not in self._buffer_numbers:
            self._buffers.append(memoryview(data).cast("B"))
            self._buffer_numbers[id(data)] = len(self._buffers)
        return self._buffer_numbers[id(data)]

    def _subgraph(self, subgraph: Subgraph) -> Any:
        return schema.SubGraphT(
            tensors=[self._tensor(tensor) for tensor in subgraph.tensors],
            inputs=subgraph.inputs,
            outputs=subgraph.outputs,
            operators=[self._node(node) for node in subgraph.nodes],
            name=subgraph.name,
        )

    def _tensor(self, tensor: Tensor) -> Any:
        return schema.TensorT(
            shape=tensor.shape,
            type=DTYPES.index(tensor.dtype),
            buffer=self._buffer(tensor.data),
            name=tensor.name,
            quantization=tensor.quantization and _quantization(tensor.quantization),
            isVariable=tensor.is_variable,
            sparsity=tensor.sparsity,
            shapeSignature=tensor.shape_signature,
            hasRank=tensor.has_rank,
            variantTensors=tensor.variant_tensors,
        )

    def _node(self, node: Node) -> Any:
        operator = schema.OperatorT(
            opcodeIndex=self._codes.setdefault((node.op, node.version), len(self._codes)),
            inputs=node.inputs,
            outputs=node.outputs,
            customOptions=bytes(node.custom_options) or None,
            mutatingVariableInputs=node.mutating_inputs or None,
            intermediates=node.intermediates or None,
        )
        kind = type(node.options)
        if kind in _SECOND_UNION:
            operator.builtinOptions2Type, operator.builtinOptions2 = _UNION_TYPES[kind], node.options
        elif node.options is not None:
            operator.builtinOptionsType, operator.builtinOptions = _UNION_TYPES[kind], node.options
        return operator


def _quantization(quantization: Quantization) -> Any:
    return schema.QuantizationParametersT(
        scale=quantization.scales or None,
        zeroPoint=quantization.zero_points or None,
        detailsType=_UNION_TYPES.get(type(quantization.details), 0),
        details=quantization.details,
        quantizedDimension=quantization.axis,
    )


def _operator_code(op: str, version: int) -> Any:
    custom = op.removeprefix(CUSTOM_PREFIX) if op.startswith(CUSTOM_PREFIX) else None
    code = getattr(schema.BuiltinOperator, op if custom is None else "CUSTOM")
    old_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(old_code, custom, version, code)


def _signature(signature: SignatureDef) -> Any:
    return schema.SignatureDefT(
        inputs=[schema.TensorMapT(name, index) for name, index in signature.inputs.items()],
        outputs=[schema.TensorMapT(name, index) for name, index in signature.outputs.items()],
        signatureKey=signature.key,
        subgraphIndex=signature.subgraph,
    )
