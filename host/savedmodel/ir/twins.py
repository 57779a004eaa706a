"""Tells whether two graphs compute the same in the same way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgehost.savedmodel.ir.graph import Graph, Value, key_of


def compute_alike(first: Graph, second: Graph) -> bool:
    """Only the names of the inputs count, not those of other values."""
    if [value.name for value in first.inputs] != [value.name for value in second.inputs]:
        return False
    constants: tuple[list[Value], list[Value]] = [], []
    if _outline(first, constants[0]) != _outline(second, constants[1]):
        return False
    pairs = zip(*constants, strict=True)
    return all(key_of(a) == key_of(b) or np.array_equal(a.constant, b.constant) for a, b in pairs)


def _outline(graph: Graph, constants: list[Value]) -> list[Any]:
    """All but the values of the constants, which are added to the list."""
    numbers: dict[Value, int] = {}

    def described(values: Sequence[Value]) -> list[Any]:
        constants.extend(value for value in values if value.array is not None)
        places = [
            numbers.setdefault(value, len(numbers)) if value.array is None else None for value in values
        ]
        return [places, [(value.dtype, repr(value.known_shape)) for value in values]]

    parts = [described(graph.inputs)]
    for op in graph.ops:
        inner = [_outline(subgraph, constants) for subgraph in op.subgraphs.values()]
        parts.append(
            [op.kind, op.options, op.custom_options, described(op.inputs), described(op.outputs), inner]
        )
    return [*parts, described(graph.outputs)]
