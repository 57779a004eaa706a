"""Between real numbers and the integers that stand for them."""

from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.constants import constant_array
from edgeagent.kernels.precision import array_dtype
from edgeagent.kernels.registry import PACKED, QUANTIZED
from edgeagent.kernels.site import Site
from edgeagent.model.graph import OMITTED, Tensor
from edgeagent.model.schema import schema

LIMITS = {
    "int2": (-2, 1),
    "int4": (-8, 7),
    "uint4": (0, 15),
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int16": (-32768, 32767),
    "int32": (-(2**31), 2**31 - 1),
}
_UNDER_HALF = {4: np.nextafter(np.float32(0.5), 0), 8: np.nextafter(0.5, 0)}  # By the size of a float.


class Affine(NamedTuple):
    """One scale for a whole tensor. It is a float32, as LiteRT's arithmetic on scales mostly is."""

    scale: Any
    zero_point: int
    low: int
    high: int

    def centered(self, values: np.ndarray) -> np.ndarray:
        return np.subtract(values, self.zero_point, dtype=np.int64)

    def real(self, values: np.ndarray) -> np.ndarray:
        return self.centered(values).astype(np.float32) * self.scale

    def saturate(self, steps: np.ndarray) -> np.ndarray:
        """The stored value that lies this many steps from zero, or else the nearest one."""
        return clamp(steps + self.zero_point, self.low, self.high)


def is_quantized(tensor: Tensor) -> bool:
    """Whether it holds narrow integers with a scale. A scale of 0 stands for none."""
    quantization = tensor.quantization
    if quantization is None or (tensor.dtype not in QUANTIZED and tensor.dtype not in PACKED):
        return False
    return any(quantization.scales) or quantization.details is not None


def affine(site: Site, tensor: Tensor) -> Affine:
    quantization = tensor.quantization
    if quantization is None or len(quantization.scales) != 1 or not quantization.scales[0] > 0:
        raise site.unsupported(f"tensor {tensor.name!r} needs one positive scale")
    site.require(tensor, LIMITS)
    return Affine(np.float32(quantization.scales[0]), zero_point(tensor), *LIMITS[tensor.dtype])


def zero_point(tensor: Tensor) -> int:
    """The stored value that stands for 0."""
    zero_points = tensor.quantization.zero_points if tensor.quantization and is_quantized(tensor) else ()
    return zero_points[0] if zero_points else 0


def scales_of(site: Site, tensor: Tensor) -> tuple[float, ...]:
    """One scale, or one for each channel."""
    if tensor.quantization is None or not tensor.quantization.scales:
        raise site.unsupported(f"tensor {tensor.name!r} has no scale")
    return tensor.quantization.scales


def is_blockwise(tensor: Tensor) -> bool:
    details = tensor.quantization and tensor.quantization.details
    return isinstance(details, schema.BlockwiseQuantizationT)


def require_dequantizable(site: Site, tensor: Tensor) -> None:
    details = tensor.quantization.details if tensor.quantization else None
    if details is None:
        scales_of(site, tensor)
    elif not is_blockwise(tensor) or details.blockSize < 1:
        raise site.unsupported(f"tensor {tensor.name!r} has a kind of quantisation that they do not know")
    else:
        offsets = [] if details.zeroPoints == OMITTED else [details.zeroPoints]
        for index in (details.scales, *offsets):
            if not 0 <= index < len(site.tensors) or site.tensors[index].data is None:
                raise site.unsupported(f"the block scales of tensor {tensor.name!r} are not constants")


def stored_weights(weights: np.ndarray) -> np.ndarray:
    """Old converters labelled the signed weights of dynamic-range operators as uint8."""
    return weights.view(np.int8) if weights.dtype == np.uint8 else weights


def clamp(values: Any, low: Any, high: Any) -> Any:
    """`clip` has the faster loop, but an overhead that exceeds the work on small arrays."""
    if values.size > 2048:
        return values.clip(low, high)
    return np.minimum(np.maximum(values, low), high)


def round_half_away(values: Any) -> Any:
    """C's `round`. Adding just under a half is exact where adding a half would round up too soon."""
    return np.trunc(values + np.copysign(_UNDER_HALF[values.itemsize], values))


def quantize(tensor: Tensor, values: np.ndarray) -> np.ndarray:
    scales, zero_points = _along_axis(tensor, values.ndim, values.dtype)
    steps = round_half_away(values / scales) + zero_points
    return clamp(steps, *LIMITS[tensor.dtype]).astype(array_dtype(tensor))


def dequantize(
    site: Site, tensor: Tensor, values: np.ndarray, dtype: Any = np.float32, rows: Any = ...
) -> np.ndarray:
    """The real values of the tensor, or only of the given `rows` of its first axis."""
    selected = values[rows]
    if is_blockwise(tensor):
        scales, zero_points = (part[rows] for part in _by_block(site, tensor))
        blocks = selected.reshape(*scales.shape[:-1], -1)
        return (np.subtract(blocks, zero_points, dtype=dtype) * scales).reshape(selected.shape)
    scales, zero_points = _along_axis(tensor, values.ndim, dtype)
    if scales.ndim and len(scales) > 1:
        scales, zero_points = scales[rows], zero_points[rows]
    return np.subtract(selected, zero_points, dtype=dtype) * scales


def _along_axis(tensor: Any, rank: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Scales and zero points, shaped to broadcast against the tensor."""
    quantization = tensor.quantization
    if len(quantization.scales) == 1:
        return np.asarray(quantization.scales[0], dtype), np.asarray(zero_point(tensor), dtype)
    shape = [1] * rank
    # Some converters give a bias the axis of its weights.
    shape[quantization.axis if rank > 1 else 0] = -1
    scales = np.asarray(quantization.scales, dtype)
    zero_points = np.broadcast_to(np.asarray(quantization.zero_points or 0, dtype), scales.shape)
    return scales.reshape(shape), zero_points.reshape(shape)


def _by_block(site: Site, tensor: Any) -> tuple[np.ndarray, np.ndarray]:
    """Scales and zero points for the tensor with its last axis cut into blocks."""
    details = tensor.quantization.details
    shape = (*tensor.shape[:-1], tensor.shape[-1] // details.blockSize, 1)
    scales = constant_array(site.tensors[details.scales]).reshape(shape)
    if details.zeroPoints == OMITTED:
        return scales, np.broadcast_to(np.int8(0), shape)
    return scales, constant_array(site.tensors[details.zeroPoints]).reshape(shape)


def quantize_rows(rows: np.ndarray, asymmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """Quantise along the last axis to eight bits, as dynamic-range operators do with their input.

    Returns the steps from zero, which are whole numbers in the input's type, and each row's scale.
    """
    if not asymmetric:
        reach = np.abs(rows).max(axis=-1, keepdims=True, initial=0)
        reach[reach == 0] = 127
        return round_half_away(rows * (127 / reach)), reach / 127
    low = rows.min(axis=-1, keepdims=True, initial=0).astype(np.float64)
    high = rows.max(axis=-1, keepdims=True, initial=0).astype(np.float64)
    exact_scales = np.where(high == low, 1, (high - low) / 255)
    below, above = low / exact_scales, high / exact_scales
    zero = round_half_away(np.where(128 - below < 127 + above, -128 - below, 127 - above)).astype(rows.dtype)
    scales = exact_scales.astype(rows.dtype)
    return clamp(round_half_away(rows * (1 / scales) + zero), -128, 127) - zero, scales
