"""Fourier transforms, complex numbers and random numbers."""

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import cast
from edgehost.savedmodel.ir.emit import emit, emit_stateful
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node

_PARTS = {"Real": "REAL", "Imag": "IMAG", "ComplexAbs": "COMPLEX_ABS"}
_RANDOM = {"RandomUniform": "RANDOM_UNIFORM", "RandomStandardNormal": "RANDOM_STANDARD_NORMAL"}


@lowers("RFFT RFFT2D")
def _real_fft(node: Node, x: Value, lengths: Value) -> Value:
    sizes = lengths.constant.tolist()
    if any(size.bit_count() != 1 for size in sizes) or node.attr("Tcomplex", "complex64") != "complex64":
        raise NoBuiltin("RFFT2D takes only float32, and lengths that are powers of two")
    if node.op == "RFFT":
        x, sizes = layout.expand_dims(x, -2), [1, *sizes]
    result = emit("RFFT2D", [x, constant(sizes)], (*x.shape[:-2], sizes[0], sizes[1] // 2 + 1), "complex64")
    return layout.squeeze(result, [-2]) if node.op == "RFFT" else result


@lowers(" ".join(_PARTS))
def _part(node: Node, x: Value) -> Value:
    return emit(_PARTS[node.op], [x], x.known_shape, "float32")


@lowers(" ".join(_RANDOM))
def _random(node: Node, sizes: Value) -> Value:
    if node.attr("dtype") != "float32":
        raise NoBuiltin("the builtin makes only float32")
    result = ("float32", layout.shape_in(sizes))
    return emit_stateful(_RANDOM[node.op], [cast(sizes, "int32")], [result], **_seeds(node))[0]


@lowers("Multinomial")
def _multinomial(node: Node, logits: Value, count: Value) -> Value:
    result = (node.attr("output_dtype", "int64"), (logits.shape[0], layout.dim_in(count)))
    return emit_stateful("MULTINOMIAL", [logits, count], [result], **_seeds(node))[0]


def _seeds(node: Node) -> dict[str, int]:
    return {name: node.attr(name, 0) for name in ("seed", "seed2")}
