"""Every limit that a verdict rests on."""

from dataclasses import dataclass

from edgeagent.plan import Config

MAX_ERROR = 0.03  # The accepted relative L2 error of an output.
BAND_SLACK = 5  # Small parts of an output are noisier than the whole, so their limits are this much wider.
HALF_FACTOR = 8  # Drivers also sum in float16, where our imitation only rounds each node's result.
DRIFT_FACTOR = 4  # When no node is at fault, an error this far past its limit is still put down to rounding.
SUSPECT_ERROR = 0.008  # An accelerator's float outputs are not accepted past this until its nodes are tried.
MAX_STEPS = 2  # A quantised node, alone: one step for the reference's rounding, and one for the backend's.
MAX_HALF_STEPS = 3
HALF_MAX = 65504.0


@dataclass(frozen=True)
class Limits:
    rounding: float  # A relative error this small needs no explanation.
    floor: float  # Nor does a difference this small in one value.
    factor: float  # How many times the spread between sound implementations is allowed.
    max_error: float | None = None  # The user's own limit, which replaces all others.


FLOAT32 = Limits(rounding=1e-3, floor=1e-6, factor=10)
FLOAT16 = Limits(rounding=4e-3, floor=1e-4, factor=10)  # Float16 loses digits below 6e-5.
QUANTIZED = Limits(rounding=MAX_ERROR, floor=1e-6, factor=2)
QUANTIZED_FLOAT16 = Limits(rounding=MAX_ERROR, floor=1e-4, factor=2)


def default_limits(is_quantized: bool, is_half: bool) -> Limits:
    if is_quantized:
        return QUANTIZED_FLOAT16 if is_half else QUANTIZED
    return FLOAT16 if is_half else FLOAT32


def may_use_half(config: Config) -> bool:
    """NPUs and plug-ins do not say what they compute in, so they get the benefit of the doubt."""
    if config.kind == "nnapi":
        return config.options.get("fp16", "").lower() == "true"
    if config.kind == "numpy":
        return config.options.get("precision") == "float16"
    return config.is_accelerator and config.backend != "gpu:fp32"
