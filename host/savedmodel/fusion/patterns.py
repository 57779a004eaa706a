"""Recognises the activations that TensorFlow spells out, however their constant factors are arranged."""

import math
from collections.abc import Callable, Iterator, Mapping

from edgehost.savedmodel.ir.arithmetic import multiply, unary
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Graph, Op, Value, scalar_of
from edgehost.savedmodel.tracing.flex import FLEX_PREFIX

MAX_PEELED = 4  # Operators with a constant that are looked through, which bounds the search.


def replace_patterns(graph: Graph) -> None:
    _apply(graph, _ACTIVATIONS)
    _apply(graph, _SIMPLIFICATIONS)  # Only now, as merging factors would hide an activation's input.


def _apply(graph: Graph, rules: Mapping[str, Callable[[Op], Value | None]]) -> None:
    ops, graph.ops, graph.emitted = graph.ops, [], {}
    replacements: dict[Value, Value] = {}
    with graph.building():
        for op in ops:
            op.inputs = [replacements.get(value, value) for value in op.inputs]
            graph.ops.append(op)  # If it is replaced, it will be pruned.
            if op.kind in rules and op.outputs[0].dtype == "float32":
                graph.label = op.outputs[0].name
                if (replacement := rules[op.kind](op)) is not None:
                    replacements[op.outputs[0]] = replacement
    graph.substitute(replacements)


def _number(op: Op) -> float | None:
    """The second input, if it is one number that leaves the shape alone."""
    x, y = op.inputs
    return scalar_of(y) if y.array is not None and y.rank <= len(x.known_shape or ()) else None


def _affine_forms(value: Value) -> Iterator[tuple[Value, float, float]]:
    """Each (base, scale, offset) for which the value is base * scale + offset."""
    scale, offset = 1.0, 0.0
    for _ in range(MAX_PEELED):
        yield value, scale, offset
        op = value.made_by("MUL", "DIV", "ADD", "NEG")
        number = None if op is None else -1 if op.kind == "NEG" else _number(op)
        if op is None or not number:
            return
        if op.kind == "ADD":
            offset += scale * number
        else:
            scale *= 1 / number if op.kind == "DIV" else number
        value = op.inputs[0]


def _near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-6)


def _is_affine(value: Value, x: Value, scale: float, offset: float = 0) -> bool:
    return any(base is x and _near(a, scale) and _near(b, offset) for base, a, b in _affine_forms(value))


def _scaled(x: Value, factor: float) -> Value:
    return x if _near(factor, 1) else multiply(x, factor)


def _merged_factors(op: Op) -> Value | None:
    forms = list(_affine_forms(op.outputs[0]))
    if len(forms) > 2 and not forms[2][2] and 1e-30 < abs(forms[2][1]) < 1e30:
        return _scaled(*forms[2][:2])
    return None


def _gated_product(op: Op) -> Value | None:
    for signal, gate in op.inputs, op.inputs[::-1]:
        for x, factor, shift in _affine_forms(signal):
            for base, scale, offset in _affine_forms(gate):
                if not shift and base.producer and (gated := _gated(x, base.producer, offset / scale)):
                    return _scaled(gated[0], gated[1] * factor * scale)
    return None


def _gated(x: Value, gate: Op, offset: float) -> tuple[Value, float] | None:
    """x * (gate + offset), as an activation of x and a factor."""
    kind = gate.kind.removeprefix(FLEX_PREFIX)
    if kind == "RELU6" and offset == 0 and _is_affine(gate.inputs[0], x, 1, 3):
        return unary("HARD_SWISH", x), 6
    is_erf = kind == "Erf" and _near(offset, 1) and _is_affine(gate.inputs[0], x, math.sqrt(0.5))
    is_erfc = kind == "Erfc" and offset == 0 and _is_affine(gate.inputs[0], x, -math.sqrt(0.5))
    is_tanh = kind == "TANH" and _near(offset, 1) and _is_gelu_cubic(gate.inputs[0], x)
    if is_erf or is_erfc or is_tanh:
        return emit("GELU", [x], x.known_shape, approximate=is_tanh), 2
    return None


def _is_gelu_cubic(value: Value, x: Value) -> bool:
    for base, scale, offset in _affine_forms(value):
        if (total := base.made_by("ADD")) and x in total.inputs and _near(scale, math.sqrt(2 / math.pi)):
            term = total.inputs[total.inputs[0] is x]
            cubes = (cube for cube, _, _ in _affine_forms(term) if _is_cube(cube, x))
            return not offset and any(_is_affine(term, cube, 0.044715) for cube in cubes)
    return False


def _is_cube(value: Value, x: Value) -> bool:
    power = value.made_by("POW")
    return power is not None and power.inputs[0] is x and _number(power) == 3


def _leaky_sum(op: Op) -> Value | None:
    """Keras's PReLU: relu(x) + slopes * relu(-x)."""
    positive, scaled = op.inputs[0].made_by("RELU"), op.inputs[1].made_by("MUL")
    negative = scaled and scaled.inputs[0].made_by("RELU")
    if not positive or not scaled or not negative or scaled.inputs[1].array is None:
        return None
    x = positive.inputs[0]
    if not _is_affine(negative.inputs[0], x, -1) or x.known_shape is None or x.rank > 4:
        return None
    return emit("PRELU", [x, unary("NEG", scaled.inputs[1])], op.outputs[0].known_shape)


def _clamp(op: Op) -> Value | None:
    x = op.inputs[0]
    if op.kind == "MINIMUM":
        inner = x.made_by("RELU")
        return unary("RELU6", inner.inputs[0]) if inner and _number(op) == 6 else None
    if _number(op) != 0:
        return None
    if x.made_by("RELU", "RELU6"):
        return x
    inner = x.made_by("MINIMUM")
    return unary("RELU6", inner.inputs[0]) if inner and _number(inner) == 6 else unary("RELU", x)


def _unflattened_dense(op: Op) -> Value | None:
    """tf.tensordot flattens the leading axes around a product, which FULLY_CONNECTED can do itself."""
    dense = op.inputs[0].made_by("FULLY_CONNECTED")
    flatten = dense and dense.inputs[0].made_by("RESHAPE")
    if not dense or not flatten:
        return None
    source, shape, (outputs, inputs) = flatten.inputs[0], op.outputs[0].known_shape, dense.inputs[1].shape
    if not shape or shape[-1] != outputs or source.known_shape != (*shape[:-1], inputs):
        return None
    return emit("FULLY_CONNECTED", [source, *dense.inputs[1:]], shape, keepNumDims=True)


_ACTIVATIONS = {"MUL": _gated_product, "ADD": _leaky_sum, "MINIMUM": _clamp, "MAXIMUM": _clamp}
_SIMPLIFICATIONS = {"MUL": _merged_factors, "DIV": _merged_factors, "RESHAPE": _unflattened_dense}
