"""Moves padding and scales into the convolution or product that follows them."""

from collections import Counter

from edgeagent.model.schema import schema
from edgehost.savedmodel.fusion.operands import like, per_channel, scale_factors
from edgehost.savedmodel.ir.dims import is_static, to_sizes
from edgehost.savedmodel.ir.graph import Graph, Op, Value

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


def fuse_prologues(graph: Graph) -> None:
    """The operators that this makes needless are left to be pruned."""
    uses = graph.uses()
    for op in graph.ops:
        if op.kind in _CONVOLUTIONS:
            _absorb_padding(op, uses)
        if op.kind in (*_CONVOLUTIONS, "FULLY_CONNECTED"):
            while _absorb_scale(op, uses):
                pass


def _absorb_padding(op: Op, uses: Counter[Value]) -> None:
    """Where the zeros are just those that SAME padding would add."""
    pad = op.inputs[0].made_by("PAD")
    if not pad or pad.inputs[1].array is None or op.options["padding"] != schema.Padding.VALID:
        return
    source, amounts = pad.inputs
    if not is_static(source.shape[1:3] + op.inputs[1].shape):
        return
    same = []
    for axis, name in (1, "H"), (2, "W"):
        size, stride = to_sizes(source.shape)[axis], op.options[f"stride{name}"]
        span = (to_sizes(op.inputs[1].shape)[axis] - 1) * op.options[f"dilation{name}Factor"] + 1
        total = max((size - 1) // stride * stride + span - size, 0)
        same.append([total // 2, total - total // 2])
    if amounts.constant.tolist() == [[0, 0], *same, [0, 0]]:
        uses[source] += uses[op.inputs[0]] > 1
        op.inputs[0], op.options["padding"] = source, schema.Padding.SAME


def _absorb_scale(op: Op, uses: Counter[Value]) -> bool:
    """Each of these operators has the input's channels on the last axis of its weights, unless it has groups."""
    x, weights = op.inputs[:2]
    scaling = x.made_by("MUL", "DIV")
    if (
        not scaling
        or uses[x] > 1
        or weights.array is None
        or scaling.options
        or x.shape[-1] != weights.shape[-1]
    ):
        return False
    operand = per_channel(scaling, weights.array.shape[-1])
    factors = None if operand is None else scale_factors(scaling, operand)
    if factors is None:
        return False
    op.inputs[:2] = scaling.inputs[0], like(weights, weights.array * factors)
    return True
