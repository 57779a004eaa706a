"""Types, shapes and tensors in messages, as names, tuples and numpy arrays."""

import math
from typing import Any

import numpy as np

from edgehost.savedmodel.messages.schema import DATA_TYPES, REFERENCE_OFFSET

MAX_ELEMENTS = 2**31  # One value may stand for all, so the size of the file is no limit.

_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}
_VALUE_FIELDS = {
    "float32": "float_val", "float64": "double_val", "int64": "int64_val", "bool": "bool_val",
    "string": "string_val", "uint32": "uint32_val", "uint64": "uint64_val", "float16": "half_val",
    "bfloat16": "half_val", "complex64": "scomplex_val", "complex128": "dcomplex_val",
}  # fmt: skip
_NOT_IN_NUMPY = ("bfloat16", "float8", "int4", "uint4", "int2", "uint2")


def dtype_name(number: int) -> str:
    number %= REFERENCE_OFFSET
    name = DATA_TYPES[number] if number < len(DATA_TYPES) else "invalid"
    return _RENAMED.get(name, name)


def array_dtype(name: str) -> np.dtype:
    """Strings and variants are objects, and quantised types their plain integers."""
    if name in ("string", "variant"):
        return np.dtype(object)
    if name in ("invalid", "resource"):
        raise ValueError(f"a tensor cannot hold values of the type {name}")
    if name.startswith(_NOT_IN_NUMPY):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name.removeprefix("q"))


def shape_of(shape: Any) -> tuple[int, ...] | None:
    """Unknown sizes are -1; an unknown rank is None."""
    return None if shape.unknown_rank else tuple(dim.size for dim in shape.dim)


def tensor_array(tensor: Any) -> np.ndarray:
    name = dtype_name(tensor.dtype)
    dtype = array_dtype(name)
    shape = shape_of(tensor.tensor_shape) or ()
    if math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(f"a constant has the shape {list(shape)}")
    if content := tensor.tensor_content:
        return np.frombuffer(content, dtype).reshape(shape)
    field = _VALUE_FIELDS.get(name, "int_val")
    listed = list(getattr(tensor, field))
    if field == "half_val":
        values = np.array(listed, np.uint16).view(dtype)
    elif dtype.kind == "c":
        values = np.array(listed, np.finfo(dtype).dtype).view(dtype)
    else:
        values = np.array(listed, dtype)
    # A writer may leave out trailing repeats of the last value, or all values if they are zero.
    if not listed:
        values = np.array([b"" if dtype.hasobject else 0], dtype)
    if len(values) == 1:
        return np.broadcast_to(values.reshape(()), shape)
    return np.pad(values, (0, math.prod(shape) - len(values)), "edge").reshape(shape)
