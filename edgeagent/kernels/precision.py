"""The number formats in which a model's float32 tensors can be computed."""

from typing import Any, Literal

import numpy as np

from edgeagent.arrays import numpy_dtype
from edgeagent.kernels.registry import Operator, Run, listed
from edgeagent.kernels.site import Site
from edgeagent.model.graph import Tensor

Precision = Literal["float32", "float64", "float16"]

# Types that numpy lacks, and the type that holds all their values.
_WIDENED = {"int2": "int8", "int4": "int8", "uint4": "uint8", "bfloat16": "float32"}


def array_dtype(tensor: Tensor, precision: Precision = "float32") -> np.dtype:
    """The type of the arrays that hold this tensor. Imitated float16 values travel as float32."""
    if precision == "float64" and tensor.dtype in ("float32", "complex64"):
        return np.result_type(tensor.dtype, np.float64)
    return numpy_dtype(_WIDENED.get(tensor.dtype, tensor.dtype))


def in_precision(site: Site, operator: Operator, precision: Precision) -> Run:
    """Kernels compute in the type of their inputs, so it is enough to convert what goes in and comes out."""
    run = operator.builder(site)
    # numpy's own float16 arithmetic is slow, and rounds inside sums.
    affected = [] if operator.is_literal else ["float16"]
    if precision != "float32":
        affected += ["float32", "complex64"]
    tensors = {position: tensor for position, tensor in enumerate(site.inputs) if tensor is not None}
    floats = [position for position, tensor in tensors.items() if tensor.dtype in affected]
    if precision == "float32" and not floats:
        return run
    convert = _CONVERTERS[precision]
    states = [position for position in floats if tensors[position].is_variable]
    converters = {position: site.once(convert, position) for position in floats if position not in states}
    rounds = [precision == "float16" and tensor.dtype == "float32" for tensor in site.outputs]

    def converted(*arrays: Any) -> list[np.ndarray]:
        arguments = list(arrays)
        for position, converter in converters.items():
            arguments[position] = converter(arrays[position])
        results = listed(run(*arguments))
        for position in states:
            arrays[position][...] = convert(arrays[position])
        return [
            convert(result) if rounded else result for result, rounded in zip(results, rounds, strict=True)
        ]

    return converted


def _to_float32(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.float32)


def _to_float64(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.result_type(values, np.float64))


def _to_float16(values: np.ndarray) -> np.ndarray:
    """The nearest float16 values, as float32. What lies past 65504 becomes infinite."""
    return values if np.iscomplexobj(values) else np.asarray(values, np.float16).astype(np.float32)


_CONVERTERS = {"float32": _to_float32, "float64": _to_float64, "float16": _to_float16}
