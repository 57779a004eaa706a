"""Where a model's values grow past what float16 can hold, or shrink below it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from edgeagent.model.graph import OMITTED
from edgehost.verify.limits import HALF_MAX, HALF_MIN
from edgehost.verify.reference import Reference
from edgehost.verify.roles import is_quantized
from edgehost.verify.runs import Trace
from edgehost.verify.yardstick import real_values

# Operators for which a tiny value is far from zero, each with the input that takes it.
_MAGNIFYING = {"DIV": 1, "LOG": 0, "POW": 0, "RSQRT": 0, "SQRT": 0}


@dataclass
class Overflow:
    origin: int  # The node that first makes the value, or reads it from a constant. It may be on the CPU.
    value: float
    nodes: list[int]  # Those among the given nodes that then read or write it.


def find_overflows(reference: Reference, trace: Trace, nodes: Iterable[int]) -> list[Overflow]:
    from edgeagent.kernels import constant_array  # Slow to import, and most checks end before this.

    cutter = reference.cutter
    graph = cutter.graph

    @cache
    def extreme(index: int) -> float:
        """A tensor's largest value, if float16 cannot hold it. Else zero."""
        tensor = graph.tensors[index]
        if index == OMITTED or not (tensor.dtype == "float32" or (is_quantized(tensor) and index in trace)):
            return 0.0
        arrays = trace.get(index, ()) if tensor.data is None else [constant_array(tensor)]
        ends = [
            reduce(array, None)
            for array in arrays
            if array.size
            for reduce in (np.fmin.reduce, np.fmax.reduce)
        ]
        largest = max(real_values(np.array(ends), tensor.quantization).tolist(), key=abs, default=0.0)
        return largest if abs(largest) > HALF_MAX else 0.0

    origins: dict[int, int] = {}

    def origin_of(number: int) -> int:
        while number not in origins:
            sources = (
                cutter.producers.get(index, number) for index in graph.nodes[number].inputs if extreme(index)
            )
            if (earlier := min(sources, default=number)) >= number:
                return number
            number = earlier
        return origins[number]

    found: dict[int, Overflow] = {}
    for number in nodes:
        node = graph.nodes[number]
        if value := max(map(extreme, (*node.inputs, *node.outputs)), key=abs):
            origin = origins[number] = origin_of(number)
            found.setdefault(origin, Overflow(origin, value, [])).nodes.append(number)
    return list(found.values())


def find_underflow(reference: Reference, trace: Trace, number: int) -> float:
    """The least value that this node magnifies, if it is too small for float16. Else zero."""
    graph = reference.cutter.graph
    node = graph.nodes[number]
    if node.op not in _MAGNIFYING:
        return 0.0
    index = node.inputs[_MAGNIFYING[node.op]]
    sizes = (np.abs(real_values(array, graph.tensors[index].quantization)) for array in trace.get(index, ()))
    least = min((float(array.min(initial=np.inf, where=array > 0)) for array in sizes), default=np.inf)
    return least if least < HALF_MIN else 0.0
