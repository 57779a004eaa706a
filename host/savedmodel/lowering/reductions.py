"""Operators that work along an axis."""

from collections.abc import Sequence

from edgeagent.model.graph import DTYPES
from edgehost.savedmodel.ir.arithmetic import add, binary, cast, multiply, reduce, subtract, unary
from edgehost.savedmodel.ir.dims import checked_axis, fresh, replaced
from edgehost.savedmodel.ir.emit import emit, emit_many
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.ir.layout import dim_in, expand_dims, gather, iota, reshape
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node

_REDUCTIONS = {
    "Sum": "SUM", "Mean": "MEAN", "Prod": "REDUCE_PROD", "Max": "REDUCE_MAX", "Min": "REDUCE_MIN",
    "Any": "REDUCE_ANY", "All": "REDUCE_ALL",
}  # fmt: skip
_SEGMENT_REDUCTIONS = {
    f"UnsortedSegment{name}": f"UNSORTED_SEGMENT_{name.upper()}" for name in ("Sum", "Prod", "Max", "Min")
}


@lowers(" ".join(_REDUCTIONS))
def _reduce(node: Node, x: Value, axes: Value) -> Value:
    kind, keep_dims = _REDUCTIONS[node.op], node.attr("keep_dims", False)
    if x.known_shape is None or axes.array is None:
        return emit(kind, [x, cast(axes, "int32")], None, keepDims=keep_dims)
    return reduce(kind, x, axes.array.ravel().tolist(), keep_dims)


@lowers("EuclideanNorm")
def _norm(node: Node, x: Value, axes: Value) -> Value:
    total = reduce("SUM", unary("SQUARE", x), axes.constant.ravel().tolist(), node.attr("keep_dims", False))
    return unary("SQRT", total)


@lowers("L2Loss")
def _l2_loss(node: Node, x: Value) -> Value:
    return multiply(reduce("SUM", unary("SQUARE", x), range(x.rank)), 0.5)


@lowers("ArgMax ArgMin")
def _arg_extreme(node: Node, x: Value, axis: Value) -> Value:
    position, dtype = checked_axis(axis.constant.item(), x.rank), node.attr("output_type", "int64")
    computed = "int64" if dtype == "int64" else "int32"
    kind = "ARG_MAX" if node.op == "ArgMax" else "ARG_MIN"
    shape = replaced(x.shape, position)
    if x.dtype == "int64":  # The builtins lack this type, so look for the first element that is the extreme.
        extreme = reduce(kind.replace("ARG", "REDUCE"), x, [position], keep_dims=True)
        kind, x = "ARG_MAX", cast(binary("EQUAL", x, extreme), "int32")
    return cast(
        emit(kind, [x, constant(position)], shape, computed, outputType=DTYPES.index(computed)), dtype
    )


@lowers("Cumsum")
def _cumsum(node: Node, x: Value, axis: Value) -> Value:
    options = {name: node.attr(name, False) for name in ("exclusive", "reverse")}
    return emit("CUMSUM", [x, cast(axis, "int32")], x.known_shape, **options)


@lowers("Softmax")
def _softmax(node: Node, x: Value) -> Value:
    return emit("SOFTMAX", [x], x.known_shape, beta=1.0)


@lowers("LogSoftmax")
def _log_softmax(node: Node, x: Value) -> Value:
    return unary("LOG_SOFTMAX", x)


@lowers("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(node: Node, logits: Value, labels: Value) -> Sequence[Value]:
    """The loss and its gradient."""
    logs = unary("LOG_SOFTMAX", logits)
    if node.op.startswith("Sparse"):
        chosen = gather(logs, labels, axis=1, batch_dims=1)
        hits = binary("EQUAL", expand_dims(labels, -1), cast(iota(logits.shape[1]), labels.dtype))
        labels = cast(hits, logits.dtype)
    else:
        chosen = reduce("SUM", multiply(labels, logs), [1])
    return unary("NEG", chosen), subtract(unary("EXP", logs), labels)


@lowers("TopKV2")
def _top_k(node: Node, x: Value, k: Value) -> Sequence[Value]:
    shape = (*x.shape[:-1], dim_in(k))
    values, indices = emit_many("TOPK_V2", [x, cast(k, "int32")], [(x.dtype, shape), ("int32", shape)])
    return values, cast(indices, node.attr("index_type", "int32"))


@lowers("Unique")
def _unique(node: Node, x: Value) -> Sequence[Value]:
    dtype = node.attr("out_idx", "int32")
    return emit_many("UNIQUE", [x], [(x.dtype, (fresh(),)), (dtype, x.shape)], idxOutType=DTYPES.index(dtype))


@lowers(" ".join(_SEGMENT_REDUCTIONS))
def _unsorted_segments(node: Node, x: Value, segments: Value, count: Value) -> Value:
    inputs = [x, cast(segments, "int32"), reshape(cast(count, "int32"), (1,))]
    return emit(_SEGMENT_REDUCTIONS[node.op], inputs, (dim_in(count), *x.shape[segments.rank :]))


@lowers("SegmentSum")
def _segment_sum(node: Node, x: Value, segments: Value) -> Value:
    """SEGMENT_SUM refuses segment numbers with gaps between them."""
    segments = cast(segments, "int32")
    count = add(binary("MAXIMUM", reduce("REDUCE_MAX", segments, [0]), -1), 1)
    return emit("UNSORTED_SEGMENT_SUM", [x, segments, reshape(count, (1,))], (dim_in(count), *x.shape[1:]))


@lowers("DenseBincount")
def _bincount(node: Node, x: Value, size: Value, weights: Value) -> Value:
    """This is how Keras encodes categories."""
    if 0 not in weights.shape:
        raise NoBuiltin("its counts are weighted")
    hits = binary("EQUAL", expand_dims(x, -1), cast(iota(dim_in(size)), x.dtype))
    if node.attr("binary_output", False):
        return cast(reduce("REDUCE_ANY", hits, [-2]), weights.dtype)
    return cast(reduce("SUM", cast(hits, "int32"), [-2]), weights.dtype)
