"""Sliding windows over the middle axes of a [batch, ..., channels] array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


class Sliding(NamedTuple):
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    is_padded: bool  # SAME, as opposed to VALID.

    def layout(self, extents: Sequence[int], sizes: Sequence[int]) -> list[tuple[int, int, int]]:
        """For each axis: the number of windows, and the padding before and after."""
        axes = []
        for extent, size, stride, dilation in zip(extents, sizes, self.strides, self.dilations, strict=True):
            span = (size - 1) * dilation + 1
            count = (extent - (1 if self.is_padded else span)) // stride + 1
            if count < 0 or size < 1:
                raise ValueError(f"a window of {span} does not fit an axis of {extent}")
            padding = max((count - 1) * stride + span - extent, 0) if count else 0
            axes.append((count, padding // 2, padding - padding // 2))
        return axes

    def windows(self, values: np.ndarray, sizes: Sequence[int], fill: Any = 0) -> np.ndarray:
        """A view shaped [batch, *positions, *sizes, channels], with `fill` outside the input."""
        layout = self.layout(values.shape[1:-1], sizes)
        padded = np.ascontiguousarray(pad(values, [(0, 0), *(axis[1:] for axis in layout), (0, 0)], fill))
        batch, *steps, channel = padded.strides
        shape = (len(values), *(axis[0] for axis in layout), *sizes, values.shape[-1])
        between = [step * stride for step, stride in zip(steps, self.strides, strict=True)]
        within = [step * dilation for step, dilation in zip(steps, self.dilations, strict=True)]
        return np.ndarray(shape, padded.dtype, padded, 0, (batch, *between, *within, channel))


def sliding_of(site: Site, axes: str = "HW") -> Sliding:
    """From the options of a convolution or a pooling."""
    options = site.options
    strides = tuple(getattr(options, f"stride{axis}") for axis in axes)
    dilations = tuple(getattr(options, f"dilation{axis}Factor", 1) for axis in axes)
    if min(strides + dilations) < 1:
        raise site.unsupported("a stride or dilation is not positive")
    return Sliding(strides, dilations, options.padding == schema.Padding.SAME)


def pad(values: np.ndarray, widths: Sequence[Sequence[int]], fill: Any = 0) -> np.ndarray:
    """Like `np.pad`, with a fraction of its overhead. Returns `values` itself if nothing is added."""
    if len(widths) != values.ndim or any(min(pair) < 0 for pair in widths):
        raise ValueError(f"paddings {widths} do not suit shape {values.shape}")
    if not any(map(any, widths)):
        return values
    inside = [slice(before, before + size) for size, (before, _) in zip(values.shape, widths, strict=True)]
    padded = np.empty(
        [part.stop + after for part, (_, after) in zip(inside, widths, strict=True)], values.dtype
    )
    padded[tuple(inside)] = values
    for axis, (before, after) in enumerate(widths):
        if before:
            padded[(*inside[:axis], slice(before))] = fill
        if after:
            padded[(*inside[:axis], slice(-after, None))] = fill
    return padded
