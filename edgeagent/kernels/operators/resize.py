"""Resizing [batch, height, width, channels] images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.fixed_point import divide_toward_zero, shift_right
from edgeagent.kernels.quantization import round_half_away
from edgeagent.kernels.registry import INDEX, NUMBER, REAL, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema

FRACTION_BITS = 10  # Of positions, for int8 and int16.


class _Neighbours(NamedTuple):
    """For each output position along one axis: the two inputs around it, and their weights."""

    first: np.ndarray
    second: np.ndarray
    first_weight: np.ndarray
    second_weight: np.ndarray


def _ratio(source: int, target: int, align_corners: bool) -> tuple[int, int]:
    if target < 1:
        raise ValueError(f"an image cannot be resized to {target}")
    return (source - 1, target - 1) if align_corners and target > 1 else (source, target)


def _neighbours(source: int, target: int, align_corners: bool, half_pixel: bool, dtype: Any) -> _Neighbours:
    numerator, denominator = _ratio(source, target, align_corners)
    if dtype == np.int64:
        one = 1 << FRACTION_BITS
        step = (numerator * one + denominator // 2) // denominator
        positions = np.arange(target) * step + (step // 2 - one // 2) * half_pixel
        first, second = divide_toward_zero(positions, one), divide_toward_zero(positions + one - 1, one)
    else:
        one, offset = 1, 0.5 * half_pixel
        positions = (np.arange(target, dtype=dtype) + offset) * (dtype(numerator) / denominator) - offset
        first, second = np.floor(positions), np.ceil(positions)
    first, second = np.clip([first, second], 0, source - 1)
    weight = positions - first * one
    return _Neighbours(first.astype(np.intp), second.astype(np.intp), one - weight, weight)


def resize_bilinear(
    images: np.ndarray, size: Sequence[int], align_corners: bool = False, half_pixel: bool = False
) -> np.ndarray:
    dtype = {"i": np.int64, "u": np.float32}.get(images.dtype.kind, images.dtype.type)
    rows, columns = (
        _neighbours(source, target, align_corners, half_pixel, dtype)
        for source, target in zip(images.shape[1:3], size, strict=True)
    )
    if images.dtype == np.uint8:
        return _blend_corners(images, rows, columns)
    # The weights are spread over the channels so that numpy's inner loops are whole rows.
    left, right = (weight[:, None].repeat(images.shape[3], axis=1) for weight in columns[2:])
    wide = images.take(columns.first, axis=2) * left + images.take(columns.second, axis=2) * right
    result = wide.take(rows.first, axis=1) * rows.first_weight[:, None, None]
    result += wide.take(rows.second, axis=1) * rows.second_weight[:, None, None]
    return shift_right(result, 2 * FRACTION_BITS) if dtype == np.int64 else result


def _blend_corners(images: np.ndarray, rows: _Neighbours, columns: _Neighbours) -> np.ndarray:
    """uint8 is rounded from float32, so the four corners are weighed and added in LiteRT's order."""
    by_column = images.transpose(2, 0, 1, 3)
    top = by_column.take(rows.first, axis=2) * rows.first_weight[:, None]
    bottom = by_column.take(rows.second, axis=2) * rows.second_weight[:, None]
    result = np.empty((len(columns.first), *top.shape[1:]), np.uint8)
    for column, (left, right, left_weight, right_weight) in enumerate(zip(*columns, strict=True)):
        blend = top[left] * left_weight
        blend += bottom[left] * left_weight
        blend += top[right] * right_weight
        blend += bottom[right] * right_weight
        blend += 0.5
        result[column] = blend
    return np.ascontiguousarray(result.transpose(1, 2, 0, 3))


def resize_nearest(
    images: np.ndarray, size: Sequence[int], align_corners: bool = False, half_pixel: bool = False
) -> np.ndarray:
    for axis in (2, 1):
        source, target = images.shape[axis], size[axis - 1]
        numerator, denominator = _ratio(source, target, align_corners)
        positions = (np.arange(target, dtype=np.float32) + 0.5 * half_pixel) * (
            np.float32(numerator) / denominator
        )
        nearest = round_half_away(positions) if align_corners else np.floor(positions)
        images = images.take(nearest.astype(np.intp), axis=axis, mode="clip")
    return images


def _resizer(site: Site, resize: Run) -> Run:
    options = site.options
    return lambda images, size: resize(
        images, size.ravel().tolist(), options.alignCorners, options.halfPixelCenters
    )


@operator("RESIZE_BILINEAR", REAL, INDEX, options=schema.ResizeBilinearOptionsT, shape_inputs=(1,))
def _resize_bilinear(site: Site) -> Run:
    return _resizer(site, resize_bilinear)


@operator(
    "RESIZE_NEAREST_NEIGHBOR", NUMBER, INDEX, options=schema.ResizeNearestNeighborOptionsT, shape_inputs=(1,)
)
def _resize_nearest_neighbor(site: Site) -> Run:
    return _resizer(site, resize_nearest)
