"""Element-wise operators and reductions. A plain number stands for a scalar of the other operand's type."""

from collections.abc import Iterable
from functools import partial

from edgeagent.model.graph import DTYPES
from edgehost.savedmodel.ir import builtins
from edgehost.savedmodel.ir.dims import Shape, broadcast, checked_axis
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.refusal import NoBuiltin

Operand = Value | float

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_NEUTRAL = {"ADD": 0, "SUB": 0, "MUL": 1, "DIV": 1, "POW": 1, "LOGICAL_AND": True, "LOGICAL_OR": False}
_COMMUTATIVE = ("ADD", "MUL", "MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR")
_SMALL_INTEGERS = ("uint8", "int8", "int16", "uint16")


def unary(kind: str, x: Value) -> Value:
    return emit(kind, [x], x.known_shape)


def binary(kind: str, left: Operand, right: Operand) -> Value:
    """Of two operands that may change places, a constant comes second."""
    x, y = _values(left, right)
    if kind in _COMMUTATIVE and x.array is not None and y.array is None:
        x, y = y, x
    shape = _broadcast_shape(x, y)
    keeps_shape = y.known_shape == () or (shape is not None and shape == x.known_shape)
    if kind in _NEUTRAL and keeps_shape and y.array is not None and (y.array == _NEUTRAL[kind]).all():
        return x
    if x.dtype in _SMALL_INTEGERS and not builtins.accepts(kind, x.dtype):
        result = binary(kind, cast(x, "int32"), cast(y, "int32"))
        return result if kind in COMPARISONS else cast(result, x.dtype)
    return emit(kind, [x, y], shape, "bool" if kind in COMPARISONS else x.dtype)


add = partial(binary, "ADD")
subtract = partial(binary, "SUB")
multiply = partial(binary, "MUL")
divide = partial(binary, "DIV")


def select(condition: Value, left: Operand, right: Operand) -> Value:
    x, y = _values(left, right)
    shape = _broadcast_shape(condition, x, y)
    if condition.array is not None:
        if condition.array.all() and shape is not None and x.shape == shape:
            return x
        if not condition.array.any() and shape is not None and y.shape == shape:
            return y
    return emit("SELECT_V2", [condition, x, y], shape, x.dtype)


def cast(x: Value, dtype: str) -> Value:
    if dtype == x.dtype:
        return x
    if x.array is not None and x.dtype == "bfloat16":
        return cast(constant(x.array, "float32"), dtype)
    if dtype not in builtins.CASTABLE or x.dtype not in DTYPES:
        raise NoBuiltin(f"CAST cannot make {dtype} from {x.dtype}")
    return emit("CAST", [x], x.known_shape, dtype)


def reduce(kind: str, x: Value, axes: Iterable[int], keep_dims: bool = False) -> Value:
    reduced = sorted({checked_axis(axis, x.rank) for axis in axes})
    if not reduced:
        return x
    if x.dtype in _SMALL_INTEGERS:
        return cast(reduce(kind, cast(x, "int32"), reduced, keep_dims), x.dtype)
    shape = [
        1 if axis in reduced else dim for axis, dim in enumerate(x.shape) if keep_dims or axis not in reduced
    ]
    return emit(kind, [x, constant(reduced)], tuple(shape), keepDims=keep_dims)


def _values(*operands: Operand) -> list[Value]:
    dtype = next(operand.dtype for operand in operands if isinstance(operand, Value))
    return [operand if isinstance(operand, Value) else constant(operand, dtype) for operand in operands]


def _broadcast_shape(*values: Value) -> Shape | None:
    if any(value.known_shape is None for value in values):
        return None
    return broadcast(*(value.shape for value in values))
