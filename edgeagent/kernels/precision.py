"""The number formats in which a model's float32 tensors can be computed."""

from typing import Literal

import numpy as np

from edgeagent.arrays import numpy_dtype
from edgeagent.model.graph import Tensor

Precision = Literal["float32", "float64", "float16"]

# Types that numpy lacks, and the type that holds all their values.
_WIDENED = {"int2": "int8", "int4": "int8", "uint4": "uint8", "bfloat16": "float32"}


def array_dtype(tensor: Tensor, precision: Precision = "float32") -> np.dtype:
    """The type of the arrays that hold this tensor. Imitated float16 values travel as float32."""
    if precision == "float64" and tensor.dtype in ("float32", "complex64"):
        return np.result_type(tensor.dtype, np.float64)
    return numpy_dtype(_WIDENED.get(tensor.dtype, tensor.dtype))


def round_to_float16(values: np.ndarray) -> np.ndarray:
    """The nearest float16 values, as float32. What lies past 65504 becomes infinite."""
    return values.astype(np.float16).astype(np.float32)
