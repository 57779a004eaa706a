"""Small graphs, by name, that between them use every TensorFlow operator with a numpy kernel."""

import numpy as np
import tensorflow as tf

raw = tf.raw_ops
F32, F64, F16, I32, I64, C64 = np.float32, np.float64, np.float16, np.int32, np.int64, np.complex64
_random = np.random.RandomState(0)


def reseed():
    _random.seed(0)


def floats(*shape, dtype=F32):
    return np.asarray(_random.standard_normal(shape), dtype)


def ints(*shape, low=-9, high=10, dtype=I32):
    return _random.randint(low, high, shape).astype(dtype)


def waves(*shape):
    return floats(*shape) + 1j * floats(*shape)


def longs(*values):
    return np.array(values, I64)


def op(name, *inputs, **attributes):
    """A raw operator, with its inputs by position."""
    return getattr(raw, name).__wrapped__(*inputs, **attributes)


def each(names, *makers):
    """A case for each operator, which runs it on what each maker gives."""
    return {name: lambda name=name: [op(name, *maker()) for maker in makers] for name in names.split()}


def images(order="NHWC", dtype=F32):
    return floats(2, 7, 8, 4, dtype=dtype).transpose(["NHWC".index(axis) for axis in order])


def boxes(*shape):
    corners = _random.uniform(-0.1, 0.7, (*shape, 2))
    return np.concatenate([corners, corners + _random.uniform(0.1, 0.6, (*shape, 2))], -1).astype(F32)


def square():
    matrices = floats(2, 4, 4)
    return matrices @ matrices.transpose(0, 2, 1) + 2 * np.eye(4, dtype=F32)


EDGES = np.array([0, 1e-20, -1e-4, 0.24, 0.26, -0.5, 1, -1, 1.5, 2.5, -3, 7, -30, 60, np.inf, np.nan], F32)
TEXTS = np.array([b"Hello,  World ", b"", " \tÉté à 2 €\n".encode(), b",a,,b", b"baaac\n"], object)
PLACES = np.array([[0, 1], [2, 0], [2, 3], [4, 4]], I64)
SEGMENTS = np.array([0, 0, 2, 2, 2, 3], I32)
HALF_OVERLAP = np.array([[0, 0, 1, 1], [0, 0, 1, 0.5]], F32)
ANY_SHAPE = np.array(-1, I32)

ELEMENTWISE = {
    **each(
        """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan LeakyRelu
        Lgamma Log Log1p Neg Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
        Square Tan Tanh Identity Snapshot StopGradient OnesLike ZerosLike Shape Size Rank""",
        lambda: [EDGES[:-2]],
        lambda: [floats(2, 3, dtype=F64)],
        lambda: [floats(5, dtype=F16)],
        lambda: [floats()],
    ),
    "not_finite": lambda: [op(name, EDGES) for name in ("Erf", "Softplus", "Sigmoid", "IsNan", "IsInf", "Relu6")],
    "large": lambda: op("Erf", floats(3, 30000)),
    **each("Angle Conj ComplexAbs Real Imag FFT IFFT FFT2D IFFT2D", lambda: [waves(2, 4, 6)]),
    **each(
        """Add AddV2 Sub Mul Div FloorDiv FloorMod Mod TruncateMod TruncateDiv Maximum Minimum SquaredDifference Equal
        NotEqual Less LessEqual Greater GreaterEqual""",
        lambda: [floats(2, 1, 3), floats(4, 1)],
        lambda: [ints(3, 4, dtype=I64), longs(-3, 2, 5, 1)],
        lambda: [ints(), I32(4)],
    ),
    **each("RealDiv Pow Atan2 Complex DivNoNan MulNoNan Xdivy Xlogy", lambda: [F32([[0], [2.5]]), F32([0, 3, 0.5])]),
    **each("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", lambda: [ints(6), I32([0, 1, 3, 31, 40, -1])]),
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
    "Bitcast": lambda: [op("Bitcast", floats(3, 2, dtype=F16), type=kind) for kind in (I32, np.uint8, np.int16)],
}  # fmt: skip

ARRAYS = {
    "shapes": lambda: [
        op("Reshape", TEXTS, [-1, 1]), op("ExpandDims", floats(2, 3), -1), op("Squeeze", floats(1, 3, 1)),
        op("Squeeze", floats(1, 3, 1), axis=[-1]), op("Transpose", floats(2, 1, 3, 2, 2, 1, 2), [6, 0, 2, 1, 3, 5, 4]),
        op("BroadcastTo", floats(3), [2, 3]), op("BroadcastArgs", [2, 1], [3]), op("ShapeN", [floats(2), floats()]),
        op("IdentityN", [floats(2), ints(3)]), op("EnsureShape", floats(2, 3), shape=[None, 3]),
        op("Tile", TEXTS[None], [2, 2]), op("ReverseV2", floats(2, 3), [-1]), op("InvertPermutation", [2, 0, 1]),
        op("ReverseSequence", floats(4, 2), longs(3, 1), seq_dim=0, batch_dim=1), op("ZerosLike", TEXTS),
    ],
    "creation": lambda: [
        op("Fill", [2, 2], b"x"), op("Range", 0.5, 99.0, 0.3), op("Range", 9, 1, -3), op("Where", floats(3, 4) > 0),
        op("OneHot", [[0, -1], [2, 5]], 3, 1.5, -1.0, axis=1), op("Empty", [2, 3], dtype=F32, init=True),
    ],
    "joining": lambda: [
        op("ConcatV2", [floats(2, 1), floats(2, 3)], -1), op("Pack", [TEXTS, TEXTS], axis=1), op("Pack", [1, 2]),
        op("Unpack", floats(2, 3), num=3, axis=-1), op("Split", 1, floats(2, 4), num_split=2),
        op("SplitV", floats(5, 2), [1, -1, 2], 0, num_split=3),
    ],
    "padding": lambda: [
        op("Pad", floats(1, 2, 1, 2, 1, 2), [[1, 0], [0, 1]] * 3), op("PadV2", TEXTS, [[1, 2]], b"pad"),
        *(op("MirrorPad", floats(3, 3), [[1, 2], [2, 0]], mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
        op("SpaceToBatchND", images(), [2, 3], [[1, 0], [0, 1]]), op("BatchToSpaceND", images(), [2, 1], [[1, 2], [0, 0]]),
        op("DepthToSpace", images(), block_size=2), op("SpaceToDepth", floats(1, 4, 6, 2), block_size=2),
    ],
    "Roll": lambda: [op("Roll", floats(3, 4), 1, 0), op("Roll", floats(3, 4), [-1, 6, 1], [0, -1, 0])],
    "StridedSlice": lambda: [
        tf.constant(floats(2, 3, 4, 2, 3, 2))[..., None, -1, ::-2], tf.constant(TEXTS)[2], tf.constant(waves(4, 4))[1:, :-1],
        op("StridedSlice", floats(4), [2], [3], [1], begin_mask=1, shrink_axis_mask=1),
        op("TensorStridedSliceUpdate", floats(4, 3), [1], [4], [2], floats(2, 3)), op("Slice", floats(3, 4), [1, 1], [-1, 2]),
    ],
    "gathering": lambda: [
        op("Gather", TEXTS, [[3], [0]]), op("GatherV2", TEXTS, 2, 0), op("GatherNd", floats(5, 5, 2), PLACES),
        op("GatherV2", floats(2, 3, 4), ints(2, 5, low=0, high=4), 2, batch_dims=1),
        op("ScatterNd", PLACES[:, :1], floats(4, 2), longs(5, 2)),
        op("DynamicPartition", floats(6, 2), SEGMENTS, num_partitions=4),
    ],
    **each("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
           lambda: [floats(5, 5, 2), PLACES, floats(4, 2)]),
    **each("DynamicStitch ParallelDynamicStitch", lambda: [[2, [0, 3, 1]], [floats(2), floats(3, 2)]]),
    "Assert": lambda: [op("Assert", True, [1]), op("Neg", 1)][1],
}  # fmt: skip

REDUCTIONS = {
    **each("Sum Mean Max Min Prod", lambda: [floats(2, 3, 4), [0, -1]], lambda: [ints(3, 4, dtype=I64), 1]),
    **each("All Any", lambda: [floats(5, 2) > 0, 1]),
    **each("ArgMax ArgMin Cumsum Cumprod", lambda: [floats(3, 4), -1], lambda: [ints(3, 4, dtype=I64), 0]),
    **each("SegmentSum SegmentMean SegmentMax SegmentMin", lambda: [floats(6, 2), SEGMENTS], lambda: [ints(6), SEGMENTS]),
    **each("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", lambda: [floats(4, 2), [2, -1, 0, 2], 4]),
    **each("LowerBound UpperBound", lambda: [np.sort(ints(2, 9)), ints(2, 7)]),
    **each("Unique UniqueWithCounts", lambda: [ints(12, low=0, high=5)], lambda: [TEXTS[[1, 0, 1, 3]]]),
    **each("Bincount DenseBincount", lambda: [SEGMENTS, 3, floats(6)], lambda: [SEGMENTS, 5, floats(0)]),
    "searching": lambda: [
        op("Sum", floats(2, 3), [1], keep_dims=True), op("Cumprod", floats(4), 0, exclusive=True, reverse=True),
        op("TopKV2", ints(2, 9), 4), op("ListDiff", ints(9), ints(9)), op("Bucketize", EDGES[:-1], boundaries=[-1, 0, 2.5]),
        op("DenseBincount", SEGMENTS.reshape(2, 3), 4, floats(0), binary_output=True),
        op("BoostedTreesBucketize", [EDGES[:-1], floats(15)], [F32([-1, 0, 2.5]), F32([0])]),
    ],
    "MatMul": lambda: [op("MatMul", ints(3, 2), ints(4, 3), transpose_a=True, transpose_b=True), op("MatMul", waves(2, 3), waves(3, 1))],
    **each("BatchMatMul BatchMatMulV2", lambda: [floats(2, 3, 4, dtype=F64), floats(2, 4, 2, dtype=F64)]),
    "adjoints": lambda: [
        op("BatchMatMulV2", waves(2, 1, 4, 3), waves(3, 2, 4), adj_x=True, adj_y=True),
        op("BatchMatMulV3", ints(2, 30, dtype=np.int8) * 9, ints(30, 2, dtype=np.int8), Tout=I32),
        op("MatrixTriangularSolve", square(), floats(2, 4, 1), lower=False, adjoint=True),
        op("MatrixInverse", waves(3, 3), adjoint=True), op("Cross", floats(2, 3), floats(2, 3)),
    ],
    "Einsum": lambda: [
        op("Einsum", [floats(2, 3, 4), floats(4, 5, 2)], equation="abc,cde->abde"),
        op("Einsum", [floats(2, 3, 3)], equation="...ii->...i"),
    ],
    **each("MatrixInverse MatrixDeterminant Cholesky Softmax LogSoftmax", lambda: [square()]),
    **each("MatrixSolve MatrixTriangularSolve", lambda: [square(), floats(2, 4, 3)]),
    "MatrixBandPart": lambda: [op("MatrixBandPart", floats(2, 4, 5), *band) for band in ((-1, 0), (1, -1), (0, 2))],
    "real_transforms": lambda: [
        op("RFFT", floats(2, 10), [8]), op("IRFFT", waves(2, 5), [8]),
        op("RFFT2D", floats(2, 4, 6), [4, 6]), op("IRFFT2D", op("RFFT2D", floats(4, 6), [4, 6]), [4, 6]),
    ],
}  # fmt: skip

NETWORKS = {
    "Conv2D": lambda: [
        op("Conv2D", images(dtype=F64), floats(3, 2, 4, 5, dtype=F64), strides=[1, 2, 1, 1], padding="SAME"),
        op("Conv2D", images(dtype=F16) / 9, floats(1, 1, 4, 5, dtype=F16), strides=[1] * 4, padding="VALID"),
        op("Conv2D", images(), floats(2, 2, 2, 6), strides=[1] * 4, padding="VALID", dilations=[1, 2, 3, 1]),
        op("Conv2D", ints(1, 4, 4, 2), ints(3, 3, 2, 2), strides=[1] * 4, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0]),
    ],
    "convolutions": lambda: [
        op("Conv3D", floats(1, 4, 5, 4, 2), floats(2, 3, 2, 2, 3), strides=[1, 1, 2, 1, 1], padding="SAME"),
        op("DepthwiseConv2dNative", images(), floats(3, 2, 4, 2), strides=[1, 2, 2, 1], padding="SAME"),
        op("Conv2DBackpropInput", [2, 13, 8, 3], floats(3, 2, 3, 4), images(), strides=[1, 2, 1, 1], padding="SAME"),
        op("Conv3DBackpropInputV2", [1, 4, 4, 4, 3], floats(2, 2, 2, 3, 2), floats(1, 2, 2, 2, 2), strides=[1, 2, 2, 2, 1], padding="VALID"),
    ],
    "BiasAdd": lambda: [op("BiasAdd", ints(2, 3), ints(3)), op("BiasAdd", images("NCHW"), floats(4), data_format="NCHW")],
    **{name: lambda name=name: [op(name, images(), ksize=[1, *size, 1], strides=[1, 2, 1, 1], padding=padding)
                                for size, padding in (((3, 2), "SAME"), ((6, 7), "VALID"))] for name in ("MaxPool", "AvgPool")},
    **{name: lambda name=name: [op(name, floats(2, 4, 5, 4, 3), ksize=[1, 2, 3, 2, 1], strides=[1, 2, 1, 3, 1], padding=padding)
                                for padding in ("SAME", "VALID")] for name in ("MaxPool3D", "AvgPool3D")},
    "other_pooling": lambda: [
        op("MaxPool", images(), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
        op("MaxPool", images(), ksize=[1, 3, 3, 1], strides=[1] * 4, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0]),
    ],
    "ExtractImagePatches": lambda: [
        op("ExtractImagePatches", images(), ksizes=[1, 2, 3, 1], strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding=padding)
        for padding in ("SAME", "VALID")
    ],
    **{name: lambda name=name: [
        op(name, images(order), floats(4), floats(4), floats(4), floats(4) ** 2, data_format=order, **options)[:3]
        for order, options in (("NHWC", {"is_training": False}), ("NCHW", {}), ("NHWC", {"exponential_avg_factor": 0.25}))
    ] for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")},
    "LRN": lambda: [op("LRN", images()), op("LRN", images(), depth_radius=1, bias=2, alpha=0.1, beta=0.75)],
    **{name: lambda name=name: [op(name, ints(1, 5, 4, 2, low=0, dtype=np.uint8), [7, 3], **options)
                                for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})]
       for name in ("ResizeBilinear", "ResizeNearestNeighbor")},
    "CropAndResize": lambda: [
        op("CropAndResize", images(), boxes(4), [0, 1, 1, 0], [3, 5]),
        op("CropAndResize", ints(1, 5, 5, 1), boxes(3)[:, ::-1], [0] * 3, [1, 4], method="nearest", extrapolation_value=7),
    ],
    "suppression": lambda: [
        op("NonMaxSuppressionV2", boxes(20), floats(20), 9, 0.3), op("NonMaxSuppressionV2", HALF_OVERLAP, [2.0, 1.0], 2, 0.5),
        op("NonMaxSuppressionV3", boxes(20), floats(20), 9, 0.3, 0.0),
        op("NonMaxSuppressionV4", boxes(20), floats(20), 15, 0.3, 0.0, pad_to_max_output_size=True),
        *(op("NonMaxSuppressionV5", boxes(20), floats(20) ** 2, 9, 0.3, 0.1, sigma) for sigma in (0.0, 0.5)),
    ],
    "CombinedNonMaxSuppression": lambda: [
        op("CombinedNonMaxSuppression", boxes(2, 15, 1), floats(2, 15, 3), 4, 10, 0.3, 0.5),
        op("CombinedNonMaxSuppression", boxes(1, 15, 3), floats(1, 15, 3), 2, 20, 0.3, 0.0, pad_per_class=True, clip_boxes=False),
        op("CombinedNonMaxSuppression", HALF_OVERLAP[None, :, None], F32([[[2], [1]]]), 2, 2, 0.5, 0.0),
    ],
    "random": lambda: [
        op("RandomUniform", [2, 5], dtype=F32, seed=2**40, seed2=7), op("RandomStandardNormal", [7], dtype=F32, seed=1, seed2=2),
        op("RandomUniformInt", [9], -5, 20, seed=3), op("RandomUniformInt", [5], I64(-5), I64(2**40), seed=3),
        op("Multinomial", floats(1, 6), 9, seed=4, seed2=5),
    ],
}  # fmt: skip


def tensor_lists():
    kind = {"element_dtype": F32}
    sparse = op("TensorListSetItem", op("TensorListReserve", [-1], 3, **kind), 1, floats(2))
    grown = op("TensorListSetItem", sparse, 4, floats(2), resize_if_index_out_of_bounds=True)
    pushed = op("TensorListPushBack", op("EmptyTensorList", ANY_SHAPE, -1, **kind), floats(2))
    popped, last = op("TensorListPopBack", op("TensorListPushBack", pushed, floats(3)), ANY_SHAPE, **kind)
    whole = op("TensorListFromTensor", floats(4, 2), [2])
    lists = [
        *(sparse, grown, popped, op("Identity", whole), op("TensorListReserve", [2], 0, **kind)),
        *(op("TensorListResize", whole, size) for size in (2, 6)),
        op("TensorListScatter", floats(2, 2), [3, 0], [2]),
        op("TensorListScatterV2", floats(2, 2), [1, 0], [2], 4),
        op("TensorListScatterIntoExistingList", whole, floats(2, 2), [5, 0]),
    ]
    split = op("TensorListSplit", floats(5, 2), [-1, 2], longs(2, 0, 3))
    return [
        last,
        [op("TensorListStack", found, ANY_SHAPE, **kind) for found in lists],
        [[op("TensorListLength", found), op("TensorListElementShape", found, shape_type=I32)] for found in lists],
        [op("TensorListGetItem", sparse, index, ANY_SHAPE, **kind) for index in (0, 1)],
        op("TensorListGather", grown, [4, 0, 1], [2], **kind),
        [op("TensorListConcatV2", found, ANY_SHAPE, longs(), **kind) for found in (split, whole)],
        op("TensorListConcatV2", op("TensorListResize", split, 4), [-1, 2], longs(2, 0, 3, 2), **kind),
    ]


def tensor_arrays():
    handle, flow = op("TensorArrayV3", 2, dtype=F32, element_shape=[2], dynamic_size=True, clear_after_read=False)
    flow = op("TensorArrayScatterV3", handle, [3, 0], floats(2, 2), op("TensorArrayWriteV3", handle, 1, floats(2), flow))
    return [
        op("TensorArraySizeV3", handle, flow),
        op("TensorArrayReadV3", handle, 3, flow, dtype=F32),
        op("TensorArrayGatherV3", handle, [0, 1, 2], flow, dtype=F32),
    ]


def variables():
    handle = op("VarHandleOp", dtype=F32, shape=[3, 2], shared_name="weights")
    for name in ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"):
        op(name, handle, floats(3, 2))
    return [op("ReadVariableOp", handle, dtype=F32), op("ResourceGather", handle, [2, 0], dtype=F32)]


def tables():
    results = []
    for kind, fill in (("HashTableV2", "InitializeTableV2"), ("HashTableV2", "LookupTableImportV2"), ("MutableHashTableV2", "LookupTableInsertV2")):
        handle = op(kind, key_dtype=tf.string, value_dtype=I64, shared_name=fill)
        op(fill, handle, TEXTS[:3], ints(3, dtype=I64))
        results += [op("LookupTableFindV2", handle, TEXTS[None], I64(-1)), op("LookupTableSizeV2", handle)]
    return results


def example(**features):
    message = tf.train.Example()
    for name, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(message.features.feature[name], kind).value.extend(values)
    return message.SerializeToString()


EXAMPLES = [example(x=[1.5, -2.0], ids=[-1, 2**40, 3], words=[b"a", b""]), example(), example(ids=[7], x=[0.0, 4.0])]


def parsing(serialized):
    return op(
        "ParseExampleV2", serialized, TEXTS[:0], [b"words", b"absent"], [b"x", b"ids"], [b"ids"], [F32([8, 9]), I64(-7)],
        num_sparse=2, sparse_types=[tf.string, F32], ragged_value_types=[I64], ragged_split_types=[I32], dense_shapes=[[2], [None]],
    )  # fmt: skip


DAMAGED = np.array([b"a\xffb\xe2\x82", b"\xf0\x9f\x98\x80\xed\xa0\x80\x01"], object)
STRUCTURES = {
    "tensor_lists": tensor_lists,
    "tensor_arrays": tensor_arrays,
    "variables": variables,
    "tables": tables,
    "ParseExampleV2": lambda: [parsing(EXAMPLES), parsing(EXAMPLES[0])],
    "ParseExample": lambda: op("ParseExample", EXAMPLES, TEXTS[:0], [b"ids"], [b"x"], [F32([8, 9])], sparse_types=[I64], dense_shapes=[[2]]),
    "sparse": lambda: [
        op("SparseToDense", PLACES, longs(5, 6), TEXTS[:4], b"none"), op("SparseToDense", [1, 3], [5], 2.0, 0.0),
        op("SparseReshape", PLACES, longs(5, 6), longs(3, -1, 2)), op("SparseReshape", PLACES[:0], longs(5, 0), longs(-1, 3)),
        op("SparseFillEmptyRows", PLACES[::-1], floats(4), longs(6, 6), 9.0),
        op("SparseFillEmptyRows", PLACES[:0], TEXTS[:0], longs(2, 1), b"x"),
    ],
    **each("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", lambda: [floats(4, 2), [3, 1, 0, 0, 2, 1], SEGMENTS]),
    **each("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
           lambda: [floats(4, 2), [3, 1, 0, 0, 2, 1], SEGMENTS, 6]),
    "ragged": lambda: [
        op("RaggedRange", [2, 5, 8], [7, 5, 1], 2), op("RaggedRange", 1.0, -0.2, -0.5),
        op("RaggedGather", [longs(0, 2, 2, 3), longs(0, 1, 4, 6)], floats(6, 2), [[2, 0], [1, 0]], OUTPUT_RAGGED_RANK=3),
        *(op("RaggedTensorToTensor", shape, floats(5, 2), 9.0, [longs(0, 3, 3, 5)], row_partition_types=["ROW_SPLITS"])
          for shape in (I64(-1), longs(4, 2, -1))),
        op("RaggedTensorToTensor", longs(-1, -1), TEXTS, b"", [I64(4), longs(0, 0, 2, 2, 2)], row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
    ],
    **each("StringLower StringUpper StringStrip StringLength", lambda: [TEXTS], lambda: [b"Single "]),
    "AsString": lambda: [
        op("AsString", EDGES), op("AsString", ints(3), width=4, fill="0"), op("AsString", [True, False]), op("AsString", waves(2), precision=1),
        op("AsString", floats(3), scientific=True, precision=2), op("AsString", EDGES, shortest=True),
    ],
    "strings": lambda: [
        op("StringToNumber", [b"1.5", b" -2e3 ", b"inf"]), op("StringToNumber", [b"-12", b"+7"], out_type=I64),
        op("StringJoin", [TEXTS, b"x", TEXTS], separator="é"), op("StringLower", TEXTS, encoding="utf-8"),
        *(op("ReduceJoin", TEXTS[:4].reshape(2, 2), axes, separator="|", keep_dims=axes == 0) for axes in (0, [0, 1], [1, 0])),
        op("Substr", TEXTS[[0, 2, 3]], [1, -3, 5], [4, 9, 1]), op("Substr", b"abcdef", [1, 2], [-1, 0]),
    ],
    "splitting": lambda: [
        *(op("StringSplitV2", TEXTS, sep, maxsplit=limit) for sep in (b"", b",", b"aa") for limit in (-1, 1)),
        *(op("StringSplit", TEXTS, sep, skip_empty=skips) for sep in (b"", b", ") for skips in (True, False)),
    ],
    "patterns": lambda: [
        *(op("StaticRegexReplace", TEXTS, pattern=pattern, rewrite=rewrite) for pattern, rewrite in (
            (r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""", ""), (r"(\w+)\s", r"<\1\\\0>"), ("a*", "-"), ("c$|^.", "é"), (r"[^\s,]+\z", "x"),
        )),
        op("StaticRegexReplace", TEXTS, pattern="[al]", rewrite="", replace_global=False), op("StaticRegexFullMatch", TEXTS, pattern=".*,.*"),
    ],
    "StringToHashBucketFast": lambda: op("StringToHashBucketFast", [_random.bytes(size) + b"." for size in range(200)] + [b""], num_buckets=2**62 + 1),
    "unicode": lambda: [
        op("UnicodeDecodeWithOffsets", np.concatenate([TEXTS, DAMAGED]), input_encoding="UTF-8"),
        op("UnicodeDecode", DAMAGED, input_encoding="UTF-8", replacement_char=63, replace_control_characters=True),
        op("UnicodeEncode", [72, 0x20AC, -1, 0xD800, 0x110000, 0x1F600, 0xFFFE, 0xFDD0], longs(0, 2, 2, 8), output_encoding="UTF-8"),
    ],
}  # fmt: skip

CASES = ELEMENTWISE | ARRAYS | REDUCTIONS | NETWORKS | STRUCTURES


def list_without_a_kernel():
    whole = op("TensorListFromTensor", floats(2, 3), [3])
    return op("TensorListStack", op("AddN", [whole, whole]), [3], element_dtype=F32)


# What the numpy kernels lack: an operator, an attribute's value, a pattern, and an operator on tensor lists.
BORROWED = {
    "borrowed_operator": lambda: op("Erf", op("Digamma", floats(5) ** 2)),
    "borrowed_unit": lambda: op("StringLength", TEXTS, unit="UTF8_CHAR"),
    "borrowed_pattern": lambda: op("StaticRegexReplace", TEXTS, pattern=r"\p{Lu}", rewrite="_"),
    "borrowed_list": list_without_a_kernel,
}
