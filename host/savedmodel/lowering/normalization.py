"""Batch and response normalisation, and the rounding that quantisation-aware training leaves in a graph."""

from collections.abc import Sequence

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import (
    add,
    binary,
    cast,
    divide,
    multiply,
    reduce,
    subtract,
    unary,
)
from edgehost.savedmodel.ir.dims import product
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.windows import channels_first
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node


@lowers("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(
    node: Node, x: Value, scale: Value, offset: Value, mean: Value, variance: Value
) -> Sequence[Value]:
    if x.dtype != "float32":
        raise NoBuiltin(f"no builtin computes it for {x.dtype}")
    axis = 1 if channels_first(node) else x.rank - 1
    epsilon = node.attr("epsilon", 1e-4)

    def per_channel(vector: Value) -> Value:
        # Keras 2's layer normalisation passes ones and zeros, as many as the batch is long.
        if (filling := vector.made_by("FILL")) and filling.inputs[1].array is not None:
            return filling.inputs[1]
        return layout.reshape(vector, (-1, *[1] * (x.rank - 1 - axis)))

    if not node.attr("is_training", True):
        factor = multiply(unary("RSQRT", add(per_channel(variance), epsilon)), per_channel(scale))
        shift = subtract(per_channel(offset), multiply(per_channel(mean), factor))
        return add(multiply(x, factor), shift), mean, variance
    others = [index for index in range(x.rank) if index != axis]
    batch_mean = reduce("MEAN", x, others, keep_dims=True)
    centred = subtract(x, batch_mean)
    batch_variance = reduce("MEAN", unary("SQUARE", centred), others, keep_dims=True)
    factor = multiply(unary("RSQRT", add(batch_variance, epsilon)), per_channel(scale))
    count = cast(layout.size_value(product(x.shape[index] for index in others)), "float32")
    unbiased = multiply(batch_variance, divide(count, binary("MAXIMUM", subtract(count, 1), 1)))
    statistics = [layout.reshape(value, (-1,)) for value in (batch_mean, unbiased)]
    if (weight := node.attr("exponential_avg_factor", 1.0)) != 1:
        pairs = zip((mean, variance), statistics, strict=True)
        statistics = [add(multiply(old, 1 - weight), multiply(new, weight)) for old, new in pairs]
    return add(multiply(centred, factor), per_channel(offset)), *statistics


@lowers("LRN")
def _response_norm(node: Node, x: Value) -> Value:
    options = {
        "bias": node.attr("bias", 1.0),
        "alpha": node.attr("alpha", 1.0),
        "beta": node.attr("beta", 0.5),
    }
    return emit(
        "LOCAL_RESPONSE_NORMALIZATION", [x], x.known_shape, radius=node.attr("depth_radius", 5), **options
    )


@lowers("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def _fake_quantize(node: Node, x: Value, *limits: Value) -> Value:
    """In float arithmetic. The range is moved so that zero is one of its steps."""
    low, high = limits or (
        constant(node.attr("min", -6.0), "float32"),
        constant(node.attr("max", 6.0), "float32"),
    )
    if (low.constant == high.constant).any():
        raise NoBuiltin("its range is empty")
    first, last = int(node.attr("narrow_range", False)), 2 ** node.attr("num_bits", 8) - 1
    step, steps_per_unit = (
        divide(subtract(high, low), last - first),
        divide(last - first, subtract(high, low)),
    )

    def clip(value: Value, bottom: Value | int, top: Value | int) -> Value:
        return binary("MINIMUM", binary("MAXIMUM", value, bottom), top)

    def nearest(value: Value) -> Value:
        return unary("FLOOR", add(value, 0.5))

    zero = nearest(clip(subtract(first, divide(low, step)), first, last))
    low, high = multiply(subtract(first, zero), step), multiply(subtract(last, zero), step)
    levels = nearest(multiply(subtract(clip(x, low, high), low), steps_per_unit))
    return add(multiply(levels, step), low)
