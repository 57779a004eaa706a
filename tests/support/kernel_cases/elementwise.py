"""Operators that work value by value, or along one axis."""

import numpy as np

from edgeagent.model.graph import Quantization
from edgeagent.model.schema import schema
from support.kernel_cases.case import BUILTIN, I8, I16, I32, I64, QUANTIZED, U8, F, recipe, scaled

LONG = (4, 100)  # Enough values to reach most entries of a table.


def binary(case, *dtypes):
    dtype = case.pick(*dtypes)
    left, right = case.broadcastable()
    case.data(dtype, left)
    case.given(case.values(dtype, right), case.quantization(dtype))
    case.result(dtype, case.quantization(dtype, 8))
    if hasattr(case.node.options, "fusedActivationFunction"):
        case.options(fusedActivationFunction=case.number(0, 3))


recipe("SQUARED_DIFFERENCE", F, I32, I8)(binary)
recipe("BITWISE_XOR RIGHT_SHIFT", U8, I8, I16, I32, "uint16", "uint32")(binary)


@recipe("ADD SUB")
def add(case):
    if case.number(0, 7):
        return binary(case, F, I32, I64, *QUANTIZED)
    shape = case.shape()
    for scale in case.rng.permutation([2**-12, 2.0 ** -case.number(12, 15)]):
        case.data(I16, shape, scaled(scale))
    case.result(I16, scaled(2**-12))


@recipe("PRELU")
def prelu(case):
    dtype, shape = case.pick(F, *QUANTIZED), case.pick((3, 20, 20), case.shape())
    slopes = I8 if dtype == I16 else dtype
    case.data(dtype, shape)
    case.given(case.values(slopes, case.pick(shape, shape[-1:])), case.quantization(slopes, 0.5))
    case.result(dtype)


@recipe("MUL")
def mul(case):
    if case.number(0, 7):
        return binary(case, F, I32, I64, *QUANTIZED)
    dtype = case.pick("complex64", I16)
    for _ in range(2):
        case.data(dtype, LONG, scaled(2**-15) if dtype == I16 else None)
    case.result(*((I8, scaled(2**-7)) if dtype == I16 else (dtype,)))


@recipe("DIV", F, I32, U8, I8)
@recipe("FLOOR_DIV FLOOR_MOD", F, I32, I16, I8)
def division(case, *dtypes):
    dtype = case.pick(*dtypes)
    left, right = case.broadcastable()
    case.data(dtype, left, low=-127 if dtype == I8 else None)
    quantization = case.quantization(dtype)
    divisors = case.values(dtype, right)
    forbidden = [0, *(quantization.zero_points if quantization else ())]
    divisors[np.isin(divisors, forbidden)] = 7 if 7 not in forbidden else 9
    case.given(divisors, quantization)
    # With a coarser output, LiteRT shifts by more than a word's width, which C leaves undefined.
    case.result(dtype, case.quantization(dtype, 0.01))
    if case.node.op == "DIV":
        case.options(fusedActivationFunction=case.number(0, 3))


@recipe("MAXIMUM MINIMUM", True, F, I32, I64, *QUANTIZED)
@recipe("LOGICAL_AND LOGICAL_OR", True, "bool")
@recipe("ATAN2", False, F, "float64")
@recipe("STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", False, F, I32, I64)
def on_one_scale(case, broadcasts, *dtypes):
    left, right = case.broadcastable() if broadcasts else [case.shape()] * 2
    first = case.data(case.pick(*dtypes), left)
    case.like(first, right)
    case.result_like(first)


@recipe("POW")
def power(case):
    dtype = case.pick(F, I32)
    left, right = case.broadcastable()
    case.data(dtype, left, low=1, high=6)
    case.data(dtype, right, low=0, high=5)
    case.result(dtype)


@recipe("ADD_N")
def add_n(case):
    dtype, shape = case.pick(F, I32), case.shape()
    for _ in range(case.number(2, 4)):
        case.data(dtype, shape)
    case.result(dtype)


@recipe("EQUAL NOT_EQUAL", "bool", "string")
@recipe("LESS LESS_EQUAL GREATER GREATER_EQUAL")
def comparison(case, *more):
    dtype = case.pick(F, I32, I64, U8, I8, *more)
    for shape in case.broadcastable():
        case.data(dtype, shape or (1,))
    case.result("bool")


@recipe("SELECT SELECT_V2")
def select(case):
    shape = case.shape()
    left, right = case.broadcastable() if case.node.op == "SELECT_V2" else (shape, shape)
    case.data("bool", case.pick(left, right) if case.node.op == "SELECT_V2" else case.pick(shape, shape[:1]))
    first = case.data(case.pick(F, I32, I64, "bool", *QUANTIZED), left)
    case.like(first, right)
    case.result_like(first, shape=np.broadcast_shapes(left, right))


@recipe("SIN COS", F, "float16")
@recipe("SQUARE FLOOR", F)
@recipe("NEG", F, I32, I64)
@recipe("SIGN", F, I32, "float64")
@recipe("LOGICAL_NOT", "bool")
@recipe("ABS", F, I8, I16, I32)
@recipe("EXP", F, I8, I16)
@recipe("RELU RELU6 GELU LEAKY_RELU", F, *QUANTIZED)
@recipe("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", F, U8, I8)
def unary(case, *dtypes):
    dtype = case.pick(*dtypes)
    case.data(dtype, case.pick(LONG, case.shape(0)))
    case.result(dtype)
    if case.node.op == "GELU":
        case.options(approximate=case.flip())
    if case.node.op == "LEAKY_RELU":
        case.options(alpha=case.real(0.01, 2) * case.pick(1, 1, -1))


@recipe("CEIL ROUND", F)
@recipe("ELU", F, I8)
def unary_without_reference(case, *dtypes):
    case.resolver = BUILTIN
    dtype = case.pick(*dtypes)
    values = case.values(dtype, LONG)
    case.given(np.round(values * 4) / 4 if dtype == F else values, case.quantization(dtype), False)
    case.result(dtype)


@recipe("LOG SQRT RSQRT")
def of_positive(case):
    dtype = case.pick(F, I8, I16)
    quantization = case.quantization(dtype)
    case.data(dtype, LONG, quantization, low=quantization.zero_points[0] if quantization else 0.01)
    case.result(dtype)


@recipe("LOGISTIC TANH")
def sigmoid(case):
    dtype = case.pick(F, *QUANTIZED)
    exact = scaled(2.0 ** case.number(-13, -11)) if dtype == I16 and case.flip() else None
    if dtype in (U8, I8) and case.flip():
        exact = scaled(2.0 ** case.number(-9, -3), case.number(0, 127))
    case.data(dtype, LONG, exact or case.quantization(dtype, 8))
    logistic = {U8: scaled(1 / 256), I8: scaled(1 / 256, -128), I16: scaled(2**-15)}
    tanh = {U8: scaled(1 / 128, 128), I8: scaled(1 / 128), I16: scaled(2**-15)}
    case.result(dtype, (tanh if case.node.op == "TANH" else logistic).get(dtype))


@recipe("SOFTMAX")
def softmax(case):
    source, target = case.pick((F, F), (U8, U8), (I8, I8), (I16, I16), (I8, I16), (U8, I16))
    case.data(source, (*case.shape(0, 3), case.number(1, 60)), case.quantization(source, case.real(1, 40)))
    wide = scaled(2**-15) if source == I16 else scaled(2**-16, -32768)
    case.result(target, {U8: scaled(1 / 256), I8: scaled(1 / 256, -128), I16: wide}.get(target))
    case.options(beta=case.pick(1.0, case.real(0.3, 2)))


@recipe("LOG_SOFTMAX")
def log_softmax(case):
    dtype = case.pick(F, U8, I8)
    case.data(dtype, (*case.shape(0, 3), case.number(1, 60)), case.quantization(dtype, case.real(1, 40)))
    case.result(dtype, {U8: scaled(1 / 16, 255), I8: scaled(1 / 16, 127)}.get(dtype))


@recipe("L2_NORMALIZATION")
def l2_normalization(case):
    dtype = case.pick(F, U8, I8)
    case.node.options = schema.L2NormOptionsT()
    case.data(dtype, (*case.shape(0, 3), case.number(1, 40)))
    case.result(dtype, {U8: scaled(1 / 128, 128), I8: scaled(1 / 128)}.get(dtype))


@recipe("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(case):
    case.resolver = BUILTIN  # The reference kernel's window lacks its last channel.
    case.result_like(case.data(F, case.shape(4, 4, 8)))
    case.options(
        radius=case.number(0, 5), bias=case.real(0.5, 2), alpha=case.real(0.01, 1), beta=case.real(0.3, 1)
    )


@recipe("REAL IMAG COMPLEX_ABS")
def of_complex(case):
    case.data("complex64", case.shape())
    case.result(F)


@recipe("RFFT2D")
def rfft2d(case):
    case.data(F, case.shape(2, 4, 9))
    case.indices([2 ** case.number(0, 3), 2 ** case.number(1, 4)])
    case.result("complex64")


@recipe("CAST")
def cast(case):
    dtypes = F, I32, I64, "bool", "complex64", "float16", "float64", "uint32", *QUANTIZED
    source = case.pick(F, F, F, *dtypes)
    values = case.values(source, LONG)
    if source == F:
        values[0, :5] = np.nan, np.inf, -np.inf, 3e9, -300
    case.given(values)
    case.result(case.pick(*dtypes))
    case.graph.tensors[-1].quantization = None


@recipe("BITCAST")
def bitcast(case):
    source, target = np.dtype(case.pick(F, I32, I16, U8)), np.dtype(case.pick(I32, "uint32", I16, I8))
    swallowed = (target.itemsize // source.itemsize,) if target.itemsize > source.itemsize else ()
    case.given(case.values(source.name, case.shape() + swallowed), constant=False)
    case.result(target.name)


def per_channel(case, dtype, shape):
    axis = case.number(0, len(shape) - 1)
    channels = [case.quantization(dtype) for _ in range(shape[axis])]
    return Quantization(*zip(*[(one.scales[0], one.zero_points[0]) for one in channels], strict=True), axis)


@recipe("QUANTIZE")
def quantize(case):
    source, target = case.pick(
        *[(F, dtype) for dtype in QUANTIZED],
        (I8, U8),
        (U8, I8),
        (I8, I8),
        (U8, U8),
        (I16, I8),
        (I16, I16),
        (I8, I16),
    )
    shape = case.shape(1, 3, 9)
    case.data(source, shape)
    case.result(target, per_channel(case, target, shape) if source == F and case.flip() else None)


@recipe("DEQUANTIZE")
def dequantize(case):
    dtype, shape = case.pick("float16", "int4", *QUANTIZED), case.shape()
    if dtype == "int4":
        case.given(case.values(I8, shape, -8, 7), scaled(case.real(0.1, 1)), True, dtype)
    else:
        by_channel = dtype in (U8, I8) and case.flip()
        case.given(
            case.values(dtype, shape),
            per_channel(case, dtype, shape) if by_channel else case.quantization(dtype),
        )
    case.result(F)


@recipe("FAKE_QUANT")
def fake_quant(case):
    case.result_like(case.data(F, LONG))
    case.options(min=-case.real(0.1, 4), max=case.real(0.1, 4), numBits=case.number(2, 8))


@recipe("SUM MEAN REDUCE_MAX REDUCE_MIN", F, I32, I64, *QUANTIZED)
@recipe("REDUCE_PROD", F, I64, I8, I16)
@recipe("REDUCE_ANY REDUCE_ALL", "bool")
def reduction(case, *dtypes):
    dtype = case.pick(*dtypes)
    shape = case.shape(1, 3, 2) if case.node.op == "REDUCE_PROD" else case.shape(1, 5)
    data = case.data(dtype, shape, case.quantization(dtype, 0.3))
    if case.node.op == "SUM" and dtype in (I8, I16):
        case.resolver = BUILTIN  # The reference kernel reads these as uint8.
    case.indices([case.axis(len(shape)) for _ in range(case.number(0, 3))])
    case.result(dtype, data.quantization if case.node.op in ("REDUCE_MAX", "REDUCE_MIN") else None)
    case.options(keepDims=case.flip())


@recipe("CUMSUM")
def cumsum(case):
    data = case.data(case.pick(F, I32, I64), case.shape())
    case.indices(case.axis(len(data.shape)))
    case.result_like(data)
    case.options(exclusive=case.flip(), reverse=case.flip())


@recipe("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL")
def random(case):
    if case.node.op == "MULTINOMIAL":
        case.data(F, case.shape(2, 2))
        case.indices(case.number(1, 9))
        case.result(case.pick(I32, I64))
    else:
        case.indices(case.shape())
        case.result(F)
    case.options(seed=case.number(1, 2**62) * case.pick(1, -1), seed2=case.number(-(2**62), 2**62))
