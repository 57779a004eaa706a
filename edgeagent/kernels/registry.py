"""The table of operators, and the decorator that adds to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from edgeagent.kernels.site import Site

Run = Callable[..., Any]  # Input arrays to one output array, or to a tuple or list of them.
Builder = Callable[[Site], Run]
Dtypes = tuple[str, ...]

FLOAT = ("float32", "float16", "float64")
QUANTIZED = ("uint8", "int8", "int16")
PACKED = ("int4", "uint4", "int2")
INDEX = ("int32", "int64")
REAL = (*FLOAT, *QUANTIZED)
INTEGER = (*QUANTIZED, *INDEX, "uint16", "uint32", "uint64")
NUMBER = (*FLOAT, *INTEGER)
COMPLEX = ("complex64", "complex128")
BOOL = ("bool",)
ANY = (*NUMBER, *COMPLEX, *BOOL, "string", "bfloat16", *PACKED)
SAME: Dtypes = ()  # Whichever type the operator's data input has.


class Operator(NamedTuple):
    builder: Builder
    inputs: tuple[Dtypes, ...]  # What each required input may hold.
    options: Any = None  # The schema class of its options, whose defaults serve a node that has none.
    optional: tuple[Dtypes, ...] = ()  # Further inputs, which may be omitted.
    variadic: bool = False  # Any number of further inputs, like the data input.
    data_input: int = 0
    output: Dtypes = SAME  # What the first output may hold.
    output_count: int | None = 1  # None where it depends on the node.
    shape_inputs: tuple[int, ...] = ()  # The inputs whose values decide the outputs' shapes.
    is_literal: bool = False  # It wants the stored values, never widened or dequantised ones.

    def accepted(self, count: int) -> list[Dtypes]:
        """The types of up to `count` inputs."""
        return [*self.inputs, *([SAME] * count if self.variadic else self.optional)][:count]


OPERATORS: dict[str, Operator] = {}


def operator(name: str, *inputs: Dtypes, **details: Any) -> Callable[[Builder], Builder]:
    """Register a builder. `inputs` and `details` are the fields of `Operator`."""

    def register(builder: Builder) -> Builder:
        OPERATORS[name] = Operator(builder, inputs, **details)
        return builder

    return register


def plain(name: str, run: Run, *inputs: Dtypes, **details: Any) -> None:
    """Register an operator that needs to know nothing about its node."""
    operator(name, *inputs, **details)(lambda site: run)


def listed(results: Any) -> list[Any]:
    """What a `Run` returned, as one entry for each output."""
    return list(results) if isinstance(results, tuple | list) else [results]
