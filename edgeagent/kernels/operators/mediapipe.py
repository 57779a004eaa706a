"""MediaPipe's three custom operators. Their options are LiteRT's C structures, as 32-bit words."""

import struct

import numpy as np

from edgeagent.kernels.operators.convolution import convolve_transposed
from edgeagent.kernels.registry import FLOAT, INDEX, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.kernels.windows import Sliding
from edgeagent.model.schema import CUSTOM_PREFIX

_PADDING_SAME = 1


def _options(site: Site, count: int) -> tuple[Sliding, tuple[int, ...]]:
    """The padding and strides, then any further sizes, height first."""
    if len(site.node.custom_options) < 4 * count:
        raise site.unsupported("its options are cut short")
    padding, *sizes = struct.unpack_from(f"<{count}i", site.node.custom_options)
    if min(sizes) < 1:
        raise site.unsupported("a stride or window size is not positive")
    return Sliding((sizes[1], sizes[0]), (1, 1), padding == _PADDING_SAME), tuple(reversed(sizes[2:]))


@operator(CUSTOM_PREFIX + "Convolution2DTransposeBias", FLOAT, FLOAT, FLOAT)
def _convolution_2d_transpose_bias(site: Site) -> Run:
    sliding, _ = _options(site, 3)

    def run(values: np.ndarray, filters: np.ndarray, bias: np.ndarray) -> np.ndarray:
        axes = zip(values.shape[1:3], filters.shape[1:3], sliding.strides, strict=True)
        extents = [
            (count - 1) * stride + (stride if sliding.is_padded else size) for count, size, stride in axes
        ]
        return convolve_transposed(values, filters, extents, sliding) + bias

    return run


@operator(CUSTOM_PREFIX + "MaxPoolingWithArgmax2D", FLOAT, output_count=2)
def _max_pooling_with_argmax_2d(site: Site) -> Run:
    """The second output is the maximum's place in its window, counted along rows."""
    sliding, (height, width) = _options(site, 5)

    def run(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        windows = sliding.windows(values, (height, width), -np.inf)
        best = windows[:, :, :, 0, 0].copy()
        places = np.zeros(best.shape, np.min_scalar_type(height * width))
        # Column by column, because that is how XNNPACK breaks ties.
        for column, row in np.ndindex(width, height):
            tap = windows[:, :, :, row, column]
            places += (tap > best) * (row * width + column - places)
            np.maximum(best, tap, out=best)
        return best, places

    return run


@operator(CUSTOM_PREFIX + "MaxUnpooling2D", FLOAT, FLOAT + INDEX)
def _max_unpooling_2d(site: Site) -> Run:
    sliding, (height, width) = _options(site, 5)
    if sliding.strides != (height, width):
        raise site.unsupported("its windows overlap or leave gaps")

    def run(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        batch, rows, columns, channels = values.shape
        result = np.empty((batch, rows, height, columns, width, channels), values.dtype)
        whole_places = places.astype(np.int32)
        for row, column in np.ndindex(height, width):
            result[:, :, row, :, column] = np.where(whole_places == row * width + column, values, 0)
        return result.reshape(batch, rows * height, columns * width, channels)

    return run
