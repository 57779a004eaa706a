"""The outputs of operators that a SavedModel may not define.

TensorFlow's list of the operators in a file misses those that occur only inside loops and branches, and in
old files those that occur only in functions. A Flex operator needs the types of its outputs all the same.
"""

from typing import Any

from edgehost.savedmodel.messages.schema import DATA_TYPES, message_class

# An output is `name:type`, and a lone one needs no name. The type is TensorFlow's, or the attribute that
# gives it, with `=default` if it has one.
_OUTPUTS = {
    "T": """Abs Acosh Add AddN AddV2 AdjustSaturation Asinh Atanh BatchMatMulV2 BiasAdd Bincount BitwiseAnd
        BitwiseOr BroadcastTo Cholesky ConcatV2 Conv2D Conv2DBackpropInput Conv3D Cos Cumprod Cumsum
        DenseBincount Digamma Div DivNoNan DynamicStitch Einsum Erf Erfc Erfinv Exp Fill Floor FloorDiv
        FloorMod Invert LeftShift Lgamma Log MatMul MatrixBandPart MatrixDeterminant MatrixDiagPartV3
        MatrixDiagV3 MatrixInverse MatrixSetDiagV3 MatrixSolve MatrixTriangularSolve Max Maximum Mean Min
        Minimum Mod Mul Neg Pack Pad PadV2 Pow Prod RealDiv Relu ReverseV2 Roll Rsqrt SegmentMax SegmentMean
        SegmentSum SelectV2 Sigmoid Sin Sinh Slice Softmax Sqrt Square StridedSlice Sub Sum Tanh
        TensorScatterMax TensorScatterMin TensorStridedSliceUpdate Tile Transpose TruncateDiv ZerosLike""",
    "bool": "Equal Greater GreaterEqual Less LessEqual NotEqual",
    "int32": "TensorListLength",
    "int64": "StringToHashBucketFast",
    "uint8": "DecodeJpeg",
    "float": "CropAndResize ResizeArea ResizeBicubic ScaleAndTranslate",
    "string": "AsString ReduceJoin StaticRegexReplace StringJoin StringLower StringStrip StringUpper Substr",
    "variant": """EmptyTensorList TensorListFromTensor TensorListPushBack TensorListReserve TensorListResize
        TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem TensorListSplit""",
    "element_dtype": "TensorListGather TensorListGetItem TensorListStack",
    "shape_type": "TensorListElementShape",
    "DstT": "Cast",
    "Tparams": "GatherNd GatherV2",
    "Tout": "RandomUniformInt",
    "Tout=complex64": "Complex",
    "Tcomplex=complex64": "FFT FFT2D IFFT IFFT2D RFFT RFFT2D",
    "Treal=float": "IRFFT IRFFT2D",
    "dtype": "ImageProjectiveTransformV3 StatelessRandomUniformIntV2 TruncatedNormal",
    "dtype=float": "StatelessRandomNormalV2 StatelessRandomUniformV2",
    "dtype=uint8": "DecodeImage DecodePng",
    "out_type=int32": "LowerBound UpperBound",
    "key:uint64 counter:uint64": "StatelessRandomGetKeyCounter",
    "loss:T backprop:T": "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
    "handle:resource flow:float": "TensorArrayV3",
    "out:T idx:out_idx=int32": "ListDiff",
    "y:T idx:out_idx=int32": "Unique",
    "values:T indices:index_type=int32": "TopKV2",
    "tensor:element_dtype lengths:int64": "TensorListConcatV2",
    "output_handle:variant tensor:element_dtype": "TensorListPopBack",
    "selected_indices:int32 valid_outputs:int32": "NonMaxSuppressionV4",
    "selected_indices:int32 selected_scores:T=float valid_outputs:int32": "NonMaxSuppressionV5",
    "y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T": "FusedBatchNorm",
    "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U": "FusedBatchNormV2",
    "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U": "FusedBatchNormV3",
}


def definitions(meta_graph: Any) -> dict[str, Any]:
    """An OpDef for each operator that the file defines, and one of outputs alone for those listed here."""
    known = {op: _definition(outputs) for outputs, ops in _OUTPUTS.items() for op in ops.split()}
    return known | {op.name: op for op in meta_graph.meta_info_def.stripped_op_list.op}


def _definition(outputs: str) -> Any:
    definition = message_class("OpDef")()
    for output in outputs.split():
        name, _, typed = output.rpartition(":")
        kind, _, default = typed.partition("=")
        if kind in DATA_TYPES:
            definition.output_arg.add(name=name, type=DATA_TYPES.index(kind))
        else:
            definition.output_arg.add(name=name, type_attr=kind)
        if default:
            definition.attr.add(name=kind).default_value.type = DATA_TYPES.index(default)
    return definition
