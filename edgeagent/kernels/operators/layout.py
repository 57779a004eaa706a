"""Operators that give the same values another shape or order, or join and pad them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeagent.kernels.quantization import affine, is_quantized, round_half_away, zero_point
from edgeagent.kernels.registry import ANY, INDEX, INTEGER, NUMBER, SAME, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.kernels.windows import pad
from edgeagent.model.graph import Tensor
from edgeagent.model.schema import schema


def option_list(values: Any) -> list[int]:
    """A vector from an options table, which may be absent."""
    return [] if values is None else [int(value) for value in values]


def transpose(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    return values.transpose(order.tolist())


def tile(values: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    if repeats.size != values.ndim:
        raise ValueError(f"{repeats.size} repeats do not suit shape {values.shape}")
    return np.tile(values, repeats.ravel().tolist())


def reverse_sequence(
    values: np.ndarray, lengths: np.ndarray, sequence_axis: int, batch_axis: int
) -> np.ndarray:
    result = values.copy()
    sources, targets = (np.moveaxis(array, (batch_axis, sequence_axis), (0, 1)) for array in (values, result))
    for source, target, length in zip(sources, targets, lengths.tolist(), strict=True):
        if not 0 <= length <= len(source):
            raise ValueError(f"a sequence of {len(source)} cannot have length {length}")
        target[:length] = source[:length][::-1]
    return result


def space_to_depth(values: np.ndarray, block: int) -> np.ndarray:
    batch, height, width, channels = values.shape
    blocks = values.reshape(batch, height // block, block, width // block, block, channels).swapaxes(2, 3)
    return blocks.reshape(batch, height // block, width // block, channels * block**2)


def depth_to_space(values: np.ndarray, block: int) -> np.ndarray:
    batch, height, width, channels = values.shape
    blocks = values.reshape(batch, height, width, block, block, channels // block**2).swapaxes(2, 3)
    return blocks.reshape(batch, height * block, width * block, channels // block**2)


def space_to_batch(values: np.ndarray, blocks: np.ndarray, paddings: np.ndarray, fill: Any = 0) -> np.ndarray:
    rest = [(0, 0)] * (values.ndim - 1 - len(blocks))
    result = pad(values, [(0, 0), *paddings.tolist(), *rest], fill)
    for axis, block in reversed(list(enumerate(blocks.tolist(), start=1))):
        shape = result.shape
        phases = result.reshape(*shape[:axis], shape[axis] // block, block, *shape[axis + 1 :])
        result = np.concatenate(np.moveaxis(phases, axis + 1, 0))
    return result


def batch_to_space(values: np.ndarray, blocks: np.ndarray, crops: np.ndarray) -> np.ndarray:
    for axis, (block, (before, after)) in enumerate(
        zip(blocks.tolist(), crops.tolist(), strict=True), start=1
    ):
        phases = np.stack(np.split(values, block), axis + 1)
        extent = values.shape[axis] * block
        merged = phases.reshape(*phases.shape[:axis], extent, *values.shape[axis + 1 :])
        values = merged[(slice(None),) * axis + (slice(before, extent - after),)]
    return values


def dilate(values: np.ndarray, dilations: Sequence[int], fill: np.ndarray) -> np.ndarray:
    shape = [max((size - 1) * step + 1, 0) for size, step in zip(values.shape, dilations, strict=True)]
    result = np.full(shape, fill.reshape(()), values.dtype)
    result[tuple(slice(None, None, step) for step in dilations)] = values
    return result


@operator(
    "RESHAPE", ANY, optional=(NUMBER,), options=schema.ReshapeOptionsT, shape_inputs=(1,), is_literal=True
)
def _reshape(site: Site) -> Run:
    def run(values: np.ndarray, shape: Any = None) -> np.ndarray:
        if shape is not None and shape.ndim == 1 and shape.dtype.kind == "i":
            return values.reshape(shape.tolist())
        sizes = option_list(site.options.newShape)
        # Old converters wrote a scalar's shape as [0].
        return values.reshape(() if sizes == [0] else sizes)

    return run


@operator("SQUEEZE", ANY, options=schema.SqueezeOptionsT)
def _squeeze(site: Site) -> Run:
    axes = option_list(site.options.squeezeDims)
    return lambda values: values.squeeze(tuple({axis + values.ndim * (axis < 0) for axis in axes}) or None)


def _rescaler(site: Site, tensor: Tensor) -> Run:
    """From the scale of one of the inputs of a concatenation to that of its output."""
    if (
        not (is_quantized(tensor) and is_quantized(site.output))
        or tensor.quantization == site.output.quantization
    ):
        return np.asarray
    source, target = affine(site, tensor), affine(site, site.output)
    factor = source.scale * (1 / target.scale)

    def rescaled(values: np.ndarray) -> np.ndarray:
        return target.saturate(round_half_away(values * factor - source.zero_point * factor)).astype(
            values.dtype
        )

    return rescaled


@operator("CONCATENATION", ANY, variadic=True, options=schema.ConcatenationOptionsT)
def _concatenation(site: Site) -> Run:
    if site.options.fusedActivationFunction:
        raise site.unsupported("it has a fused activation")
    rescalers = [_rescaler(site, site.input(position)) for position in range(len(site.inputs))]

    def run(*parts: np.ndarray) -> np.ndarray:
        rescaled = [rescale(part) for rescale, part in zip(rescalers, parts, strict=True)]
        return np.concatenate(rescaled, site.options.axis) if parts[0].ndim else np.stack(rescaled)

    return run


@operator("PACK", ANY, variadic=True, options=schema.PackOptionsT)
def _pack(site: Site) -> Run:
    return lambda *parts: np.stack(parts, site.options.axis)


@operator("PAD", ANY, INTEGER, optional=(SAME,), shape_inputs=(1,))
@operator("PADV2", ANY, INTEGER, optional=(SAME,), shape_inputs=(1,))
def _pad(site: Site) -> Run:
    zero = b"" if site.output.dtype == "string" else zero_point(site.output)

    def run(values: np.ndarray, widths: np.ndarray, fill: Any = None) -> np.ndarray:
        return pad(values, widths.tolist(), zero if fill is None else fill.item())

    return run


@operator("MIRROR_PAD", ANY, INDEX, options=schema.MirrorPadOptionsT, shape_inputs=(1,))
def _mirror_pad(site: Site) -> Run:
    mode: Any = "reflect" if site.options.mode == schema.MirrorPadMode.REFLECT else "symmetric"
    return lambda values, widths: np.pad(values, widths, mode)


@operator("STABLEHLO_PAD", ANY, SAME, options=schema.StablehloPadOptionsT)
def _stablehlo_pad(site: Site) -> Run:
    options = site.options
    edges = list(zip(option_list(options.edgePaddingLow), option_list(options.edgePaddingHigh), strict=False))
    dilations = [gap + 1 for gap in option_list(options.interiorPadding)]

    def run(values: np.ndarray, fill: np.ndarray) -> np.ndarray:
        added = [(max(low, 0), max(high, 0)) for low, high in edges]
        padded = pad(dilate(values, dilations, fill), added, fill.item())
        return padded[tuple(slice(max(-low, 0), min(high, 0) or None) for low, high in edges)]

    return run


@operator("REVERSE_SEQUENCE", ANY, INDEX, options=schema.ReverseSequenceOptionsT)
def _reverse_sequence(site: Site) -> Run:
    return lambda values, lengths: reverse_sequence(
        values, lengths, site.options.seqDim, site.options.batchDim
    )


def _block_size(site: Site) -> int:
    if site.options.blockSize < 1:
        raise site.unsupported("its block size is not positive")
    return site.options.blockSize


@operator("SPACE_TO_DEPTH", ANY, options=schema.SpaceToDepthOptionsT)
def _space_to_depth(site: Site) -> Run:
    block = _block_size(site)
    return lambda values: space_to_depth(values, block)


@operator("DEPTH_TO_SPACE", ANY, options=schema.DepthToSpaceOptionsT)
def _depth_to_space(site: Site) -> Run:
    block = _block_size(site)
    return lambda values: depth_to_space(values, block)


@operator("SPACE_TO_BATCH_ND", NUMBER, INDEX, INDEX, shape_inputs=(1, 2))
def _space_to_batch_nd(site: Site) -> Run:
    return lambda values, blocks, paddings: space_to_batch(values, blocks, paddings, zero_point(site.output))


plain("BATCH_TO_SPACE_ND", batch_to_space, NUMBER, INDEX, INDEX, shape_inputs=(1, 2))
plain("EXPAND_DIMS", lambda values, axis: np.expand_dims(values, axis.item()), ANY, INDEX, shape_inputs=(1,))
plain("TRANSPOSE", transpose, ANY, INDEX, shape_inputs=(1,))
plain("REVERSE_V2", lambda values, axes: np.flip(values, axes.ravel().tolist()), ANY, INDEX)
plain("TILE", tile, ANY, INDEX, shape_inputs=(1,))
plain(
    "BROADCAST_TO",
    lambda values, shape: np.broadcast_to(values, shape.tolist()),
    ANY,
    INDEX,
    shape_inputs=(1,),
)
plain(
    "DILATE",
    lambda values, steps, fill: dilate(values, steps.tolist(), fill),
    ANY,
    INDEX,
    SAME,
    shape_inputs=(1,),
)
