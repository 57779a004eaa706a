"""Every limit that a verdict rests on."""

import math
from dataclasses import dataclass, replace

from edgeagent.plan import Config
from edgehost.options import Options

MAX_ERROR = 0.03  # The accepted relative L2 error of an output.
BAND_SLACK = 5  # Small parts of an output are noisier than the whole, so their limits are this much wider.
HALF_FACTOR = 8  # Drivers also sum in float16, where our imitation only rounds each node's result.
DRIFT_FACTOR = 4  # When no node is at fault, an error this far past its limit is still put down to rounding.
CPU_DRIFT_FACTOR = 2  # Up to here a CPU even passes: its kernels are the reference's, built for another chip.
SUSPECT_ERROR = 0.008  # An accelerator's float outputs are not accepted past this until its nodes are tried.
MAX_STEPS = 2  # A quantised node, alone: one step for the reference's rounding, and one for the backend's.
MAX_HALF_STEPS = 3
MAX_BIAS_STEPS = 1.5  # Rounding goes both ways. Past this on average, only one step is forgiven.
MAX_SUM_ERROR = 0.02  # What summing in float16 may cost one node, where there is no float32 mode to ask.
MAX_EXPORT_ERROR = 0.5  # A model further than this from the one that it was made from is another model.
GROSS_EXCESS = 1000  # For a piece: a float32 error of 10%.
HALF_MAX = 65504.0
HALF_MIN = 6.1e-5  # Below this float16 loses digits, and many drivers take the value for zero.
SATURATED = 1e-3  # A probability this near to 0 or 1 hardly moves when the score behind it does.
FEW_CHOICES = 100  # A fault can easily leave this many class ids as they were.


@dataclass(frozen=True)
class Limits:
    rounding: float  # A relative error this small needs no explanation.
    floor: float  # Nor does a difference this small in one value.
    factor: float  # How many times the spread between sound implementations is allowed.
    max_error: float | None = None  # The user's own limit, which replaces all others.
    steps: int = 1  # A quantised value may differ by this many steps.
    tie: float | None = None  # In place of `rounding` for indices, which even a large error changes little.
    max_excess: float = math.inf  # Past this many times `rounding`, no second opinion is worth its time.

    def with_options(self, options: Options) -> Limits:
        """A user's limit means what it says, so no step is forgiven beside it."""
        limits = self
        if options.max_error is not None:
            limits = replace(limits, max_error=options.max_error, floor=FLOAT32.floor, steps=0)
        return limits if options.max_abs_error is None else replace(limits, floor=options.max_abs_error)


FLOAT32 = Limits(rounding=1e-3, floor=1e-6, factor=10, tie=1e-5)
FLOAT16 = Limits(rounding=4e-3, floor=1e-4, factor=10)  # Float16 loses digits below 6e-5.
QUANTIZED = Limits(rounding=MAX_ERROR, floor=1e-6, factor=2)
QUANTIZED_FLOAT16 = Limits(rounding=MAX_ERROR, floor=1e-4, factor=2)


def default_limits(is_quantized: bool, is_half: bool) -> Limits:
    if is_quantized:
        return QUANTIZED_FLOAT16 if is_half else QUANTIZED
    return FLOAT16 if is_half else FLOAT32


def piece_limits(is_quantized: bool, is_half: bool, in_steps: bool, max_steps: int | None) -> Limits:
    """For a few nodes that are fed the reference's tensors, and so inherit no error."""
    limits = default_limits(is_quantized, is_half)
    if is_half:
        rounding = FLOAT16.rounding
    else:
        rounding = FLOAT32.rounding if is_quantized and not in_steps else FLOAT32.rounding / 10
    steps = (MAX_HALF_STEPS if is_half else MAX_STEPS) if max_steps is None else max_steps
    max_excess = math.inf if is_half or is_quantized else GROSS_EXCESS
    return replace(limits, rounding=rounding, steps=steps, max_excess=max_excess)


def in_float32(config: Config) -> Config | None:
    """The same backend at full precision, if this is its float16 mode."""
    if config.backend == "gpu:fp16":
        return replace(config, backend="gpu:fp32")
    if config.kind == "nnapi" and may_use_half(config):
        return replace(config, options=config.options | {"fp16": "false"})
    return None


def may_use_half(config: Config) -> bool:
    """NPUs and plug-ins do not say what they compute in, so they get the benefit of the doubt."""
    if config.kind == "nnapi":
        return config.options.get("fp16", "").lower() == "true"
    if config.kind == "numpy":
        return config.options.get("precision") == "float16"
    return config.is_accelerator and config.backend != "gpu:fp32"
