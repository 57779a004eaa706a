"""Adds a builtin to the current graph, unless its result is already there or can be computed now."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeagent.errors import Unsupported
from edgeagent.kernels import build_kernel
from edgeagent.model.graph import Node, Tensor
from edgehost.savedmodel.ir import builtins
from edgehost.savedmodel.ir.dims import Dim, Shape, is_static, product, quotient, to_sizes
from edgehost.savedmodel.ir.graph import Op, Value, constant, current_graph, key_of
from edgehost.savedmodel.refusal import Refused

Result = tuple[str, Shape | None]  # An output's type and shape.

MAX_FOLD_GROWTH = 1 << 20  # Elements. A result that outgrows its inputs by more is computed at run time.
MAX_SIZES = 16  # Longer lists of integers are not shapes.

# Operators that only move elements around, and which of their inputs hold those elements.
_MOVES = {
    **dict.fromkeys(["PACK", "CONCATENATION"], slice(None)),
    **dict.fromkeys(["STRIDED_SLICE", "SLICE", "GATHER", "RESHAPE", "UNPACK", "SPLIT_V"], slice(0, 1)),
    "SPLIT": slice(1, 2),
}


def emit(kind: str, inputs: Sequence[Value], shape: Shape | None, dtype: str = "", **options: Any) -> Value:
    """An operator with one output, whose type is that of the first input unless given."""
    return emit_many(kind, inputs, [(dtype or inputs[0].dtype, shape)], **options)[0]


def emit_many(kind: str, inputs: Sequence[Value], results: Sequence[Result], **options: Any) -> list[Value]:
    if folded := _fold(kind, inputs, results, options):
        return folded
    graph = current_graph()
    key = (kind, *map(key_of, inputs), *(dtype for dtype, _ in results), repr(options))
    if key not in graph.emitted:
        outputs = emit_stateful(kind, inputs, results, **options)
        for index, sizes in enumerate(_follow_sizes(kind, inputs, results, options)):
            outputs[index].sizes = sizes
            if is_static(sizes):
                shape = to_sizes(outputs[index].shape)
                outputs[index] = constant(np.array(sizes).reshape(shape), outputs[index].dtype)
        graph.emitted[key] = outputs
    return list(graph.emitted[key])


def emit_stateful(
    kind: str, inputs: Sequence[Value], results: Sequence[Result], **options: Any
) -> list[Value]:
    """An operator that is neither folded nor shared. One without outputs is there for its effect."""
    outputs = [Value(*result) for result in results]
    builtins.check_limits(kind, inputs, outputs)
    return list(current_graph().add(Op(kind, list(inputs), outputs, options, has_effect=not outputs)))


def sizes_in(value: Value) -> list[Dim | None] | None:
    """What is known of each element of a short list of integers; None if it is no such list."""
    if not _is_short_list(value.dtype, value.known_shape):
        return None
    if value.array is not None:
        return value.array.ravel().tolist()
    return value.sizes or [None] * math.prod(to_sizes(value.shape))


def _is_short_list(dtype: str, shape: Shape | None) -> bool:
    if dtype not in ("int32", "int64") or shape is None or not is_static(shape):
        return False
    return math.prod(to_sizes(shape)) <= MAX_SIZES


def _fold(kind: str, inputs: Sequence[Value], results: Sequence[Result], options: Any) -> list[Value]:
    if any(value.array is None for value in inputs):
        return []
    arrays = [value.constant for value in inputs]
    result_size = sum(abs(math.prod(to_sizes(shape or ()))) for _, shape in results)
    if result_size > sum(array.size for array in arrays) + MAX_FOLD_GROWTH:
        return []
    try:
        computed = _run(kind, inputs, arrays, results, options)
    except Unsupported:
        return []  # The runtime's kernel will compute it instead.
    return [Value(dtype, array.shape, array) for (dtype, _), array in zip(results, computed, strict=True)]


def _run(
    kind: str, inputs: Sequence[Value], arrays: list[np.ndarray], results: Sequence[Result], options: Any
) -> list[np.ndarray]:
    described = [*((value.dtype, value.known_shape) for value in inputs), *results]
    tensors = [Tensor("", dtype, to_sizes(shape or ())) for dtype, shape in described]
    indices = tuple(range(len(tensors)))
    node = Node(kind, indices[: len(inputs)], indices[len(inputs) :], builtins.options_table(kind, options))
    try:
        return build_kernel(node, tensors).run(*arrays)
    except (ValueError, IndexError) as error:
        raise Refused(f"its constant inputs are not valid ({error})") from None


def _follow_sizes(
    kind: str, inputs: Sequence[Value], results: Sequence[Result], options: Any
) -> list[list[Dim | None]]:
    """What is known of each output, where the operator is arithmetic on shapes."""
    if not all(_is_short_list(*result) for result in results):
        return []
    lists = [sizes for sizes in map(sizes_in, inputs) if sizes is not None]
    if len(lists) < len(inputs):
        return []
    if kind == "CAST":
        return lists
    if kind == "REDUCE_PROD" and inputs[0].rank == 1 and lists[1] in ([0], [-1]):
        known = [size for size in lists[0] if size is not None]
        return [[product(known)]] if len(known) == len(lists[0]) else []
    if kind in ("MUL", "FLOOR_DIV") and len(lists[0]) == len(lists[1]) == 1:
        (left,), (right,) = lists
        if left is None or right is None or (isinstance(right, int) and right < 0):
            return []
        if isinstance(left, int) and left < 0:
            return []
        return [[left * right if kind == "MUL" else quotient(left, right)]]
    return _follow_moves(kind, inputs, lists, results, options) if kind in _MOVES else []


def _follow_moves(
    kind: str, inputs: Sequence[Value], lists: list[list[Dim | None]], results: Sequence[Result], options: Any
) -> list[list[Dim | None]]:
    """Run the operator on the elements' numbers, to see where each one goes."""
    elements: list[Dim | None] = []
    arrays = []
    for position, value in enumerate(inputs):
        if position in range(len(inputs))[_MOVES[kind]]:
            numbers = np.arange(len(lists[position]), dtype=value.dtype) + len(elements)
            arrays.append(numbers.reshape(to_sizes(value.shape)))
            elements += lists[position]
        elif value.array is None:
            return []
        else:
            arrays.append(value.array)
    return [
        [elements[number] for number in moved.flat] for moved in _run(kind, inputs, arrays, results, options)
    ]
