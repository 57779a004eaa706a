"""Moves scales, biases and activations into the operator before them. This is what folds batch normalisation."""

from collections import Counter

from edgeagent.model.schema import schema
from edgehost.savedmodel.fusion.operands import like, per_channel, scale_factors
from edgehost.savedmodel.ir.graph import Graph, Op, Value

_ACTIVATION = "fusedActivationFunction"
# Weights are input 1 and the bias is the last. This is the axis of the weights that counts output channels.
_CHANNEL_AXES = {
    "CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0, "CONV_3D": 4,
    "CONV_3D_TRANSPOSE": 3,
}  # fmt: skip
_TAKE_ACTIVATIONS = (*_CHANNEL_AXES, "ADD", "SUB", "MUL", "DIV")


def fuse_epilogues(graph: Graph) -> None:
    uses = graph.uses()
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
    operand = per_channel(op, bias.constant.size)
    if operand is None:
        return False
    if op.kind in ("ADD", "SUB"):
        earlier.inputs[-1] = like(bias, bias.constant + (operand if op.kind == "ADD" else -operand))
        return True
    factors = scale_factors(op, operand)
    if weights.array is None or factors is None:
        return False
    along = factors.reshape(-1, *[1] * (weights.rank - 1 - _CHANNEL_AXES[earlier.kind]))
    earlier.inputs[1] = like(weights, weights.array * along)
    earlier.inputs[-1] = like(bias, bias.constant * factors)
    return True
