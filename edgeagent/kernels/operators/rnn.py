"""The plain recurrent cell: state = activation(input weights * input + recurrent weights * state + bias)."""

from typing import Any

import numpy as np

from edgeagent.kernels.fused import recurrent_activation
from edgeagent.kernels.registry import FLOAT, Run, operator
from edgeagent.kernels.sequences import Arrays, Step, both_ways, projector, walk
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import WEIGHTS
from edgeagent.model.schema import schema

CELL = (WEIGHTS, WEIGHTS, FLOAT, FLOAT)  # Input weights, recurrent weights, bias, state.


def _cell(site: Site, first: int, extra_weights: int | None = None) -> Step:
    """`first` is the position of the cell's first input."""
    site.require_state(first + 3)
    from_input, from_state = projector(site, first), projector(site, first + 1)
    from_extra = projector(site, extra_weights) if extra_weights else None
    activation = recurrent_activation(site)

    def step(arrays: Arrays, rows: np.ndarray, extra_rows: Any) -> np.ndarray:
        bias, state = arrays[first + 2 : first + 4]
        sums = bias + from_input(arrays, rows)
        if from_extra:
            sums += from_extra(arrays, extra_rows)
        state[...] = output = activation(sums + from_state(arrays, state))
        return output

    return step


@operator("RNN", FLOAT, *CELL, options=schema.RNNOptionsT)
@operator("UNIDIRECTIONAL_SEQUENCE_RNN", FLOAT, *CELL, options=schema.SequenceRNNOptionsT)
def _rnn(site: Site) -> Run:
    step = _cell(site, 1)
    time_major = getattr(site.options, "timeMajor", True)
    return lambda *arrays: walk(step, arrays, arrays[0], time_major)


@operator(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    FLOAT,
    *CELL,
    *CELL,
    optional=(FLOAT, WEIGHTS, WEIGHTS),
    options=schema.BidirectionalSequenceRNNOptionsT,
    output_count=None,
)
def _bidirectional_sequence_rnn(site: Site) -> Run:
    weighs_extra = site.optional(10) is not None
    forward = _cell(site, 1, 10 if weighs_extra else None)
    backward = _cell(site, 5, 11 if weighs_extra else None)
    return both_ways(site, forward, backward, 9, weighs_extra)
