"""Operators that work on each element alone."""

import math
from typing import Any

import numpy as np

from edgeagent.flex.registry import Site, flex, flex_table
from edgeagent.kernels.operators import activations, arithmetic, conversion
from edgeagent.kernels.operators.comparison import select_rows
from edgeagent.kernels.operators.elementary import erfc, rsqrt

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_LEAKY_SLOPE = float(np.float32(0.2))  # Attributes are float32, whatever the tensor's type.
_ERF_SERIES_REACH = 0.25
_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(10)]


def _erf(values: np.ndarray) -> np.ndarray:
    """Near zero, 1 - erfc loses its digits, so the Taylor series serves there."""
    squares, series = np.square(values), np.zeros_like(values)
    for coefficient in reversed(_ERF_SERIES if values.dtype == np.float64 else _ERF_SERIES[:4]):
        series = series * squares + coefficient
    return np.where(squares < _ERF_SERIES_REACH**2, series * values, 1 - erfc(values))


def _log_gamma(value: float) -> float:
    return math.inf if value <= 0 and value == np.floor(value) else math.lgamma(value)


def _selu(values: np.ndarray) -> np.ndarray:
    return _SELU_SCALE * np.where(values < 0, _SELU_ALPHA * activations.elu(values), values)


def _complex(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


flex_table(
    {
        "Abs ComplexAbs": np.abs,
        "Acos": np.arccos,
        "Acosh": np.arccosh,
        "Angle": lambda values: np.angle(values),
        "Asin": np.arcsin,
        "Asinh": np.arcsinh,
        "Atan": np.arctan,
        "Atanh": np.arctanh,
        "Ceil": np.ceil,
        "Conj": np.conjugate,
        "Cos": np.cos,
        "Cosh": np.cosh,
        "Elu": activations.elu,
        "Erf": _erf,
        "Erfc": erfc,
        "Exp": np.exp,
        "Expm1": np.expm1,
        "Floor": np.floor,
        "Imag": np.imag,
        "Invert": np.invert,
        "IsFinite": np.isfinite,
        "IsInf": np.isinf,
        "IsNan": np.isnan,
        "LeakyRelu": lambda values, *, alpha=_LEAKY_SLOPE: activations.leaky_relu(values, alpha),
        "Lgamma": lambda values: np.vectorize(_log_gamma, [values.dtype])(values),
        "Log": np.log,
        "Log1p": np.log1p,
        "LogicalNot": np.logical_not,
        "Neg": np.negative,
        "Real": np.real,
        "Reciprocal": np.reciprocal,
        "Relu": lambda values: np.maximum(values, 0),
        "Relu6": lambda values: values.clip(0, 6),
        "Rint Round": lambda values: values.round(),
        "Rsqrt": rsqrt,
        "Selu": _selu,
        "Sigmoid": activations.logistic,
        "Sign": np.sign,
        "Sin": np.sin,
        "Sinh": np.sinh,
        "Softplus": lambda values: np.logaddexp(values, 0),
        "Softsign": lambda values: values / (1 + np.abs(values)),
        "Sqrt": np.sqrt,
        "Square": np.square,
        "Tan": np.tan,
        "Tanh": np.tanh,
    },
    is_elementwise=True,
)

flex_table(
    {
        "Add AddV2": np.add,
        "AddN": arithmetic.add_n,
        "Atan2": np.arctan2,
        "BitwiseAnd": np.bitwise_and,
        "BitwiseOr": np.bitwise_or,
        "BitwiseXor": np.bitwise_xor,
        "ClipByValue": lambda values, low, high: np.maximum(np.minimum(values, high), low),
        "Complex": _complex,
        "Div RealDiv": arithmetic.divide,
        "DivNoNan": lambda left, right: np.where(right == 0, 0, left / right),
        "FloorDiv": arithmetic.floor_divide,
        "FloorMod": arithmetic.floor_mod,
        "Greater": np.greater,
        "GreaterEqual": np.greater_equal,
        "LeftShift": lambda values, counts: values << np.clip(counts, 0, 8 * values.itemsize - 1),
        "Less": np.less,
        "LessEqual": np.less_equal,
        "LogicalAnd": np.logical_and,
        "LogicalOr": np.logical_or,
        "Maximum": np.maximum,
        "Minimum": np.minimum,
        "Mod TruncateMod": np.fmod,
        "Mul": np.multiply,
        "MulNoNan": lambda left, right: np.where(right == 0, 0, left * right),
        "Pow": np.power,
        "RightShift": arithmetic.right_shift,
        "Select": select_rows,
        "SelectV2": lambda condition, chosen, other: np.where(condition, chosen, other),
        "SquaredDifference": lambda left, right: (left - right) * np.conjugate(left - right),
        "Sub": np.subtract,
        "Xdivy": lambda left, right: np.where(left == 0, 0, left / right),
        "Xlogy": lambda left, right: np.where(left == 0, 0, left * np.log(right)),
    }
)


@flex("TruncateDiv")
def _truncate_divide(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    quotient = arithmetic.divide(dividend, divisor)
    return np.trunc(quotient) if quotient.dtype.kind == "f" else quotient


@flex("Equal")
def _equal(left: np.ndarray, right: np.ndarray, *, incompatible_shape_error: bool = True) -> Any:
    sizes = zip(reversed(left.shape), reversed(right.shape), strict=False)
    if not incompatible_shape_error and any(one != other and 1 not in (one, other) for one, other in sizes):
        return False
    return np.equal(left, right)


@flex("NotEqual")
def _not_equal(left: np.ndarray, right: np.ndarray, *, incompatible_shape_error: bool = True) -> Any:
    return np.logical_not(_equal(left, right, incompatible_shape_error=incompatible_shape_error))


@flex("Cast", only={"Truncate": lambda truncates: not truncates})
def _cast(values: np.ndarray, *, site: Site) -> np.ndarray:
    return conversion.cast(values, site.dtypes[0])


@flex("Bitcast", is_literal=True)
def _bitcast(values: np.ndarray, *, site: Site) -> np.ndarray:
    return conversion.bitcast(values, site.dtypes[0])
