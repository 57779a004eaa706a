"""The arrays that tensors hold before anything has run."""

import math
from typing import Any

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.errors import ModelError
from edgeagent.kernels.precision import Precision, array_dtype
from edgeagent.model.graph import Tensor
from edgeagent.model.schema import schema
from edgeagent.values import ELEMENT_BITS, Value


def constant_array(tensor: Tensor) -> np.ndarray:
    """A constant's values, dense and read-only: a view of the file, unless they are packed or sparse."""
    if tensor.dtype == "string":
        array = to_array(Value(tensor.dtype, tensor.shape, tensor.data or b""))
    elif tensor.sparsity is None:
        array = _stored_values(tensor)[: math.prod(tensor.shape)].reshape(tensor.shape)
    else:
        try:
            array = _densify(_stored_values(tensor), tensor.shape, tensor.sparsity)
        except (IndexError, ValueError, TypeError, AttributeError, ZeroDivisionError) as error:
            raise ModelError(
                f"The indices of sparse tensor {tensor.name!r} do not fit it. Export the model again."
            ) from error
    array.flags.writeable = False
    return array


def initial_state(tensor: Tensor, precision: Precision = "float32") -> np.ndarray:
    """A variable tensor after a reset. LiteRT applies the zero point to int8 alone."""
    zero_points = tensor.quantization.zero_points if tensor.quantization and tensor.dtype == "int8" else ()
    return np.full(tensor.shape, zero_points[0] if zero_points else 0, array_dtype(tensor, precision))


def _stored_values(tensor: Tensor) -> np.ndarray:
    dtype = array_dtype(tensor)
    data = memoryview(tensor.data or b"").cast("B")
    if tensor.dtype == "bfloat16":
        return (np.frombuffer(data, np.uint16, len(data) // 2).astype(np.uint32) << 16).view(dtype)
    bits = ELEMENT_BITS[tensor.dtype]
    if bits < 8:
        # Move each field to the top of a byte, so that the shift back extends its sign.
        to_top = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        return ((np.frombuffer(data, np.uint8)[:, None] << to_top).view(dtype) >> (8 - bits)).reshape(-1)
    # BLAS and numpy's fast loops need aligned values, which a file need not provide.
    return np.require(np.frombuffer(data, dtype, len(data) // dtype.itemsize), requirements="A")


def _densify(values: np.ndarray, shape: tuple[int, ...], sparsity: Any) -> np.ndarray:
    """Walk the levels of the traversal, keeping the flat position of every entry of the current level."""
    order = [int(axis) for axis in sparsity.traversalOrder]
    blocked_axes = [] if sparsity.blockMap is None else [int(axis) for axis in sparsity.blockMap]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides += [strides[axis] for axis in blocked_axes]
    for block, axis in enumerate(blocked_axes):
        strides[axis] *= sparsity.dimMetadata[order.index(len(shape) + block)].denseSize
    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, sparsity.dimMetadata, strict=True):
        if level.format == schema.DimensionType.DENSE:
            if positions.size * level.denseSize > math.prod(shape):
                raise ValueError("a level has more entries than the tensor")
            positions = (positions[:, None] + np.arange(level.denseSize) * strides[axis]).reshape(-1)
        else:
            counts: np.ndarray = np.diff(np.asarray(level.arraySegments.values, np.int64))
            stored = level.arrayIndices.values
            indices = np.asarray([] if stored is None else stored, np.int64)
            if counts.sum() != indices.size:
                raise ValueError("segments and indices disagree")
            positions = np.repeat(positions, counts) + indices * strides[axis]
    dense = np.zeros(math.prod(shape), values.dtype)
    dense[positions] = values[: positions.size]
    return dense.reshape(shape)
