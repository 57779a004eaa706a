"""Reductions, searches and linear algebra."""

import numpy as np

from flex_cases.makers import (
    EDGES,
    F64,
    I32,
    I64,
    SEGMENTS,
    TEXTS,
    each,
    floats,
    ints,
    op,
    square,
    waves,
)

REDUCTIONS = {
    **each("Sum Mean Max Min Prod", lambda: [floats(2, 3, 4), [0, -1]], lambda: [ints(3, 4, dtype=I64), 1]),
    **each("All Any", lambda: [floats(5, 2) > 0, 1]),
    **each("ArgMax ArgMin Cumsum Cumprod", lambda: [floats(3, 4), -1], lambda: [ints(3, 4, dtype=I64), 0]),
    **each(
        "SegmentSum SegmentMean SegmentMax SegmentMin",
        lambda: [floats(6, 2), SEGMENTS],
        lambda: [ints(6), SEGMENTS],
    ),
    **each(
        "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
        lambda: [floats(4, 2), [2, -1, 0, 2], 4],
    ),
    **each("LowerBound UpperBound", lambda: [np.sort(ints(2, 9)), ints(2, 7)]),
    **each("Unique UniqueWithCounts", lambda: [ints(12, low=0, high=5)], lambda: [TEXTS[[1, 0, 1, 3]]]),
    **each("Bincount DenseBincount", lambda: [SEGMENTS, 3, floats(6)], lambda: [SEGMENTS, 5, floats(0)]),
    "searching": lambda: [
        op("Sum", floats(2, 3), [1], keep_dims=True),
        op("Cumprod", floats(4), 0, exclusive=True, reverse=True),
        op("TopKV2", ints(2, 9), 4),
        op("ListDiff", ints(9), ints(9)),
        op("Bucketize", EDGES[:-1], boundaries=[-1, 0, 2.5]),
        op("DenseBincount", SEGMENTS.reshape(2, 3), 4, floats(0), binary_output=True),
    ],
    "MatMul": lambda: [
        op("MatMul", ints(3, 2), ints(4, 3), transpose_a=True, transpose_b=True),
        op("MatMul", waves(2, 3), waves(3, 1)),
    ],
    **each("BatchMatMul BatchMatMulV2", lambda: [floats(2, 3, 4, dtype=F64), floats(2, 4, 2, dtype=F64)]),
    "adjoints": lambda: [
        op("BatchMatMulV2", waves(2, 1, 4, 3), waves(3, 2, 4), adj_x=True, adj_y=True),
        op("BatchMatMulV3", ints(2, 30, dtype=np.int8) * 9, ints(30, 2, dtype=np.int8), Tout=I32),
        op("MatrixTriangularSolve", square(), floats(2, 4, 1), lower=False, adjoint=True),
        op("MatrixInverse", waves(3, 3), adjoint=True),
        op("Cross", floats(2, 3), floats(2, 3)),
    ],
    "Einsum": lambda: [
        op("Einsum", [floats(2, 3, 4), floats(4, 5, 2)], equation="abc,cde->abde"),
        op("Einsum", [floats(2, 3, 3)], equation="...ii->...i"),
    ],
    **each("MatrixInverse MatrixDeterminant Cholesky Softmax LogSoftmax", lambda: [square()]),
    **each("MatrixSolve MatrixTriangularSolve", lambda: [square(), floats(2, 4, 3)]),
    "MatrixBandPart": lambda: [
        op("MatrixBandPart", floats(2, 4, 5), *band) for band in ((-1, 0), (1, -1), (0, 2))
    ],
    "real_transforms": lambda: [
        op("RFFT", floats(2, 10), [8]),
        op("IRFFT", waves(2, 5), [8]),
        op("RFFT2D", floats(2, 4, 6), [4, 6]),
        op("IRFFT2D", op("RFFT2D", floats(4, 6), [4, 6]), [4, 6]),
    ],
}
