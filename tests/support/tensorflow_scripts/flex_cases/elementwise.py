"""Element-wise operators."""

import numpy as np

from flex_cases.makers import (
    C64,
    EDGES,
    F16,
    F32,
    F64,
    I32,
    I64,
    TEXTS,
    each,
    floats,
    ints,
    longs,
    op,
    waves,
)

ELEMENTWISE = {
    **each(
        """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan
        LeakyRelu Lgamma Log Log1p Neg Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus
        Softsign Sqrt Square Tan Tanh Identity Snapshot StopGradient OnesLike ZerosLike Shape Size Rank""",
        lambda: [EDGES[:-2]],
        lambda: [floats(2, 3, dtype=F64)],
        lambda: [floats(5, dtype=F16)],
        lambda: [floats()],
    ),
    "not_finite": lambda: [
        op(name, EDGES) for name in ("Erf", "Softplus", "Sigmoid", "IsNan", "IsInf", "Relu6")
    ],
    "large": lambda: op("Erf", floats(3, 30000)),
    **each("Angle Conj ComplexAbs Real Imag FFT IFFT FFT2D IFFT2D", lambda: [waves(2, 4, 6)]),
    **each(
        """Add AddV2 Sub Mul Div FloorDiv FloorMod Mod TruncateMod TruncateDiv Maximum Minimum SquaredDifference Equal
        NotEqual Less LessEqual Greater GreaterEqual""",
        lambda: [floats(2, 1, 3), floats(4, 1)],
        lambda: [ints(3, 4, dtype=I64), longs(-3, 2, 5, 1)],
        lambda: [ints(), I32(4)],
    ),
    **each(
        "RealDiv Pow Atan2 Complex DivNoNan MulNoNan Xdivy Xlogy",
        lambda: [F32([[0], [2.5]]), F32([0, 3, 0.5])],
    ),
    **each(
        "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", lambda: [ints(6), I32([0, 1, 3, 31, 40, -1])]
    ),
    **each("LogicalAnd LogicalOr", lambda: [floats(8) > 0, floats(8) > 0]),
    **each("Select SelectV2", lambda: [floats(3) > 0, floats(3, 3), floats(3, 3)]),
    "others": lambda: [
        op("Rint", EDGES),
        op("Invert", ints(4)),
        op("LogicalNot", floats(4) > 0),
        op("AddN", [floats(3), floats(3), floats(3)]),
        op("ClipByValue", floats(9), -0.5, 0.25),
        op("LeakyRelu", floats(9), alpha=1.5),
        op("Relu", ints(9, dtype=I64)),
        op("Add", TEXTS, b"!"),
        op("Equal", TEXTS, b""),
        op("NotEqual", ints(3), ints(4), incompatible_shape_error=False),
        op("SquaredDifference", waves(3), waves(3)),
    ],
    "Cast": lambda: [op("Cast", floats(9) * 9, DstT=kind) for kind in (I32, bool, F16, C64, np.int8)],
    "Bitcast": lambda: [
        op("Bitcast", floats(3, 2, dtype=F16), type=kind) for kind in (I32, np.uint8, np.int16)
    ],
}
