"""Long short-term memory with int8 inputs and weights, and int16 gates and memory."""

import math
from functools import cache
from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import (
    Multiplier,
    divide_toward_zero,
    inverse_sqrt,
    logistic16,
    saturate,
    shift_right,
    tanh16,
)
from edgeagent.kernels.operators.lstm_inputs import CELL, FORGET, INPUT, OUTPUT, Cell
from edgeagent.kernels.quantization import Affine, affine, clamp
from edgeagent.kernels.registry import Run
from edgeagent.kernels.sequences import Arrays, Step
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import every_value
from edgeagent.kernels.weighted import Linear, integer_product, transposed_product

GATE_INTEGER_BITS = 3
GATE_SCALE = np.float32(2.0 ** (GATE_INTEGER_BITS - 15))
HIDDEN = 4  # The intermediate tensors hold the scales of the four gates, then that of the cell's output.


@cache
def _table(function: Run, integer_bits: int) -> np.ndarray:
    """Negative values index it from the end, where their bit patterns lie."""
    return function(every_value(np.int16).astype(np.int64), integer_bits)


def _intermediate(site: Site, position: int) -> Affine:
    return affine(site, site.tensors[site.node.intermediates[position]])


def _projector(site: Site, position: int, source: Affine, target_scale: Any) -> Run:
    """(rows * weights + bias), in steps of the target's scale."""
    site.require(site.input(position), ("int8",))
    factor = affine(site, site.input(position)).scale * source.scale / target_scale
    multiplier = site.once(lambda: Multiplier.of(factor))
    product = integer_product(site, Linear(transposed_product, weights_input=position), source.zero_point)
    return lambda arrays, rows, bias: multiplier().times(
        product(rows, arrays[position]).astype(np.int64) + bias
    )


def _layer_norm(sums: np.ndarray, weights: np.ndarray, bias: np.ndarray, scale: Any) -> np.ndarray:
    count = sums.shape[-1]
    mean = divide_toward_zero(sums.sum(axis=-1, keepdims=True) << 10, count)
    variance = (np.square(sums).sum(axis=-1, keepdims=True) * (2**20 // count) - mean * mean) >> 20
    inverse = inverse_sqrt(np.where(variance < 1, max(1, int(10000 * scale)), variance))
    weighted = inverse.times((sums << 10) - mean) * weights + bias
    return saturate(Multiplier.of(scale).shifted(12).times(shift_right(weighted, 10)), 16)


def _gate(site: Site, cell: Cell, kind: int, memory_exponent: int) -> Run:
    """The gate's value, as a fraction of 32768."""
    gate = cell.gates[kind]
    scale = _intermediate(site, kind).scale if gate.norm_weights else GATE_SCALE
    from_input = _projector(site, gate.weights, affine(site, site.input(0)), scale)
    from_output = _projector(site, gate.recurrent_weights, affine(site, site.input(cell.output_state)), scale)
    norm_scale = affine(site, site.input(gate.norm_weights)).scale if gate.norm_weights else None
    peephole_scale = affine(site, site.input(gate.peephole)).scale if gate.peephole else 0
    from_memory = site.once(lambda: Multiplier.of(peephole_scale * 2.0**memory_exponent / scale))
    function = tanh16 if kind == CELL else logistic16

    def value(arrays: Arrays, rows: np.ndarray, previous: np.ndarray, memory: np.ndarray) -> np.ndarray:
        sums = saturate(from_input(arrays, rows, 0 if gate.norm_weights else arrays[gate.bias]), 16)
        sums = saturate(sums + from_output(arrays, previous, 0), 16)
        if gate.peephole:
            sums = saturate(sums + from_memory().times(memory * arrays[gate.peephole]), 16)
        if gate.norm_weights:
            sums = _layer_norm(sums, arrays[gate.norm_weights], arrays[gate.bias], norm_scale)
        return _table(function, GATE_INTEGER_BITS)[sums]

    return value


def _clipped(values: np.ndarray, limit: float, scale: Affine) -> np.ndarray:
    steps = int(min(np.float32(limit) / scale.scale, scale.high)) if limit > 0 else 0
    return clamp(values, -steps, steps) if steps else values


def _output(site: Site, cell: Cell) -> Run:
    """From the product of the output gate and the squashed memory to the stored output."""
    hidden, target = _intermediate(site, HIDDEN), affine(site, site.input(cell.output_state))
    to_hidden = site.once(lambda: Multiplier.of(np.float32(2.0**-30 / float(hidden.scale))))
    if not cell.projection:
        return lambda arrays, product: saturate(to_hidden().times(product) + hidden.zero_point, 8)
    # Before a projection, LiteRT gives the zero point the other sign.
    mirrored = hidden._replace(zero_point=-hidden.zero_point)
    project = _projector(site, cell.projection, mirrored, target.scale)

    def projected(arrays: Arrays, product: np.ndarray) -> np.ndarray:
        rows = saturate(to_hidden().times(product) + mirrored.zero_point, 8)
        bias = arrays[cell.projection_bias] if cell.projection_bias else 0
        return _clipped(target.saturate(project(arrays, rows, bias)), site.options.projClip, target)

    return projected


def integer_step(site: Site, cell: Cell) -> Step:
    if len(site.node.intermediates) != HIDDEN + 1:
        raise site.unsupported("they have only the integer LSTM with 16-bit gates")
    site.require(site.input(cell.output_state), ("int8",))
    site.require(site.input(cell.cell_state), ("int16",))
    memory_scale = affine(site, site.input(cell.cell_state))
    exponent = round(math.log2(memory_scale.scale))
    if not -15 <= exponent <= -9:
        raise site.unsupported("the scale of its cell state is not between 2^-15 and 2^-9")
    gates = {kind: _gate(site, cell, kind, exponent) for kind in cell.gates}
    finish = _output(site, cell)

    def step(arrays: Arrays, rows: np.ndarray, _: Any) -> np.ndarray:
        output_state, cell_state = arrays[cell.output_state], arrays[cell.cell_state]
        previous, memory = (
            output_state.reshape(len(rows), -1),
            cell_state.reshape(len(rows), -1).astype(np.int64),
        )
        kept = gates[FORGET](arrays, rows, previous, memory)
        admitted = gates[INPUT](arrays, rows, previous, memory) if INPUT in gates else 32767 - kept
        added = shift_right(admitted * gates[CELL](arrays, rows, previous, memory), 30 + exponent)
        memory = _clipped(
            saturate(shift_right(kept * memory, 15) + added, 16), site.options.cellClip, memory_scale
        )
        shown = gates[OUTPUT](arrays, rows, previous, memory)
        output = finish(arrays, shown * _table(tanh16, 15 + exponent)[memory])
        cell_state[...] = memory.reshape(cell_state.shape)
        output_state[...] = output.reshape(output_state.shape)
        return output

    return step
