"""Operators with weights or windows, and detection."""

import math
import struct

import numpy as np
from flatbuffers import flexbuffers

from edgeagent.model.graph import Quantization
from edgeagent.model.schema import schema
from support.kernel_cases.case import BUILTIN, I8, I16, I32, I64, QUANTIZED, U8, XNNPACK, F, recipe, scaled
from support.kernel_cases.indexing import give_block_scales

FORMS = ((F, F), (F, I8), (U8, U8), (I8, I8), (I16, I8))  # The types of an input and its weights.


def weights(case, dtype, shape, channel_axis=None):
    """Constant weights of about +-1, with a scale for each channel if an axis is given."""
    if dtype == F:
        return case.given(case.values(F, shape, -1, 1), constant=True)
    if dtype == "signed uint8":  # As old converters stored dynamic-range weights.
        return case.given(case.values(I8, shape, -127, 127), scaled(1 / 127), True, U8)
    if dtype == U8:
        return case.given(case.values(U8, shape), case.quantization(U8, 1), True)
    reach = {"int2": 1, "int4": 7, I8: 127, I16: 32767}[dtype]
    count = 1 if channel_axis is None else shape[channel_axis]
    quantization = Quantization(
        tuple(case.real(0.3 / reach, 1 / reach) for _ in range(count)), (0,) * count, channel_axis or 0
    )
    return case.given(
        case.values(I16 if dtype == I16 else I8, shape, -reach, reach), quantization, True, dtype
    )


def finish(case, data, filters, channels, optional_bias=False, output=None):
    """Add the bias, the activation and the output."""
    is_narrow = data.dtype == I16 and hasattr(case.node.options, "quantizedBiasType") and case.flip()
    if is_narrow:
        case.options(quantizedBiasType=schema.TensorType.INT32)
    if optional_bias and case.flip():
        pass
    elif data.dtype == F:
        case.given(case.values(F, (channels,)), constant=True)
    else:
        scales = [
            float(np.float32(scale * data.quantization.scales[0])) for scale in filters.quantization.scales
        ]
        reach = min(int(1 / max(scales)), 2**30)
        values = case.values(I64 if data.dtype == I16 and not is_narrow else I32, (channels,), -reach, reach)
        case.given(values, Quantization(tuple(scales), (0,) * len(scales)), True)
    output = output or data.dtype
    case.result(output, case.quantization(output, 4 * math.sqrt(math.prod(filters.shape) / channels)))
    case.options(fusedActivationFunction=case.number(0, 3))


def slide(case, sizes, axes="HW"):
    """Choose strides, dilations and padding. Returns extents that hold at least one window."""
    extents = []
    reach = 150 if len(axes) == 2 and case.number(0, 15) == 0 else 7  # Large images are worked in parts.
    for axis, size in zip(axes, sizes, strict=True):
        dilation = 1
        if hasattr(case.node.options, f"dilation{axis}Factor"):
            dilation = case.pick(1, 1, 2)
            case.options(**{f"dilation{axis}Factor": dilation})
        case.options(**{f"stride{axis}": case.pick(1, 1, 2, 3)})
        extents.append((size - 1) * dilation + case.number(1, reach))
    case.options(padding=case.number(0, 1))
    return extents


@recipe("CONV_2D")
def conv_2d(case):
    source, stored = case.pick(*FORMS, (I8, "int4"), (F, "int4"), (I16, "int4"))
    groups = 1 if (source, stored) != (F, F) and source == F else case.pick(1, 1, 2)
    sizes, inputs, outputs = (
        case.pick((1, 1), case.shape(2, 2, 4)),
        case.number(1, 6),
        groups * case.number(1, 4),
    )
    data = case.data(source, (case.number(1, 3), *slide(case, sizes), inputs * groups))
    finish(case, data, weights(case, stored, (outputs, *sizes, inputs), case.pick(None, 0)), outputs)


@recipe("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(case):
    source, stored = case.pick(*FORMS, (I8, "int4"))
    sizes, channels, multiplier = case.shape(2, 2, 4), case.number(1, 5), case.pick(1, 1, 3)
    data = case.data(source, (case.number(1, 2), *slide(case, sizes), channels))
    filters = weights(
        case, stored, (1, *sizes, channels * multiplier), 3 if source == F else case.pick(None, 3)
    )
    case.options(depthMultiplier=multiplier)
    finish(case, data, filters, channels * multiplier)


def window_counts(case, extents, sizes, axes):
    options = case.node.options
    for axis, extent, size in zip(axes, extents, sizes, strict=True):
        span = (size - 1) * getattr(options, f"dilation{axis}Factor", 1) + 1
        yield (extent - (span if options.padding == schema.Padding.VALID else 1)) // getattr(
            options, f"stride{axis}"
        ) + 1


@recipe("TRANSPOSE_CONV")
def transpose_conv(case):
    source, stored = case.pick(*FORMS)
    sizes, (batch, inputs, outputs) = case.shape(2, 2, 4), case.shape(3, 3, 3)
    extents = slide(case, sizes)
    case.indices([batch, *extents, outputs])
    filters = weights(case, stored, (outputs, *sizes, inputs), 0 if source == F else case.pick(None, 0))
    data = case.data(source, (batch, *window_counts(case, extents, sizes, "HW"), inputs))
    finish(case, data, filters, outputs, optional_bias=True)


@recipe("CONV_3D")
def conv_3d(case):
    sizes, (batch, inputs, outputs) = case.shape(3, 3, 3), case.shape(3, 3, 3)
    data = case.data(F, (batch, *slide(case, sizes, "DHW"), inputs))
    finish(case, data, weights(case, F, (*sizes, inputs, outputs)), outputs, optional_bias=True)


@recipe("CONV_3D_TRANSPOSE")
def conv_3d_transpose(case):
    sizes, (batch, inputs, outputs) = case.shape(3, 3, 3), case.shape(3, 3, 3)
    extents = slide(case, sizes, "DHW")
    case.indices([batch, *extents, outputs])
    filters = weights(case, F, (*sizes, outputs, inputs))
    data = case.data(F, (batch, *window_counts(case, extents, sizes, "DHW"), inputs))
    finish(case, data, filters, outputs, optional_bias=True)


@recipe("FULLY_CONNECTED")
def fully_connected(case):
    packed = [(source, stored) for source in (F, I8, I16) for stored in ("int4", "int2")]
    source, stored = case.pick(
        *FORMS, *FORMS, *packed, (I16, I16), (F, "blocks"), (F, "signed uint8"), (F, "sparse")
    )
    units, width = case.number(4, 9), 64 if stored == "blocks" else 4 * case.pick(1, 5, 9)
    data = case.data(source, (*case.shape(1, 2), width))
    if stored == "blocks":
        case.resolver = BUILTIN  # The reference kernel has no blockwise form.
        filters = weights(case, "int4", (units, width))
        give_block_scales(case, filters)
    elif stored == "sparse":
        filters = sparse(case, F, (units, width))
    else:
        filters = weights(case, stored, (units, width), case.pick(None, 0))
    finish(case, data, filters, units, optional_bias=stored != I16)
    if stored == "blocks":
        case.options(fusedActivationFunction=0)  # LiteRT's plain kernel forgets it.
    if stored == I16:
        bias = case.graph.tensors[case.node.inputs[2]]
        case.options(quantizedBiasType=getattr(schema.TensorType, bias.dtype.upper()))
    case.options(keepNumDims=case.flip(), asymmetricQuantizeInputs=case.flip())


def sparse(case, dtype, shape):
    """A constant whose last axis is compressed, in single values or in blocks of four."""
    block = case.pick(1, 4)
    present = case.rng.random((*shape[:-1], shape[-1] // block)) < 0.5
    present.flat[0] = True
    rows = present.reshape(-1, present.shape[-1])
    compressed = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType = schema.SparseIndexVector.Int32Vector
    compressed.arraySegments = schema.Int32VectorT(np.cumsum([0, *rows.sum(axis=1)]).tolist())
    compressed.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
    compressed.arrayIndices = schema.Uint8VectorT(np.nonzero(rows)[1].tolist())
    levels = [*(schema.DimensionMetadataT(denseSize=size) for size in shape[:-1]), compressed]
    if block > 1:
        levels.append(schema.DimensionMetadataT(denseSize=block))
    tensor = case.given(case.values(dtype, (present.sum() * block,)), constant=True)
    tensor.shape = shape
    tensor.sparsity = schema.SparsityParametersT(
        list(range(len(levels))), [len(shape) - 1] if block > 1 else None, levels
    )
    return tensor


@recipe("DENSIFY")
def densify(case):
    case.result_like(sparse(case, case.pick(F, "float16", I8), (*case.shape(1, 3), 4 * case.number(1, 4))))


@recipe("BATCH_MATMUL")
def batch_matmul(case):
    source, stored, target = case.pick(
        (F, F, F), (F, I8, F), (I8, I8, I8), (I8, I8, I32), (I16, I16, I16), (I16, I8, I16)
    )
    rows, depth, columns = case.shape(3, 3, 9)
    is_hybrid = (source, stored) == (F, I8)
    # LiteRT's dynamic-range kernel mixes up the scales of rows when there are several batch axes.
    batch = case.shape(0, 1 if is_hybrid else 3, 3)
    case.options(adjX=case.flip(), adjY=case.flip(), asymmetricQuantizeInputs=case.flip())
    case.data(source, batch + ((depth, rows) if case.node.options.adjX else (rows, depth)))
    right = tuple(case.pick(size, 1) for size in batch[case.number(0, len(batch)) :])
    right += (columns, depth) if case.node.options.adjY else (depth, columns)
    if is_hybrid:
        weights(case, I8, right)
    else:
        case.given(
            case.values(stored, right), scaled(0.03) if stored != source else case.quantization(stored)
        )
    case.result(target, case.quantization(target, 40))


@recipe("MAX_POOL_2D AVERAGE_POOL_2D", F, *QUANTIZED)
@recipe("L2_POOL_2D", F)
def pool(case, *dtypes):
    sizes = case.shape(2, 2, 5)
    case.result_like(
        case.data(case.pick(*dtypes), (case.number(1, 2), *slide(case, sizes), case.number(1, 4)))
    )
    case.options(filterHeight=sizes[0], filterWidth=sizes[1], fusedActivationFunction=case.number(0, 3))


@recipe("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def non_max_suppression(case):
    count = case.number(1, 25)
    case.data(F, (count, 4))
    case.data(F, (count,), low=0, high=1)
    case.indices(case.number(1, 12))
    case.given(np.float32(case.real(0.1, 0.9)))
    case.given(np.float32(case.real(0.01, 0.6)))
    case.result(I32)
    if case.node.op.endswith("5"):
        case.given(np.float32(case.pick(0, 0.5)))
        case.result(F)
    case.result(I32)


@recipe("CUSTOM:TFLite_Detection_PostProcess")
def detection_postprocess(case):
    dtype, classes, is_regular = case.pick(F, U8), case.number(2, 5), case.flip()
    # LiteRT leaves unused slots unwritten, or breaks ties at random, in the cases that this avoids.
    per_box = 1 if is_regular or dtype == U8 else case.number(1, 2)
    case.data(dtype, (1, 80, case.pick(4, 6)), scaled(0.03, 128) if dtype == U8 else None)
    case.data(
        dtype,
        (1, 80, classes + case.number(0, 1)),
        scaled(1 / 256) if dtype == U8 else None,
        0,
        255 if dtype == U8 else 1,
    )
    anchors = case.values(F, (80, 4), 0.1, 1) * np.float32([1, 1, 0.3, 0.3])
    case.given(*((anchors,) if dtype == F else ((anchors * 255).astype(U8), scaled(1 / 255))), constant=True)
    options = {
        "max_detections": case.number(1, 8),
        "max_classes_per_detection": per_box,
        "num_classes": classes,
    }
    options |= {"use_regular_nms": is_regular, "detections_per_class": case.number(1, 5)}
    options |= {
        "nms_score_threshold": case.pick(0.25, 0.96875 if is_regular else 0.5),
        "nms_iou_threshold": case.real(0.05, 0.6),
    }
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    case.node.custom_options = bytes(flexbuffers.Dumps(options))
    for _ in range(4):
        case.result(F)


@recipe("CUSTOM:AudioSpectrogram")
def audio_spectrogram(case):
    case.result_like(case.data(F, (case.number(40, 200), case.number(1, 2))))
    options = {
        "window_size": case.number(2, 40),
        "stride": case.number(1, 50),
        "magnitude_squared": case.flip(),
    }
    case.node.custom_options = bytes(flexbuffers.Dumps(options))


@recipe("CUSTOM:Mfcc")
def mfcc(case):
    case.result_like(case.data(F, (*case.shape(2, 2), case.pick(65, 257)), low=0))
    case.indices([case.pick(16000, 22050)])
    options = {"lower_frequency_limit": case.number(0, 300), "upper_frequency_limit": case.number(2000, 8000)}
    options |= {"filterbank_channel_count": case.number(13, 40), "dct_coefficient_count": case.number(1, 13)}
    case.node.custom_options = bytes(flexbuffers.Dumps(options))


@recipe("CUSTOM:Convolution2DTransposeBias")
def convolution_2d_transpose_bias(case):
    case.resolver = XNNPACK
    (batch, *space, inputs), outputs, is_same = case.shape(4, 4), case.number(1, 4), case.flip()
    strides = np.array(case.shape(2, 2, 3))
    sizes = strides + case.values(I32, (2,), 0, 2)
    case.data(F, (batch, *space, inputs))
    weights(case, F, (outputs, *sizes.tolist(), inputs))
    weights(case, F, (outputs,))
    extents = (np.array(space) - 1) * strides + (strides if is_same else sizes)
    case.result(F, shape=(batch, *extents.tolist(), outputs))
    case.node.custom_options = struct.pack("<3i", 1 if is_same else 2, *strides[::-1])


@recipe("CUSTOM:MaxPoolingWithArgmax2D CUSTOM:MaxUnpooling2D")
def pooling_with_places(case):
    """Places are private to XNNPACK, so here they are ignored or all zero. The corpus tests the pair."""
    case.resolver = XNNPACK
    small, (height, width) = case.shape(4, 4), (case.number(2, 3), case.number(2, 3))
    large = (small[0], small[1] * height, small[2] * width, small[3])
    if case.node.op.endswith("Argmax2D"):
        case.result_like(case.data(F, large), 2, small)
        case.compared = [0]
    else:
        case.result_like(case.data(F, small), shape=large)
        case.given(np.zeros(small, F), constant=False)
    case.node.custom_options = struct.pack("<10i", 2, width, height, width, height, 0, 0, 0, 0, 0)
