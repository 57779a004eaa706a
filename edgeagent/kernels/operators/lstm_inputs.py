"""Which of an LSTM node's many inputs belong to which gate."""

from typing import NamedTuple

from edgeagent.kernels.site import Site

INPUT, FORGET, CELL, OUTPUT = range(4)


class Gate(NamedTuple):
    """Input positions, or None for a part that the gate does without."""

    weights: int
    recurrent_weights: int
    bias: int
    peephole: int | None
    norm_weights: int | None
    extra_weights: int | None


class Cell(NamedTuple):
    gates: dict[int, Gate]  # Without INPUT where it is coupled to FORGET.
    projection: int | None
    projection_bias: int | None
    output_state: int
    cell_state: int


def find_cell(
    site: Site, first: int, states: int, norms: int | None = None, extras: int | None = None
) -> Cell:
    """Each argument is the position at which that run of inputs begins."""

    def given(start: int | None, offset: int) -> int | None:
        return start + offset if start is not None and site.optional(start + offset) else None

    gates = {}
    for kind, peephole in ((INPUT, 8), (FORGET, 9), (CELL, None), (OUTPUT, 10)):
        if kind == INPUT and not site.optional(first):
            continue
        required = first + kind, first + 4 + kind, first + 11 + kind
        for position in required:
            site.input(position)
        gates[kind] = Gate(
            *required, peephole and given(first, peephole), given(norms, kind), given(extras, kind)
        )
    site.require_state(states)
    site.require_state(states + 1)
    return Cell(gates, given(first, 15), given(first, 16), states, states + 1)
