"""Smaller weights: float16, or int8 by way of Google's quantizer."""

import contextlib
import io
from importlib.util import find_spec

import numpy as np

from edgeagent.errors import InputError
from edgehost.savedmodel.ir.graph import Graph, Op, Value
from edgehost.savedmodel.refusal import ConversionError

MIN_HALVED_ELEMENTS = 64  # Smaller constants are mostly epsilons and limits, which float16 would spoil.
MAX_HALVING_ERROR = 1e-3  # Of the largest weight. Rounding alone gives under half of this.


def halve_weights(graph: Graph) -> None:
    """Store constants as float16, but for those out of its range. Delegates undo the DEQUANTIZE nodes at load."""
    restored: dict[Value, Value] = {}
    ops = []
    for value in dict.fromkeys(value for op in graph.ops for value in op.inputs):
        if value.array is None or value.dtype != "float32" or value.array.size < MIN_HALVED_ELEMENTS:
            continue
        with np.errstate(all="ignore"):
            half = value.array.astype(np.float16)
            fits = np.abs(half - value.array).max() <= MAX_HALVING_ERROR * np.abs(value.array).max()
        if fits:
            restored[value] = Value("float32", value.shape, name=f"{value.name}/float32")
            ops.append(Op("DEQUANTIZE", [Value("float16", value.shape, half, value.name)], [restored[value]]))
    graph.substitute(restored)
    graph.ops[:0] = ops


def require_quantizer() -> None:
    if find_spec("ai_edge_quantizer") is None:
        raise InputError("int8 weights need Google's quantizer. Install edge with its extra `int8`.")


def quantize_weights(model: bytes) -> bytes:
    """int8 weights with float activations, which needs no samples to calibrate on."""
    from ai_edge_quantizer import quantizer, recipe

    try:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints a summary there.
            result = quantizer.Quantizer(bytearray(model), recipe.dynamic_wi8_afp32()).quantize()
    except (ValueError, RuntimeError) as error:
        raise ConversionError(
            f"Google's quantizer refused the model: {error}. Use float16 weights."
        ) from None
    return bytes(result.quantized_model)
