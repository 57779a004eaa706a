"""The activation that an operator applies to its own result."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeagent.kernels.quantization import Affine, affine, clamp, round_half_away
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema

Activation = schema.ActivationFunctionType

BOUNDS = {
    Activation.NONE: (-math.inf, math.inf),
    Activation.RELU: (0, math.inf),
    Activation.RELU_N1_TO_1: (-1, 1),
    Activation.RELU6: (0, 6),
}


def fused_bounds(site: Site) -> tuple[Any, Any]:
    code = site.options.fusedActivationFunction
    if code not in BOUNDS:
        raise site.unsupported(f"its fused activation ({code}) is not a kind of ReLU")
    return BOUNDS[code]


def clamp_in_place(values: Any, low: Any, high: Any) -> Any:
    """`values` must be the caller's own. Infinite bounds cost nothing."""
    if low == -math.inf:
        return values
    if values.ndim == 0 or (high == math.inf and values.dtype.kind != "f"):
        return np.maximum(values, low) if high == math.inf else clamp(values, low, high)
    return values.clip(low, high, out=values)


def narrowed(target: Affine, low: float, high: float) -> Affine:
    """The same scale, with a range that ends at these real bounds."""

    def stored(bound: float) -> int:
        return int(target.saturate(round_half_away(np.float32(bound) / target.scale)))

    with np.errstate(over="ignore"):
        return target._replace(low=stored(low), high=stored(high))


def fused_target(site: Site) -> Callable[[], Affine]:
    """The scale of a quantised output, with the range that its fused activation leaves."""
    target, bounds = affine(site, site.output), fused_bounds(site)
    return site.once(lambda: narrowed(target, *bounds))


def recurrent_activation(site: Site) -> Callable[[np.ndarray], np.ndarray]:
    """Recurrent operators take any activation. The result is a new array, or else the argument."""
    code = site.options.fusedActivationFunction
    if code == Activation.TANH:
        return np.tanh
    if code == Activation.SIGN_BIT:
        return lambda values: np.signbit(values).astype(values.dtype)
    low, high = fused_bounds(site)
    return lambda values: clamp(values, low, high)
