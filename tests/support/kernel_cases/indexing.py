"""Operators that look up, scatter, search or make values."""

import numpy as np

from edgeagent.model.graph import Quantization
from edgeagent.model.schema import schema
from support.kernel_cases.case import BUILTIN, I8, I16, I32, I64, QUANTIZED, U8, F, recipe, scaled
from support.kernel_cases.movement import COMMON, moved


@recipe("GATHER")
def gather(case):
    data = (
        case.data("string", (4,))
        if case.number(0, 5) == 0
        else case.data(case.pick(*COMMON, I16, "bool"), case.shape())
    )
    case.result_like(data)
    axis = case.number(0, len(data.shape) - 1)
    batch = case.number(0, axis)
    shape = (3,) if data.dtype == "string" else data.shape[:batch] + case.shape(0, 2)
    case.given(case.values(case.pick(I32, I64, I16), shape, 0, data.shape[axis] - 1))
    case.options(axis=axis - case.pick(0, len(data.shape)), batchDims=batch)


def coordinates(case, batch, extents, dtype=I32):
    return np.stack([case.values(dtype, batch, 0, size - 1) for size in extents], axis=-1)


@recipe("GATHER_ND")
def gather_nd(case):
    shape = moved(case, case.shape(), I16, I64, "bool").shape
    case.given(coordinates(case, case.shape(0, 2), shape[: case.number(1, len(shape))], case.pick(I32, I64)))


@recipe("STABLEHLO_GATHER")
def stablehlo_gather(case):
    data = case.data(case.pick(*COMMON), case.shape(3, 3))
    case.result_like(data, shape=(1,) * 4)
    shape = data.shape
    batch = case.shape(2, 2)
    case.given(case.values(case.pick(I32, I64), (*batch, 2), 0, 5))
    sizes = [1, case.number(1, shape[1]), case.number(1, shape[2])]
    offsets = sorted(case.rng.permutation(4)[:2].tolist())
    case.options(offsetDims=offsets, collapsedSliceDims=[0], sliceSizes=sizes, indexVectorDim=2)
    case.options(startIndexMap=case.rng.permutation(3)[:2].tolist())


@recipe("EMBEDDING_LOOKUP")
def embedding_lookup(case):
    rows, dtype = case.number(2, 6), case.pick(F, I8, U8, "int4", "int2")
    case.given(case.values(I32, (case.number(1, 5),), 0, rows - 1), constant=False)
    if dtype == F:
        case.data(F, (rows, *case.shape(1, 2)))
    else:
        reach = {"int4": 7, "int2": 1}.get(dtype, 127)
        table = case.given(case.values(I8, (rows, 64), -reach, reach), scaled(0.1), True, dtype)
        form = case.pick("tensor", "rows", "blocks") if dtype != U8 else "tensor"
        if form == "rows":
            table.quantization.scales = tuple(case.real(0.01, 1) for _ in range(rows))
            table.quantization.zero_points = (0,) * rows
        elif form == "blocks" and dtype != I8:
            give_block_scales(case, table)
    case.result(F)


def give_block_scales(case, tensor):
    scales = case.values("float16", (tensor.shape[0], tensor.shape[1] // 32), 0.01, 0.2)
    index = case.tensor("float16", scales.shape, data=scales.tobytes())
    tensor.quantization = Quantization(details=schema.BlockwiseQuantizationT(index, -1, 32))


@recipe("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(case):
    shape = case.shape(2, 3)
    entries = np.unique(coordinates(case, (8,), shape), axis=0)
    case.data(I32, (len(entries),), low=0, high=4)
    case.given(entries)
    case.indices(shape)
    case.data(F, (len(entries),), low=0.1)
    case.result_like(case.data(F, (5, *case.shape(1, 2))))
    case.options(combiner=case.number(0, 2))


@recipe("HASHTABLE_LOOKUP")
def hashtable_lookup(case):
    case.data(I32, (6,), low=0, high=9)
    case.indices(np.sort(case.rng.permutation(10)[:4]))
    dtype = case.pick(F, I32, "string")
    case.result_like(case.data(dtype, (4,) if dtype == "string" else (4, 3)))
    case.result(U8)


@recipe("SCATTER_ND")
def scatter_nd(case):
    shape, batch = case.shape(), case.shape(1, 2)
    depth = case.number(1, len(shape))
    case.given(coordinates(case, batch, shape[:depth]))
    moved(case, batch + shape[depth:], I64)
    case.indices(shape)


@recipe("SPARSE_TO_DENSE")
def sparse_to_dense(case):
    shape, dtype = case.shape(), case.pick(I32, I64)
    indices = np.unique(coordinates(case, (4,), shape, dtype), axis=0)
    case.given(indices[:, 0] if len(shape) == 1 and case.flip() else indices)
    case.indices(shape, dtype)
    case.like(moved(case, case.pick((), (len(indices),)), I64), ())
    case.node.options = schema.SparseToDenseOptionsT()


@recipe("SEGMENT_SUM")
def segment_sum(case):
    case.resolver = BUILTIN
    data = case.data(case.pick(F, I32), case.shape())
    case.indices(np.cumsum([0, *case.values(I32, (data.shape[0] - 1,), 0, 1)]))
    case.result_like(data)


@recipe("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN")
def unsorted_segments(case):
    data = case.data(case.pick(F, I32), case.shape(1, 3, 3), low=-3, high=3)
    case.given(case.values(I32, data.shape[: case.number(1, len(data.shape))], -1, 3))
    case.indices(case.pick(4, [5]))
    case.result_like(data)


@recipe("MATRIX_DIAG MATRIX_SET_DIAG")
def diagonal(case):
    data = moved(case, case.shape(2, 4), I64)
    if case.node.op == "MATRIX_SET_DIAG":
        case.like(data, (*data.shape[:-2], min(data.shape[-2:])))


@recipe("ARG_MAX ARG_MIN")
def arg_extreme(case):
    data = case.data(case.pick(*COMMON, "bool"), case.shape())
    case.indices([case.axis(len(data.shape))], case.pick(I32, I64))
    output = case.result(case.pick(I32, I64))
    options = schema.ArgMaxOptionsT if case.node.op == "ARG_MAX" else schema.ArgMinOptionsT
    case.node.options = options(getattr(schema.TensorType, output.dtype.upper()))


@recipe("TOPK_V2")
def top_k(case):
    data = moved(case, (*case.shape(0, 2), case.number(1, 40)), I64, I16)
    case.indices(case.number(1, data.shape[-1]))
    case.result(I32)


@recipe("UNIQUE")
def unique(case):
    case.result_like(
        case.given(case.values(I32, (12,), 0, 6).astype(case.pick(*COMMON, I64)), constant=False)
    )
    index = case.result(case.pick(I32, I64))
    case.node.options = schema.UniqueOptionsT(getattr(schema.TensorType, index.dtype.upper()))


@recipe("WHERE")
def where(case):
    values = case.values("bool", case.shape())
    values.flat[-1] = True
    case.given(values.astype(case.pick("bool", *COMMON)))
    case.result(I64)


@recipe("BUCKETIZE")
def bucketize(case):
    case.data(case.pick(F, I32, I64), case.shape(), low=-5, high=5)
    case.options(boundaries=np.sort(case.values(I32, (4,), -4, 4)).astype(F).tolist())
    case.result(I32)


@recipe("SHAPE RANK")
def shape_of(case):
    case.data(case.pick(*COMMON, "bool"), case.shape(case.node.op == "SHAPE", 5))
    output = case.result(case.pick(I32, I64) if case.node.op == "SHAPE" else I32)
    if case.node.op == "SHAPE":
        case.node.options = schema.ShapeOptionsT(getattr(schema.TensorType, output.dtype.upper()))


@recipe("ZEROS_LIKE")
def zeros_like(case):
    case.result_like(case.data(case.pick(F, I32, I64), case.shape(0)))


@recipe("FILL")
def fill(case):
    case.indices(case.shape(), case.pick(I32, I64))
    case.result_like(case.given(case.values(case.pick(F, I32, I64, "bool", "string"), ()), constant=True))


@recipe("RANGE")
def number_range(case):
    dtype = case.pick(F, I32, I64)
    start, step = case.values(dtype, ()), case.values(dtype, (), 1, 4) * case.pick(1, -1)
    for value in (start, start + step * case.real(1, 20), step):
        case.given(np.asarray(value).astype(dtype))
    case.result(dtype)


@recipe("ONE_HOT")
def one_hot(case):
    indices = case.data(case.pick(I32, I64), case.shape(0, 3), low=-1, high=5)
    case.indices(case.number(1, 5))
    case.like(moved(case, (), I64, "bool"), ())
    case.options(axis=case.number(-1, len(indices.shape)))


@recipe("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(case):
    case.result_like(case.data(case.pick(F, *QUANTIZED), (case.number(1, 2), *case.shape(3, 3, 9))))
    case.indices(case.shape(2, 2, 20))
    corners, centers = case.pick((False, False), (True, False), (False, True))
    case.options(alignCorners=corners, halfPixelCenters=centers)
