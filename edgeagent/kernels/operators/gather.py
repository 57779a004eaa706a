"""Operators that look values up by index."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from edgeagent.kernels.operators.layout import option_list
from edgeagent.kernels.quantization import dequantize, require_dequantizable, stored_weights
from edgeagent.kernels.registry import ANY, FLOAT, INDEX, NUMBER, PACKED, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema

POSITIONS = (*INDEX, "int16")


def nonnegative(indices: np.ndarray) -> np.ndarray:
    """numpy would count a negative index from the end. To LiteRT it is an error."""
    if indices.min(initial=0) < 0:
        raise IndexError(f"index {indices.min()} is negative")
    return indices


def coordinates(indices: np.ndarray) -> tuple[np.ndarray, ...]:
    """A numpy index from an array whose last axis holds coordinates."""
    return tuple(np.moveaxis(nonnegative(indices), -1, 0))


def gather(values: np.ndarray, indices: np.ndarray, axis: int = 0, batch_axes: int = 0) -> np.ndarray:
    """The first `batch_axes` axes of both arrays run in step."""
    axis = normalize_axis_index(axis, values.ndim)
    batch_axes += indices.ndim * (batch_axes < 0)
    if not batch_axes:
        return values.take(nonnegative(indices), axis)
    if values.shape[:batch_axes] != indices.shape[:batch_axes]:
        raise ValueError(f"shapes {values.shape} and {indices.shape} do not share {batch_axes} axes")
    batch, between = math.prod(values.shape[:batch_axes]), math.prod(values.shape[batch_axes:axis])
    flat = values.reshape(batch, between, *values.shape[axis:])
    positions = nonnegative(indices).reshape(batch, 1, math.prod(indices.shape[batch_axes:]))
    chosen = flat[np.arange(batch)[:, None, None], np.arange(between)[:, None], positions]
    return chosen.reshape(values.shape[:axis] + indices.shape[batch_axes:] + values.shape[axis + 1 :])


def gather_nd(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    if not indices.shape[-1]:
        return np.broadcast_to(values, indices.shape[:-1] + values.shape)
    return np.asarray(values[coordinates(indices)], values.dtype)


def _hashtable_lookup(
    wanted: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    hits = keys[rows] == wanted
    found = values[rows]
    found[~hits] = b"" if values.dtype == object else 0
    return found, hits


@operator("GATHER", ANY, POSITIONS, options=schema.GatherOptionsT, output=ANY, is_literal=True)
def _gather(site: Site) -> Run:
    dtype = site.input(0).dtype
    site.require(site.output, (dtype, "int8") if dtype in PACKED else (dtype,))
    return lambda values, indices: gather(values, indices, site.options.axis, site.options.batchDims)


@operator("EMBEDDING_LOOKUP", INDEX, NUMBER + PACKED, data_input=1, output=NUMBER + PACKED, is_literal=True)
def _embedding_lookup(site: Site) -> Run:
    table = site.input(1)
    if table.dtype in FLOAT or site.output.dtype not in FLOAT:
        site.require(site.output, FLOAT if table.dtype in FLOAT else (table.dtype,))
        return lambda indices, values: gather(values, indices)
    require_dequantizable(site, table)
    return lambda indices, values: dequantize(site, table, stored_weights(values), rows=nonnegative(indices))


@operator("STABLEHLO_GATHER", ANY, INDEX, options=schema.StablehloGatherOptionsT, is_literal=True)
def _stablehlo_gather(site: Site) -> Run:
    options = site.options
    sizes, indexed_axes = option_list(options.sliceSizes), option_list(options.startIndexMap)
    collapsed, offset_axes = option_list(options.collapsedSliceDims), option_list(options.offsetDims)

    def run(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
        if options.indexVectorDim == indices.ndim:
            indices = indices[..., None]
        vectors = np.moveaxis(indices, options.indexVectorDim, 0)
        slices = np.lib.stride_tricks.sliding_window_view(values, sizes)
        starts = [np.zeros(vectors.shape[1:], np.intp)] * values.ndim
        for axis, start in zip(indexed_axes, vectors, strict=True):
            starts[axis] = np.clip(start, 0, slices.shape[axis] - 1)
        chosen = slices[tuple(starts)].squeeze(tuple(axis - values.ndim for axis in collapsed))
        return np.moveaxis(chosen, range(-len(offset_axes), 0), offset_axes)

    return run


plain("GATHER_ND", gather_nd, ANY, POSITIONS, is_literal=True)
plain("HASHTABLE_LOOKUP", _hashtable_lookup, INDEX, INDEX, ANY, data_input=2, output_count=2, is_literal=True)
