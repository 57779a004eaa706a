"""Operators that reshape, join, pad or slice."""

import math

import numpy as np

from edgeagent.model.schema import schema
from support.kernel_cases.case import I8, I16, I32, I64, U8, F, recipe

COMMON = (F, I32, U8, I8)


def moved(case, shape, *more):
    """An input and an output of one type and scale."""
    data = case.data(case.pick(*COMMON, *more), shape)
    case.result_like(data)
    return data


@recipe("RESHAPE")
def reshape(case):
    sizes = list(case.rng.permutation(moved(case, case.shape(), I64, I16, "bool", "string").shape))
    if case.flip():
        sizes[0] = -1
    if case.flip():
        case.indices(sizes)
    else:
        case.options(newShape=sizes)


@recipe("SQUEEZE")
def squeeze(case):
    shape = moved(case, case.shape(size=2), "bool").shape
    axes = [axis - case.pick(0, len(shape)) for axis, size in enumerate(shape) if size == 1 and case.flip()]
    case.options(squeezeDims=axes)


@recipe("EXPAND_DIMS")
def expand_dims(case):
    case.indices(case.axis(len(moved(case, case.shape(), "string").shape) + 1))


@recipe("TRANSPOSE")
def transpose(case):
    case.indices(case.rng.permutation(len(moved(case, case.shape(1, 6, 3), I16, I64, "bool").shape)))


@recipe("REVERSE_V2")
def reverse(case):
    rank = len(moved(case, case.shape(), I16, "bool").shape)
    first = case.number(0, rank - 1)
    case.indices(range(first, case.number(first + 1, rank)))


@recipe("REVERSE_SEQUENCE")
def reverse_sequence(case):
    shape = case.shape(2, 4)
    case.result_like(case.data(case.pick(F, I32, I64, U8, I16), shape))
    sequence, batch = case.rng.permutation(len(shape))[:2].tolist()
    case.given(case.values(case.pick(I32, I64), (shape[batch],), 1, shape[sequence]))
    case.options(seqDim=sequence, batchDim=batch)


@recipe("TILE")
def tile(case):
    shape = moved(case, case.shape(), I64, "bool", "string").shape
    case.indices([case.number(1, 3) for _ in shape], case.pick(I32, I64))


@recipe("BROADCAST_TO")
def broadcast_to(case):
    shape = case.shape(1, 5)
    moved(case, [case.pick(size, 1) for size in shape[case.number(0, len(shape)) :]], I64, "bool")
    case.indices(shape, case.pick(I32, I64))
    case.node.version = 2


@recipe("BROADCAST_ARGS")
def broadcast_args(case):
    dtype = case.pick(I32, I64)
    for shape in case.broadcastable():
        case.indices(shape or (1,), dtype)
    case.result(dtype)


@recipe("CONCATENATION")
def concatenation(case):
    first = moved(case, case.shape(), I64, I16, "bool")
    axis = case.axis(len(first.shape))
    for _ in range(case.number(0, 3)):
        shape = list(first.shape)
        shape[axis] = case.number(1, 4)
        case.data(first.dtype, shape, None if first.dtype == U8 else first.quantization)
    case.options(axis=axis)


@recipe("PACK")
def pack(case):
    first = moved(case, case.shape(0, 3), I64, I16)
    for _ in range(case.number(0, 3)):
        case.like(first, first.shape)
    case.options(valuesCount=len(case.node.inputs), axis=case.axis(len(first.shape) + 1))


@recipe("UNPACK")
def unpack(case):
    data = moved(case, case.shape(), I16, "bool")
    axis = case.axis(len(data.shape))
    case.result_like(data, data.shape[axis] - 1)
    case.options(num=data.shape[axis], axis=axis)


@recipe("SPLIT")
def split(case):
    shape, count = list(case.shape()), case.number(1, 3)
    axis = case.axis(len(shape))
    shape[axis] *= count
    case.indices(axis)
    case.result_like(moved(case, shape, I16), count - 1)
    case.node.options = schema.SplitOptionsT(count)


@recipe("SPLIT_V")
def split_v(case):
    shape, sizes = list(case.shape()), list(case.shape())
    axis = case.axis(len(shape))
    shape[axis] = sum(sizes)
    case.result_like(moved(case, shape, I16, I64), len(sizes) - 1)
    if case.flip():
        sizes[case.axis(len(sizes))] = -1
    case.indices(sizes)
    case.indices(axis)
    case.node.options = schema.SplitVOptionsT(len(sizes))


@recipe("PAD PADV2")
def pad(case):
    data = moved(case, case.shape(1, 5), I16, I64)
    case.given(case.values(case.pick(I32, I64), (len(data.shape), 2), 0, 2))
    if case.node.op == "PADV2":
        case.like(data, (1,))


@recipe("MIRROR_PAD")
def mirror_pad(case):
    mode = case.number(0, 1)
    shape = moved(case, case.shape(), I16).shape
    case.indices([[case.number(0, size - 1 + mode) for _ in range(2)] for size in shape], case.pick(I32, I64))
    case.options(mode=mode)


@recipe("STABLEHLO_PAD")
def stablehlo_pad(case):
    data = moved(case, [size + 2 for size in case.shape(1, 3)])
    case.like(data, (1,))
    low, high, inner = ([case.number(least, 2) for _ in data.shape] for least in (-1, -1, 0))
    case.options(edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=inner)


@recipe("DILATE")
def dilate(case):
    data = moved(case, case.shape())
    case.indices([case.number(1, 3) for _ in data.shape])
    case.like(data, ())


@recipe("SPACE_TO_DEPTH DEPTH_TO_SPACE")
def blocks_and_depth(case):
    block = case.number(1, 3)
    factors = (1, block, block, 1) if case.node.op == "SPACE_TO_DEPTH" else (1, 1, 1, block**2)
    moved(case, np.multiply(case.shape(4, 4, 3), factors).tolist(), I64)
    case.options(blockSize=block)


@recipe("SPACE_TO_BATCH_ND")
def space_to_batch(case):
    space = moved(case, case.shape(3, 4), I64).shape[1:-1]
    blocks = [case.number(1, 3) for _ in space]
    before = [case.number(0, 2) for _ in space]
    case.indices(blocks)
    case.indices(np.stack([before, -np.add(space, before) % blocks], axis=1))


@recipe("BATCH_TO_SPACE_ND")
def batch_to_space(case):
    blocks = case.shape(1, 2, 3)
    moved(case, (case.number(1, 2) * math.prod(blocks), *[case.number(3, 4) for _ in blocks], 2), I64)
    case.indices(blocks)
    case.given(case.values(I32, (len(blocks), 2), 0, 1))


@recipe("SLICE")
def slice_block(case):
    shape, dtype = moved(case, case.shape(1, 5), I16, "bool", "string").shape, case.pick(I32, I64)
    begin = [case.number(0, size - 1) for size in shape]
    case.indices(begin, dtype)
    case.indices(
        [case.pick(-1, case.number(1, size - start)) for size, start in zip(shape, begin, strict=True)], dtype
    )


@recipe("STRIDED_SLICE")
def strided_slice(case):
    shape = moved(case, case.shape(1, 4), I16, I64, "bool").shape
    kinds = [case.pick("slice", "slice", "shrink") for _ in shape]
    entries = list(zip(kinds, shape, strict=True))
    extra = case.pick(None, None, "ellipsis", "new", "offset")
    if extra in ("ellipsis", "new"):
        place = case.number(0, len(shape) - 1)
        entries[place : place + (case.number(1, 2) if extra == "ellipsis" else 0)] = [(extra, 1)]

    def mask(wanted, sometimes=False):
        return sum(
            1 << at
            for at, (kind, _) in enumerate(entries)
            if kind == wanted and (not sometimes or case.flip())
        )

    if extra == "offset":
        begin = [case.number(0, size - 1) for size in shape]
        rows = [(start, case.number(1, size - start), 1) for start, size in zip(begin, shape, strict=True)]
        case.options(offset=True)
    else:
        rows = [
            (case.number(-6, 6), case.number(-6, 6), case.pick(1, 1, 2, -1, -2))
            if kind == "slice"
            else (case.axis(size), 0, 1)
            for kind, size in entries
        ]
        case.options(
            beginMask=mask("slice", True), endMask=mask("slice", True), shrinkAxisMask=mask("shrink")
        )
        case.options(ellipsisMask=mask("ellipsis"), newAxisMask=mask("new"))
    for column in zip(*rows, strict=True):
        case.indices(column, constant=extra == "offset" or None)


@recipe("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(case):
    data = case.data(case.pick(F, I8, I32, I64, "bool"), case.shape())
    case.like(data, [case.number(1, size) for size in data.shape])
    case.indices([case.number(-1, 5) for _ in data.shape], case.pick(I32, I64))
    case.result_like(data)
