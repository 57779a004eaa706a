"""Long short-term memory in float and dynamic-range form, and the operators that walk it over sequences."""

from functools import partial
from typing import Any

import numpy as np

from edgeagent.kernels.fused import recurrent_activation
from edgeagent.kernels.operators.activations import logistic
from edgeagent.kernels.operators.lstm_inputs import CELL, FORGET, INPUT, OUTPUT, Cell, Gate, find_cell
from edgeagent.kernels.operators.lstm_integer import integer_step
from edgeagent.kernels.quantization import clamp, dequantize, is_quantized, stored_weights
from edgeagent.kernels.registry import FLOAT, INDEX, Run, operator
from edgeagent.kernels.sequences import Arrays, Step, both_ways, projector, walk
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import WEIGHTS
from edgeagent.model.schema import schema

PART = (*WEIGHTS, *INDEX)
DATA = (*FLOAT, "int8")


def _normalized(sums: np.ndarray) -> np.ndarray:
    centered = sums - sums.mean(axis=-1, keepdims=True)
    return centered / np.sqrt(np.square(centered).mean(axis=-1, keepdims=True) + 1e-8)


def _clipped(values: np.ndarray, limit: float) -> np.ndarray:
    return clamp(values, -limit, limit) if limit > 0 else values


def _elementwise(site: Site, position: int) -> Run:
    """Like `projector`, for a vector of weights that stands for a diagonal matrix."""
    tensor = site.input(position)
    if not is_quantized(tensor):
        return lambda arrays, rows: rows * arrays[position]
    return lambda arrays, rows: rows * dequantize(site, tensor, stored_weights(arrays[position]))


def _gate_sums(site: Site, cell: Cell, gate: Gate) -> Run:
    site.require(site.input(gate.bias), FLOAT)
    from_input = projector(site, gate.weights)
    is_diagonal = len(site.input(gate.recurrent_weights).shape) == 1
    from_output = (_elementwise if is_diagonal else projector)(site, gate.recurrent_weights)
    from_extra = projector(site, gate.extra_weights) if gate.extra_weights else None
    from_cell = _elementwise(site, gate.peephole) if gate.peephole else None

    def gate_sums(arrays: Arrays, rows: np.ndarray, extra_rows: Any) -> np.ndarray:
        sums = from_input(arrays, rows)
        if not gate.norm_weights:
            sums += arrays[gate.bias]
        if from_extra:
            sums += from_extra(arrays, extra_rows)
        sums += from_output(arrays, arrays[cell.output_state].reshape(len(rows), -1))
        if from_cell:
            sums += from_cell(arrays, arrays[cell.cell_state].reshape(len(rows), -1))
        return (
            _normalized(sums) * arrays[gate.norm_weights] + arrays[gate.bias] if gate.norm_weights else sums
        )

    return gate_sums


def _float_step(site: Site, cell: Cell) -> Step:
    options, activation = site.options, recurrent_activation(site)
    site.require(site.input(cell.output_state), FLOAT)
    site.require(site.input(cell.cell_state), FLOAT)
    gates = {kind: _gate_sums(site, cell, gate) for kind, gate in cell.gates.items()}
    project = projector(site, cell.projection) if cell.projection else None

    def step(arrays: Arrays, rows: np.ndarray, extra_rows: Any) -> np.ndarray:
        memory, previous = arrays[cell.cell_state], arrays[cell.output_state]
        kept = logistic(gates[FORGET](arrays, rows, extra_rows))
        admitted = logistic(gates[INPUT](arrays, rows, extra_rows)) if INPUT in gates else 1 - kept
        candidate = activation(gates[CELL](arrays, rows, extra_rows))
        updated = _clipped(kept * memory.reshape(kept.shape) + admitted * candidate, options.cellClip)
        memory[...] = updated.reshape(memory.shape)
        output = logistic(gates[OUTPUT](arrays, rows, extra_rows)) * activation(updated)
        if project:
            bias = arrays[cell.projection_bias] if cell.projection_bias else 0
            output = _clipped(project(arrays, output) + bias, options.projClip)
        previous[...] = output.reshape(previous.shape)
        return output

    return step


def _basic_cell(site: Site, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """The oldest form, with one matrix for all gates."""
    rows, previous, weights, bias, memory = arrays
    joined = np.concatenate([rows, previous], axis=-1)
    sums = joined @ weights.T + bias
    admitted, candidate, kept, shown = np.split(sums, 4, axis=-1)
    updated = logistic(admitted) * np.tanh(candidate) + logistic(kept) * memory
    output = logistic(shown) * np.tanh(updated)
    for position, value in ((1, output), (4, updated)):
        if site.input(position).is_variable:
            arrays[position][...] = value
    return output, updated, joined, sums


def _one_way(site: Site, time_major: bool) -> Run:
    site.require_outputs(1)
    cell = find_cell(site, first=1, states=18, norms=20)
    step = _float_step(site, cell) if site.input(0).dtype in FLOAT else integer_step(site, cell)
    return lambda *arrays: walk(step, arrays, arrays[0], time_major)


@operator("LSTM", DATA, optional=(PART,) * 23, options=schema.LSTMOptionsT, output_count=None)
def _lstm(site: Site) -> Run:
    if site.options.kernelType != schema.LSTMKernelType.BASIC:
        return _one_way(site, time_major=True)
    site.require_outputs(4)
    for position in range(5):
        site.require(site.input(position), FLOAT)
    return partial(_basic_cell, site)


@operator(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    DATA,
    optional=(PART,) * 23,
    options=schema.UnidirectionalSequenceLSTMOptionsT,
)
def _unidirectional_sequence_lstm(site: Site) -> Run:
    return _one_way(site, site.options.timeMajor)


@operator(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    FLOAT,
    optional=(PART,) * 47,
    options=schema.BidirectionalSequenceLSTMOptionsT,
    output_count=None,
)
def _bidirectional_sequence_lstm(site: Site) -> Run:
    forward = find_cell(site, first=1, states=35, extras=40)
    backward = find_cell(site, first=18, states=37, extras=44)
    weighs_extra = forward.gates[FORGET].extra_weights is not None
    return both_ways(site, _float_step(site, forward), _float_step(site, backward), 39, weighs_extra)
