"""The layers of neural networks: convolution, pooling and normalisation, with channels first or last."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgeagent.flex.registry import Site, flex, flex_table, one_of
from edgeagent.kernels.operators import convolution, layout, pooling, reduction
from edgeagent.kernels.operators.normalization import local_response_normalize
from edgeagent.kernels.operators.softmax import log_softmax, softmax
from edgeagent.kernels.windows import Sliding, pad

_FORMATS = {"data_format": one_of(b"NHWC", b"NCHW", b"NDHWC", b"NCDHW")}
_PLAIN_PADDING = {"padding": one_of(b"SAME", b"VALID")}


class _Layout:
    """Brings arrays, and lists with an entry for each axis, to the order [batch, *space, channels]."""

    def __init__(self, data_format: bytes, rank: int) -> None:
        self.order = [0, *range(2, rank), 1] if data_format.startswith(b"NC") else list(range(rank))

    def entries(self, by_axis: Sequence[Any]) -> list[Any]:
        return [by_axis[axis] for axis in self.order]

    def sliding(self, strides: Sequence[int], dilations: Sequence[int] | None, padding: bytes) -> Sliding:
        batch, *steps, channel = self.entries(strides)
        gaps = self.entries(dilations or [1] * len(strides))[1:-1]
        if (batch, channel) != (1, 1) or min(steps + gaps) < 1:
            raise ValueError(f"it cannot move by the strides {list(strides)} with the dilations {dilations}")
        return Sliding(tuple(steps), tuple(gaps), padding == b"SAME")

    def inward(self, values: np.ndarray, widths: Sequence[int] = (), fill: Any = 0) -> np.ndarray:
        if widths:
            values = pad(values, list(zip(widths[::2], widths[1::2], strict=True)), fill)
        return values.transpose(self.order)

    def outward(self, values: np.ndarray) -> np.ndarray:
        return values.transpose(np.argsort(self.order))


def _convolver(convolve: Callable[[np.ndarray, np.ndarray, Sliding], np.ndarray]) -> Any:
    def run(
        values: np.ndarray,
        filters: np.ndarray,
        *,
        strides: list[int],
        padding: bytes,
        explicit_paddings: Sequence[int] = (),
        data_format: bytes = b"NHWC",
        dilations: list[int] | None = None,
    ) -> np.ndarray:
        axes = _Layout(data_format, values.ndim)
        sliding = axes.sliding(strides, dilations, padding)
        return axes.outward(convolve(axes.inward(values, explicit_paddings), filters, sliding))

    return run


def _convolve(values: np.ndarray, filters: np.ndarray, sliding: Sliding) -> np.ndarray:
    return convolution.convolve(values, np.moveaxis(filters, -1, 0), sliding)


def _convolve_depthwise(values: np.ndarray, filters: np.ndarray, sliding: Sliding) -> np.ndarray:
    return convolution.convolve_depthwise(values, filters.reshape(1, *filters.shape[:2], -1), sliding)


flex("Conv2D", "Conv3D", only=_FORMATS)(_convolver(_convolve))
flex("DepthwiseConv2dNative", only=_FORMATS)(_convolver(_convolve_depthwise))


@flex("Conv2DBackpropInput", "Conv3DBackpropInputV2", only=_FORMATS | _PLAIN_PADDING)
def _convolve_transposed(
    shape: np.ndarray,
    filters: np.ndarray,
    values: np.ndarray,
    *,
    strides: list[int],
    padding: bytes,
    data_format: bytes = b"NHWC",
    dilations: list[int] | None = None,
) -> np.ndarray:
    axes = _Layout(data_format, values.ndim)
    extents = axes.entries(shape.tolist())[1:-1] if len(shape) == values.ndim else shape.tolist()
    sliding = axes.sliding(strides, dilations, padding)
    return axes.outward(
        convolution.convolve_transposed(axes.inward(values), np.moveaxis(filters, -2, 0), extents, sliding)
    )


def _pooler(pool: Callable[[np.ndarray, Sequence[int], Sliding], np.ndarray]) -> Any:
    def run(
        values: np.ndarray,
        *,
        ksize: list[int],
        strides: list[int],
        padding: bytes,
        explicit_paddings: Sequence[int] = (),
        data_format: bytes = b"NHWC",
    ) -> np.ndarray:
        # The channels count as one more axis of space, since TensorFlow can pool across them.
        axes = _Layout(data_format, values.ndim)
        inner = axes.inward(values, explicit_paddings, reduction.lowest(values.dtype))
        sizes, steps = axes.entries(ksize)[1:], axes.entries(strides)[1:]
        if (sizes[-1], steps[-1]) == (1, 1):
            return axes.outward(pool(inner, sizes[:-1], axes.sliding(strides, None, padding)))
        sliding = Sliding(tuple(steps), (1,) * len(steps), padding == b"SAME")
        return axes.outward(pool(inner[..., None], sizes, sliding)[..., 0])

    return run


flex("MaxPool", "MaxPool3D", only=_FORMATS)(_pooler(pooling.max_pool))
flex("AvgPool", "AvgPool3D", only=_FORMATS | _PLAIN_PADDING)(_pooler(pooling.average_pool))


@flex("ExtractImagePatches")
def _patches(
    images: np.ndarray, *, ksizes: list[int], strides: list[int], rates: list[int], padding: bytes
) -> Any:
    windows = _Layout(b"NHWC", 4).sliding(strides, rates, padding).windows(images, ksizes[1:3])
    return windows.reshape(*windows.shape[:3], ksizes[1] * ksizes[2] * images.shape[3])


@flex("BiasAdd", only=_FORMATS)
def _add_bias(values: np.ndarray, bias: np.ndarray, *, data_format: bytes = b"NHWC") -> np.ndarray:
    axes = _Layout(data_format, values.ndim)
    return axes.outward(axes.inward(values) + bias)


@flex("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", only=_FORMATS)
def _normalize_batch(
    values: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    *,
    site: Site,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: bytes = b"NHWC",
    is_training: bool = True,
) -> list[Any]:
    """Keras's layer normalisation is this operator in training, where the batch gives the statistics."""
    axes = _Layout(data_format, values.ndim)
    inner, running = axes.inward(values), [mean, variance]
    if is_training:
        others = tuple(range(inner.ndim - 1))
        count = inner.size // max(len(scale), 1)
        mean = reduction.reduce_mean(inner, others)
        variance = reduction.reduce_mean(np.square(inner - mean), others)
        latest, share = [mean, variance * (count / max(count - 1, 1))], exponential_avg_factor
        running = (
            latest
            if share == 1
            else [old + share * (new - old) for old, new in zip(running, latest, strict=True)]
        )
    result = (inner - mean) * (scale / np.sqrt(variance + epsilon)) + offset
    return [axes.outward(result), *running, mean, variance, 0][: len(site.dtypes)]


@flex("LRN")
def _normalize_locally(
    values: np.ndarray, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Any:
    return local_response_normalize(values, depth_radius, bias, alpha, beta)


flex_table({"Softmax": softmax, "LogSoftmax": log_softmax})
flex_table(
    {
        "DepthToSpace": lambda values, *, block_size: layout.depth_to_space(values, block_size),
        "SpaceToDepth": lambda values, *, block_size: layout.space_to_depth(values, block_size),
    },
    only={"data_format": one_of(b"NHWC")},
)
