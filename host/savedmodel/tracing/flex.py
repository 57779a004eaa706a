"""Flex operators: TensorFlow's own, carried in a LiteRT model as custom operators."""

import struct
from collections.abc import Sequence

import numpy as np
from flatbuffers.flexbuffers import BitWidth, Type

from edgeagent.errors import Unsupported
from edgeagent.model import graph as model
from edgeagent.model.schema import CUSTOM_PREFIX
from edgehost.savedmodel.ir.dims import from_sizes
from edgehost.savedmodel.ir.emit import MAX_FOLD_GROWTH
from edgehost.savedmodel.ir.graph import Op, Value, constant, current_graph
from edgehost.savedmodel.messages.schema import message_class
from edgehost.savedmodel.refusal import Refused
from edgehost.savedmodel.tracing.handles import Traced, Unusable
from edgehost.savedmodel.tracing.node import Node

FLEX_PREFIX = CUSTOM_PREFIX + "Flex"

_NOT_PORTABLE = {
    **dict.fromkeys(
        ["PyFunc", "PyFuncStateless", "EagerPyFunc"], "it calls Python code that is not in the file"
    ),
    "XlaCallModule": "it holds StableHLO; export from TensorFlow operators, as Keras's TensorFlow back end does",
    **dict.fromkeys(["Switch", "RefSwitch", "Enter", "RefEnter"], "its branch or loop has no proper end"),
}
# Their outputs have the shape of their first input, of which more may be known than TensorFlow recorded.
_SAME_SHAPE = {
    "Acosh", "AdjustContrastv2", "AdjustHue", "AdjustSaturation", "Angle", "AsString", "Asinh", "Atanh", "Cast", "Conj",
    "Cumprod", "Digamma", "Erf", "Erfc", "Erfinv", "FFT", "FFT2D", "HSVToRGB", "IFFT", "IFFT2D", "Invert", "Lgamma",
    "MatrixInverse", "RGBToHSV", "Roll", "Sinh", "StaticRegexReplace", "StringLower", "StringStrip",
    "StringToHashBucketFast", "StringToNumber", "StringUpper",
}  # fmt: skip


def emit_flex(node: Node, inputs: Sequence[Value], reason: str) -> Sequence[Traced]:
    if node.op in _NOT_PORTABLE:
        raise Refused(_NOT_PORTABLE[node.op])
    dtypes = [dtype for _, dtype in node.outputs()]
    if "resource" in dtypes:
        return [Unusable(f"it uses the resource {node.name!r}, and {node.op} cannot be converted")] * len(
            dtypes
        )
    outputs = []
    for position, dtype in enumerate(dtypes):
        sizes = node.recorded_shape(position)
        shape = None if sizes is None else from_sizes(sizes)
        outputs.append(Value(dtype, inputs[0].known_shape if node.op in _SAME_SHAPE else shape))
    options = _string_vector([node.op.encode(), _node_def(node, len(inputs))])
    op = Op(FLEX_PREFIX + node.op, list(inputs), outputs, has_effect=not outputs, custom_options=options)
    op.flex_reason = reason
    return _folded(op) or list(current_graph().add(op))


def _folded(op: Op) -> list[Value]:
    """The results, if they are constants that a numpy kernel can compute now."""
    is_random = "Random" in op.kind or op.kind.endswith("Multinomial")
    if is_random or any(value.array is None for value in op.inputs):
        return []
    tensors = [model.Tensor("", value.dtype, ()) for value in (*op.inputs, *op.outputs)]
    if not op.outputs or any(tensor.dtype == "variant" for tensor in tensors):
        return []
    from edgeagent.flex.own import OwnNode
    from edgeagent.flex.threads import Threads

    indices, arrays = tuple(range(len(tensors))), [value.constant for value in op.inputs]
    node = model.Node(op.kind, indices[: len(arrays)], indices[len(arrays) :], None, op.custom_options)
    try:
        with np.errstate(all="ignore"):
            results = OwnNode(node, tensors, {}, Threads(1)).run(list(arrays))
    except Unsupported, ValueError, LookupError, MemoryError:
        return []  # It may lie in a branch that never runs.
    if sum(result.size for result in results) > sum(array.size for array in arrays) + MAX_FOLD_GROWTH:
        return []
    return [constant(result, value.dtype) for result, value in zip(results, op.outputs, strict=True)]


def _node_def(node: Node, input_count: int) -> bytes:
    message = message_class("NodeDef")(name=node.op, op=node.op, input=[""] * input_count)
    defaults = {
        attr.name: attr.default_value for attr in node.definition.attr if attr.HasField("default_value")
    }
    for name, value in (defaults | dict(node.message.attr)).items():
        if value.HasField("func") or value.list.func:
            raise Refused("it has no builtin, and a Flex operator cannot call a function")
        if not name.startswith("_"):
            message.attr[name].CopyFrom(value)
    return message.SerializeToString(deterministic=True)


def _string_vector(strings: list[bytes]) -> bytes:
    """A FlexBuffer, all of 32-bit width. The library's builder takes only text, and a NodeDef is binary."""
    data, starts = b"", []
    for string in strings:
        starts.append(len(data) + 4)
        data += struct.pack("<I", len(string)) + string + bytes(4 - len(string) % 4)
    data += struct.pack("<I", len(strings))
    vector_start = len(data)
    for start in starts:
        data += struct.pack("<I", len(data) - start)
    data += bytes([Type.Pack(Type.STRING, BitWidth.W32)] * len(strings)) + bytes(-len(strings) % 4)
    return data + struct.pack("<IBB", len(data) - vector_start, Type.Pack(Type.VECTOR, BitWidth.W32), 4)
