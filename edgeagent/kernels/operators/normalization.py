"""Normalisation along the last axis."""

import numpy as np

from edgeagent.kernels.fixed_point import inverse_sqrt
from edgeagent.kernels.quantization import affine, clamp
from edgeagent.kernels.registry import FLOAT, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


def l2_normalize(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(np.sqrt(np.square(values).sum(axis=-1, keepdims=True)), 1e-6)


def local_response_normalize(
    values: np.ndarray, radius: int, bias: float, alpha: float, beta: float
) -> np.ndarray:
    """The window has `radius` channels on each side, as in TensorFlow and LiteRT's default kernel."""
    squares = np.square(values)
    sums = squares.copy()
    for distance in range(1, min(radius + 1, values.shape[-1])):
        sums[..., distance:] += squares[..., :-distance]
        sums[..., :-distance] += squares[..., distance:]
    return values * (bias + alpha * sums) ** -beta


@operator("L2_NORMALIZATION", (*FLOAT, "uint8", "int8"))
def _l2_normalization(site: Site) -> Run:
    if site.input(0).dtype in FLOAT:
        return l2_normalize
    source = affine(site, site.input(0))

    def run(values: np.ndarray) -> np.ndarray:
        steps = source.centered(values)
        inverse = inverse_sqrt(np.square(steps).sum(axis=-1, keepdims=True))
        if values.dtype == np.uint8:
            return clamp(inverse.times(steps << 7) + 128, 0, 255)
        return clamp(inverse.shifted(7).times(steps), -128, 127)

    return run


@operator("LOCAL_RESPONSE_NORMALIZATION", FLOAT, options=schema.LocalResponseNormalizationOptionsT)
def _local_response_normalization(site: Site) -> Run:
    options = site.options
    return lambda values: local_response_normalize(
        values, options.radius, options.bias, options.alpha, options.beta
    )
