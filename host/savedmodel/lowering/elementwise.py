"""Element-wise arithmetic, comparisons and activations."""

import functools
import math
from collections.abc import Callable

from edgeagent.values import ELEMENT_BITS
from edgehost.savedmodel.ir.arithmetic import add, binary, cast, divide, multiply, select, subtract, unary
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant, scalar_of
from edgehost.savedmodel.ir.layout import elementwise, expand_dims, reshape
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import Mismatch, NoBuiltin
from edgehost.savedmodel.tracing.node import Node

_UNARY = {
    "Abs": "ABS", "Ceil": "CEIL", "Cos": "COS", "Elu": "ELU", "Exp": "EXP", "Floor": "FLOOR", "Log": "LOG",
    "LogicalNot": "LOGICAL_NOT", "Neg": "NEG", "Relu6": "RELU6", "Rint": "ROUND", "Round": "ROUND",
    "Rsqrt": "RSQRT", "Sigmoid": "LOGISTIC", "Sign": "SIGN", "Sin": "SIN", "Sqrt": "SQRT", "Tanh": "TANH",
}  # fmt: skip
_BINARY = {
    "Add": "ADD", "AddV2": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV", "RealDiv": "DIV",
    "FloorMod": "FLOOR_MOD", "FloorDiv": "FLOOR_DIV", "Maximum": "MAXIMUM", "Minimum": "MINIMUM",
    "SquaredDifference": "SQUARED_DIFFERENCE", "Less": "LESS", "LessEqual": "LESS_EQUAL", "Greater": "GREATER",
    "GreaterEqual": "GREATER_EQUAL", "Equal": "EQUAL", "NotEqual": "NOT_EQUAL", "LogicalAnd": "LOGICAL_AND",
    "LogicalOr": "LOGICAL_OR", "BitwiseXor": "BITWISE_XOR", "RightShift": "RIGHT_SHIFT",
}  # fmt: skip
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _exp(x: Value) -> Value:
    return unary("EXP", x)


def _atan2(y: Value, x: Value) -> Value:
    """The builtin does not broadcast. Multiplying by ones keeps the sign of a zero, which adding would not."""
    if x.known_shape is None or x.known_shape != y.known_shape:
        x, y = multiply(x, binary("POW", y, 0)), multiply(y, binary("POW", x, 0))
    return binary("ATAN2", y, x)


def _cosine_of(sine: Value) -> Value:
    return unary("SQRT", multiply(subtract(1, sine), add(sine, 1)))


def _unless_zero(test: Value, result: Value) -> Value:
    return select(binary("EQUAL", test, 0), 0, result)


def _softplus(x: Value) -> Value:
    """In the form that does not overflow."""
    return add(unary("RELU", x), unary("LOG", add(_exp(multiply(unary("ABS", x), -1)), 1)))


def _selu(x: Value) -> Value:
    negative = unary("ELU", binary("MINIMUM", x, 0))
    return add(multiply(unary("RELU", x), _SELU_SCALE), multiply(negative, _SELU_SCALE * _SELU_ALPHA))


# Formulas for float32 values.
_FORMULAS: dict[str, Callable[..., Value]] = {
    "Acos": lambda x: _atan2(_cosine_of(x), x),
    "Asin": lambda x: _atan2(x, _cosine_of(x)),
    "Atan": lambda x: _atan2(x, constant(1, x.dtype)),
    "Atan2": _atan2,
    "Cosh": lambda x: multiply(add(_exp(x), _exp(unary("NEG", x))), 0.5),
    "DivNoNan": lambda x, y: _unless_zero(y, divide(x, y)),
    "Expm1": lambda x: subtract(_exp(x), 1),
    "Inv": lambda x: divide(1, x),
    "IsFinite": lambda x: binary("LESS", unary("ABS", x), math.inf),
    "IsInf": lambda x: binary("EQUAL", unary("ABS", x), math.inf),
    "IsNan": lambda x: binary("NOT_EQUAL", x, x),
    "Log1p": lambda x: unary("LOG", add(x, 1)),
    "MulNoNan": lambda x, y: _unless_zero(y, multiply(x, y)),
    "Reciprocal": lambda x: divide(1, x),
    "Selu": _selu,
    "Softplus": _softplus,
    "Softsign": lambda x: divide(x, add(unary("ABS", x), 1)),
    "Tan": lambda x: divide(unary("SIN", x), unary("COS", x)),
    "Xdivy": lambda x, y: _unless_zero(x, divide(x, y)),
    "Xlog1py": lambda x, y: _unless_zero(x, multiply(x, unary("LOG", add(y, 1)))),
    "Xlogy": lambda x, y: _unless_zero(x, multiply(x, unary("LOG", y))),
}


@lowers(" ".join(_UNARY))
def _unary(node: Node, x: Value) -> Value:
    if node.op == "Abs" and x.dtype == "int64":
        return binary("MAXIMUM", x, unary("NEG", x))
    return unary(_UNARY[node.op], x)


@lowers(" ".join(_BINARY))
def _binary(node: Node, x: Value, y: Value) -> Value:
    try:
        return elementwise(functools.partial(binary, _BINARY[node.op]), x, y)
    except Mismatch:
        if node.attr("incompatible_shape_error", True):
            raise
        return constant(node.op == "NotEqual", "bool")  # As Python's == and != have it.


@lowers(" ".join(_FORMULAS))
def _formula(node: Node, *inputs: Value) -> Value:
    if inputs[0].dtype not in ("float32", "float64"):
        raise NoBuiltin(f"no builtin computes it for {inputs[0].dtype}")
    return elementwise(_FORMULAS[node.op], *inputs)


@lowers("Relu")
def _relu(node: Node, x: Value) -> Value:
    return binary("MAXIMUM", x, 0) if "int" in x.dtype else unary("RELU", x)


@lowers("LeakyRelu")
def _leaky_relu(node: Node, x: Value) -> Value:
    return emit("LEAKY_RELU", [x], x.known_shape, alpha=node.attr("alpha", 0.2))


@lowers("Square")
def _square(node: Node, x: Value) -> Value:
    return unary("SQUARE", x) if x.dtype == "float32" else multiply(x, x)


@lowers("Pow")
def _power(node: Node, x: Value, y: Value) -> Value:
    return _square(node, x) if scalar_of(y) == 2 and y.rank == 0 else binary("POW", x, y)


@lowers("AddN AccumulateNV2")
def _add_n(node: Node, *terms: Value) -> Value:
    return functools.reduce(add, terms)


@lowers("BiasAdd BiasAddV1")
def _bias_add(node: Node, x: Value, bias: Value) -> Value:
    if node.attr("data_format", "NHWC") == "NCHW":
        bias = reshape(bias, (-1, *[1] * (x.rank - 2)))
    return add(x, bias)


@lowers("ClipByValue")
def _clip(node: Node, x: Value, low: Value, high: Value) -> Value:
    return binary("MAXIMUM", binary("MINIMUM", x, high), low)


@lowers("Select")
def _select(node: Node, condition: Value, x: Value, y: Value) -> Value:
    if condition.rank == 1:  # It chooses whole rows.
        for _ in x.shape[1:]:
            condition = expand_dims(condition, -1)
    return elementwise(select, condition, x, y)


@lowers("SelectV2")
def _select_v2(node: Node, condition: Value, x: Value, y: Value) -> Value:
    return elementwise(select, condition, x, y)


@lowers("Cast")
def _cast(node: Node, x: Value) -> Value:
    if node.attr("Truncate", False) and "float" in x.dtype and "float" in node.attr("DstT"):
        raise NoBuiltin("CAST rounds, and this node truncates")
    return cast(x, node.attr("DstT"))


@lowers("Bitcast")
def _bitcast(node: Node, x: Value) -> Value:
    dtype = node.attr("type")
    if x.dtype not in ELEMENT_BITS or ELEMENT_BITS[x.dtype] != ELEMENT_BITS.get(dtype):
        raise NoBuiltin("it changes the width of the elements")
    return emit("BITCAST", [x], x.known_shape, dtype)


@lowers("Bucketize")
def _bucketize(node: Node, x: Value) -> Value:
    return emit("BUCKETIZE", [x], x.known_shape, "int32", boundaries=node.attr("boundaries"))
