"""What LiteRT's builtin kernels accept, and the options tables that go with them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edgeagent.model.schema import OPTIONS
from edgehost.savedmodel.ir.graph import Op, Value
from edgehost.savedmodel.refusal import NoBuiltin

# Arithmetic kernels take 8-bit and 16-bit integers for quantised numbers, so they are not offered those.
FLOAT = ("float32",)
NARROW = (*FLOAT, "int32")
NUMBER = (*NARROW, "int64")
STORED = (*NUMBER, "uint8", "int8")
BOOL = ("bool",)
STRING = ("string",)
BITS = ("int8", "uint8", "int16", "uint16", "int32", "uint32")
CASTABLE = (*NUMBER, *BITS, *BOOL, "float16", "float64", "complex64")


class Limits(NamedTuple):
    dtypes: tuple[str, ...]
    max_rank: int = 8
    data_input: int = 0


_GROUPS = {
    """HARD_SWISH RELU RELU6 LEAKY_RELU ELU GELU TANH LOGISTIC SOFTMAX LOG_SOFTMAX EXP LOG SQRT RSQRT SQUARE
    SIN COS ATAN2 FLOOR CEIL ROUND CONV_2D DEPTHWISE_CONV_2D CONV_3D FULLY_CONNECTED MAX_POOL_2D
    AVERAGE_POOL_2D LOCAL_RESPONSE_NORMALIZATION RESIZE_BILINEAR RFFT2D MULTINOMIAL NON_MAX_SUPPRESSION_V4
    NON_MAX_SUPPRESSION_V5""": Limits(FLOAT),
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": Limits(FLOAT, data_input=2),
    "BATCH_MATMUL": Limits(FLOAT, 5),
    "ABS SIGN UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD": Limits(NARROW),
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN": Limits(NARROW),
    "DIV FLOOR_DIV POW SQUARED_DIFFERENCE": Limits(NARROW, 6),
    "ADD SUB MUL FLOOR_MOD MAXIMUM MINIMUM LESS LESS_EQUAL GREATER GREATER_EQUAL": Limits(NUMBER, 6),
    "EQUAL NOT_EQUAL": Limits((*NUMBER, *BOOL, *STRING), 6),
    "NEG MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN CUMSUM RANGE BUCKETIZE": Limits(NUMBER),
    "LOGICAL_AND LOGICAL_OR LOGICAL_NOT REDUCE_ANY REDUCE_ALL": Limits(BOOL, 6),
    "BITWISE_XOR RIGHT_SHIFT": Limits(BITS, 6),
    "REAL IMAG COMPLEX_ABS": Limits(("complex64",)),
    "CAST": Limits(CASTABLE),
    "ARG_MAX ARG_MIN": Limits((*NARROW, "uint8", "int8", *BOOL)),
    "WHERE CONCATENATION REVERSE_V2 BROADCAST_TO DYNAMIC_UPDATE_SLICE": Limits((*STORED, *BOOL)),
    "TRANSPOSE": Limits((*STORED, *BOOL), 6),
    "SELECT SELECT_V2": Limits((*STORED, *BOOL), 5, data_input=1),
    "SCATTER_ND": Limits((*STORED, *BOOL), data_input=1),
    "ONE_HOT": Limits((*STORED, *BOOL), data_input=2),
    "SPARSE_TO_DENSE": Limits(STORED, 4, data_input=2),
    "GATHER GATHER_ND TILE": Limits((*STORED, *BOOL, *STRING)),
    "SLICE STRIDED_SLICE": Limits((*STORED, *BOOL, *STRING), 5),
    "FILL": Limits((*NUMBER, *BOOL, *STRING), data_input=1),
    "PAD PADV2": Limits((*STORED, *BOOL), 5),
    "MIRROR_PAD": Limits(NUMBER, 5),
    "TOPK_V2 UNIQUE PACK SPLIT_V SPACE_TO_DEPTH DEPTH_TO_SPACE MATRIX_DIAG MATRIX_SET_DIAG": Limits(STORED),
    "SPLIT": Limits((*NARROW, "uint8", "int8"), data_input=1),
    "UNPACK": Limits((*NARROW, "uint8", "int8", *BOOL)),
    "REVERSE_SEQUENCE": Limits((*NUMBER, "uint8")),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": Limits(NUMBER, 4),
    "RESIZE_NEAREST_NEIGHBOR": Limits((*FLOAT, "uint8", "int8")),
    "ASSIGN_VARIABLE": Limits((*STORED, *BOOL), data_input=1),
}
_LIMITS = {kind: limits for kinds, limits in _GROUPS.items() for kind in kinds.split()}

# Other operators have a table of their own name, or none.
_SHARED_OPTIONS = {
    "Pool2D": "MAX_POOL_2D AVERAGE_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "Random": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
}
_OPTIONS_NAMES = {kind: name for name, kinds in _SHARED_OPTIONS.items() for kind in kinds.split()}
_OPTIONS = {table.__name__.removesuffix("OptionsT").lower(): table for table in OPTIONS.values()}


def accepts(kind: str, dtype: str) -> bool:
    return dtype in _LIMITS[kind].dtypes


def max_rank(kind: str) -> int:
    return _LIMITS[kind].max_rank


def check_limits(kind: str, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
    if limits := _LIMITS.get(kind):
        dtype = inputs[limits.data_input].dtype
        if dtype not in limits.dtypes:
            raise NoBuiltin(f"{kind} does not take {dtype}")
        if max(len(value.known_shape or ()) for value in (*inputs, *outputs)) > limits.max_rank:
            raise NoBuiltin(f"{kind} takes at most {limits.max_rank} axes")


def options_table(kind: str, options: dict[str, Any]) -> Any:
    if not options:
        return None
    return _OPTIONS[_OPTIONS_NAMES.get(kind, kind).replace("_", "").lower()](**options)


def version(op: Op) -> int:
    """Delegates and older runtimes go by this number to know which options they must heed."""
    options = op.options
    match op.kind:
        case "BROADCAST_TO" | "DYNAMIC_UPDATE_SLICE":
            return 2
        case "DEQUANTIZE":
            return 3
        case "CONV_2D" if op.inputs[0].shape[3] != op.inputs[1].shape[3]:
            return 6
        case "DEPTHWISE_CONV_2D" if options["dilationHFactor"] * options["dilationWFactor"] > 1:
            return 2
        case "TRANSPOSE_CONV":
            return 4 if options.get("fusedActivationFunction") else 3
        case "FULLY_CONNECTED" if options.get("keepNumDims"):
            return 5
        case "GATHER" if options.get("batchDims"):
            return 5
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" if any(options.values()):
            return 3
    return 1
