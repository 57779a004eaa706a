"""The table of operators, and the decorator that adds to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from edgeagent.kernels.site import Site

Run = Callable[..., Any]  # Input arrays to one output array, or to a tuple or list of them.
Builder = Callable[[Site], Run]

FLOAT = ("float32", "float16", "float64")
QUANTIZED = ("uint8", "int8", "int16")
INDEX = ("int32", "int64")
INTEGER = (*QUANTIZED, *INDEX, "uint16", "uint32", "uint64")
NUMBER = (*FLOAT, *INTEGER)
COMPLEX = ("complex64", "complex128")
BOOL = ("bool",)
ANY = (*NUMBER, *COMPLEX, *BOOL, "string", "int4")


class Operator(NamedTuple):
    builder: Builder
    dtypes: tuple[str, ...]  # What its data input may hold.
    data_input: int
    options: Any  # The schema class of its options, whose defaults serve a node that has none.
    shape_inputs: tuple[int, ...]  # The inputs whose values, not just shapes, decide the outputs' shapes.


OPERATORS: dict[str, Operator] = {}


def operator(
    name: str,
    dtypes: tuple[str, ...],
    options: Any = None,
    *,
    shape_inputs: tuple[int, ...] = (),
    data_input: int = 0,
) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        OPERATORS[name] = Operator(builder, dtypes, data_input, options, shape_inputs)
        return builder

    return register


def plain(name: str, dtypes: tuple[str, ...], run: Run, **details: Any) -> None:
    """Register an operator that needs to know nothing about its node."""
    operator(name, dtypes, **details)(lambda site: run)
