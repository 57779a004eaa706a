"""Moves scales, biases and activations into the operator before them. This is what folds batch normalisation."""

from collections import Counter

import numpy as np

from edgeagent.model.schema import schema
from edgehost.savedmodel.ir.dims import is_static, product, to_sizes
from edgehost.savedmodel.ir.graph import Graph, Op, Value

_ACTIVATION = "fusedActivationFunction"
# Weights are input 1 and the bias is the last. This is the axis of the weights that counts output channels.
_CHANNEL_AXES = {
    "CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0, "CONV_3D": 4,
    "CONV_3D_TRANSPOSE": 3,
}  # fmt: skip
_TAKE_ACTIVATIONS = (*_CHANNEL_AXES, "ADD", "SUB", "MUL", "DIV")


def fuse_epilogues(graph: Graph) -> None:
    uses = Counter([*(value for op in graph.ops for value in op.inputs), *graph.outputs])
    replacements: dict[Value, Value] = {}
    kept = []
    for op in graph.ops:
        op.inputs = [replacements.get(value, value) for value in op.inputs]
        earlier = _sole_source(op.inputs[0], uses) if op.inputs else None
        if earlier and (_fuse_activation(earlier, op) or _fuse_arithmetic(earlier, op)):
            replacements[op.outputs[0]] = op.inputs[0]
            uses[op.inputs[0]] = uses[op.outputs[0]]
        else:
            kept.append(op)
    graph.ops = kept
    graph.substitute(replacements)


def _sole_source(value: Value, uses: Counter[Value]) -> Op | None:
    """The operator that computes the value, through any reshapes, if nothing else sees its result."""
    while uses[value] == 1 and value.producer and value.dtype == "float32":
        if not value.made_by("RESHAPE", "SQUEEZE"):
            return None if value.producer.options.get(_ACTIVATION) else value.producer
        value = value.producer.inputs[0]
    return None


def _fuse_activation(earlier: Op, op: Op) -> bool:
    if op.kind not in ("RELU", "RELU6") or earlier.kind not in _TAKE_ACTIVATIONS:
        return False
    earlier.options[_ACTIVATION] = getattr(schema.ActivationFunctionType, op.kind)
    return True


def _fuse_arithmetic(earlier: Op, op: Op) -> bool:
    if op.kind not in ("ADD", "SUB", "MUL", "DIV") or earlier.kind not in _CHANNEL_AXES:
        return False
    weights, bias = earlier.inputs[1], earlier.inputs[-1]
    operand = _per_channel(op, bias.constant.size)
    if operand is None:
        return False
    if op.kind in ("ADD", "SUB"):
        earlier.inputs[-1] = _like(bias, bias.constant + (operand if op.kind == "ADD" else -operand))
        return True
    with np.errstate(all="ignore"):
        factors = operand if op.kind == "MUL" else 1 / operand
    if weights.array is None or not np.isfinite(factors).all():
        return False
    along = factors.reshape(-1, *[1] * (weights.rank - 1 - _CHANNEL_AXES[earlier.kind]))
    earlier.inputs[1] = _like(weights, weights.array * along)
    earlier.inputs[-1] = _like(bias, bias.constant * factors)
    return True


def _per_channel(op: Op, channels: int) -> np.ndarray | None:
    """The constant operand, as a number for each channel. A reshape may have spread those over several axes."""
    x, operand = op.inputs
    if operand.array is None or x.known_shape is None or x.shape != op.outputs[0].known_shape:
        return None
    if operand.array.size == 1:
        return np.broadcast_to(operand.array.reshape(1), channels)
    for count in range(1, x.rank + 1):
        trailing = x.shape[-count:]
        if is_static(trailing) and product(trailing) == channels and product(operand.shape[:-count]) == 1:
            return np.broadcast_to(
                operand.array.reshape(operand.array.shape[-count:]), to_sizes(trailing)
            ).ravel()
    return None


def _like(old: Value, array: np.ndarray) -> Value:
    return Value(old.dtype, array.shape, array, old.name)
