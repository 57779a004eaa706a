"""Between raw tensor values and numpy arrays. Strings are object arrays of `bytes`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.errors import Unsupported
from edgeagent.values import Value, pack_strings, unpack_strings

_NOT_IN_NUMPY = {"int2", "int4", "uint4", "bfloat16", "float8_e4m3fn", "float8_e5m2", "resource", "variant"}


def numpy_dtype(dtype: str) -> np.dtype:
    if dtype in _NOT_IN_NUMPY:
        raise Unsupported(f"numpy has no type for {dtype} values. Cast them inside the model.")
    return np.dtype(object if dtype == "string" else dtype)


def to_array(value: Value) -> np.ndarray:
    """A view of the value's bytes, not a copy."""
    if value.dtype == "string":
        return np.array(unpack_strings(value.data), dtype=object).reshape(value.shape)
    return np.frombuffer(value.data, numpy_dtype(value.dtype)).reshape(value.shape)


def to_value(data: ArrayLike) -> Value:
    array = np.asarray(data)
    if array.dtype.kind in "OSU":
        strings = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
        return Value("string", array.shape, pack_strings(strings))
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1)
    return Value(array.dtype.name, array.shape, flat.view(np.uint8).data)


def blank(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros, or empty strings."""
    try:
        return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)
    except (MemoryError, ValueError):
        size_bytes = math.prod(shape) * dtype.itemsize
        raise Unsupported(
            f"There is no room for {size_bytes:,} bytes of tensors. Use smaller inputs."
        ) from None
