"""A quantised node computed in real numbers, as GPUs do: dequantise, compute, requantise."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgeagent.kernels.precision import Precision
from edgeagent.kernels.quantization import dequantize, is_quantized, quantize, stored_weights
from edgeagent.kernels.registry import Dtypes, Operator, Run, listed
from edgeagent.kernels.site import Site
from edgeagent.model.graph import Tensor


def real_site(site: Site, operator: Operator) -> Site | None:
    """The site with float tensors in place of its quantised ones, or None if it has none."""
    if operator.is_literal or not any(tensor and is_quantized(tensor) for tensor in site.inputs):
        return None

    def real(tensor: Any, dtypes: Dtypes) -> Any:
        # Biases are int32 or int64 with a scale. Indices may carry a scale too, but are never floats.
        may_be_float = "float32" in (dtypes or operator.inputs[operator.data_input])
        if tensor is None or tensor.quantization is None or tensor.dtype.startswith("float"):
            return tensor
        return replace(tensor, dtype="float32", quantization=None) if may_be_float else tensor

    inputs = list(map(real, site.inputs, operator.accepted(len(site.inputs))))
    outputs = [real(tensor, operator.output) if is_quantized(tensor) else tensor for tensor in site.outputs]
    return replace(site, inputs=inputs, outputs=outputs)


def dequantizing(site: Site, real: Site, run: Run, precision: Precision) -> Run:
    """`run`, which was built for the site `real`, for the arrays of `site`."""
    dtype = np.float64 if precision == "float64" else np.float32
    is_hybrid = site.input(0).dtype == "float32"

    def to_real(tensor: Tensor, values: np.ndarray) -> np.ndarray:
        return dequantize(site, tensor, stored_weights(values) if is_hybrid else values, dtype)

    converters = {
        position: site.once(partial(to_real, site.input(position)), position)
        for position, tensor in enumerate(site.inputs)
        if tensor is not real.inputs[position]
    }

    def converted(*arrays: Any) -> list[np.ndarray]:
        arguments = list(arrays)
        for position, converter in converters.items():
            arguments[position] = converter(arrays[position])
        results = listed(run(*arguments))
        for position in converters:
            if site.input(position).is_variable:
                arrays[position][...] = quantize(site.input(position), arguments[position])
        for position, tensor in enumerate(site.outputs):
            if tensor is not real.outputs[position]:
                results[position] = quantize(tensor, results[position])
        return results

    return converted
