"""Fitting an array to an input's type and shape, without changing what it means."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.arrays import numpy_dtype, to_value
from edgeagent.errors import InputError
from edgeagent.model.file import Port
from edgeagent.samples import describe_ports, fitted_shape, position_of
from edgeagent.values import Value, byte_size
from edgehost.options import Options

MAX_INPUT_BYTES = 2 << 30


def parse_shapes(
    given: Sequence[str] | dict[str, Sequence[int]], *, may_stay_open: bool = False
) -> dict[str, tuple[int, ...]]:
    """`--input-shape` by input name, which is empty where none is given. A size of -1 stays open."""
    if isinstance(given, dict):
        texts = [(name, ",".join(map(str, shape))) for name, shape in given.items()]
    else:
        texts = [item.rpartition("=")[::2] for item in ([given] if isinstance(given, str) else given)]
    shapes = {}
    for name, text in texts:
        sizes = [size.strip() for size in text.strip("[]() ").lower().replace("x", ",").split(",")]
        if not all(
            (size.isdecimal() and int(size) > 0) or (may_stay_open and size == "-1") for size in sizes
        ):
            raise InputError(
                f"--input-shape has {text!r}. Give sizes with commas between, such as 1,224,224,3."
            )
        shapes[name] = tuple(map(int, sizes))
    return shapes


def sized_ports(ports: Sequence[Port], options: Options) -> list[Port]:
    """The inputs, with the shapes that `--input-shape` gives them."""
    sized = list(ports)
    for name, sizes in parse_shapes(options.input_shape).items():
        if not name and len(ports) != 1:
            text = ",".join(map(str, sizes))
            raise InputError(
                f"Say which input --input-shape is for, as NAME={text}: {describe_ports(ports)}."
            )
        position = position_of(name, ports, "input") if name else 0
        shape = fitted_shape(sizes, ports[position])
        sized[position] = replace(ports[position], shape=shape, shape_signature=shape)
    for port in sized:
        if (byte_size(port.dtype, port.shape) or 0) > MAX_INPUT_BYTES or min(port.shape, default=0) < 0:
            raise InputError(f"The input {describe_ports([port])} is not within 2 GB. Use a smaller shape.")
    return sized


def is_quantized(port: Port) -> bool:
    return len(port.scales) == 1 and port.scales[0] > 0 and "int" in port.dtype


def quantize(real: np.ndarray, port: Port) -> np.ndarray:
    """Real numbers in the input's own type. Those out of its range are clipped."""
    if "int" not in port.dtype:
        return real.astype(port.dtype, copy=False)
    if is_quantized(port):
        real = real / port.scales[0] + _zero_point(port)
    limits = np.iinfo(port.dtype)
    return np.clip(np.rint(real), limits.min, limits.max).astype(port.dtype)


def dequantize(stored: np.ndarray, port: Port) -> np.ndarray:
    real = stored.astype(np.float64)
    return (real - _zero_point(port)) * port.scales[0] if is_quantized(port) else real


def real_range(port: Port) -> tuple[float, float]:
    """The least and greatest real numbers that a quantized input can hold."""
    limits, scale = np.iinfo(port.dtype), port.scales[0]
    return (limits.min - _zero_point(port)) * scale, (limits.max - _zero_point(port)) * scale


def zeros(port: Port) -> Value:
    if port.dtype == "string":
        return to_value(np.full(port.shape, b""))
    return to_value(quantize(np.zeros(port.shape, np.float32), port))


def fit_array(data: ArrayLike, port: Port) -> Value:
    """Integers are taken as stored values. Floats for a quantized input are real numbers, and are quantized."""
    array = np.asarray(data)
    array = array.reshape(fitted_shape(array.shape, port))
    kind = array.dtype.kind
    is_text = kind in "SU" or (kind == "O" and all(isinstance(item, str | bytes) for item in array.flat))
    if array.dtype.name == port.dtype or (is_text and port.dtype == "string"):
        return to_value(array)
    mismatch = (
        f"It holds {'text' if is_text else array.dtype.name}, but the input is {describe_ports([port])}"
    )
    if kind not in "biufc" or port.dtype == "string" or (kind == "c" and "complex" not in port.dtype):
        raise InputError(f"{mismatch}. Convert it.")
    if kind == "f" and is_quantized(port):
        low, high = real_range(port)
        margin = 0.02 * (high - low)
        if not ((array >= low - margin) & (array <= high + margin)).all():
            raise InputError(
                f"{mismatch}, which stands for {low:.4g} to {high:.4g}. "
                f"Give real numbers in that range, or the stored values as {port.dtype}."
            )
        return to_value(quantize(array, port))
    with np.errstate(invalid="ignore", over="ignore"):
        cast = array.astype(numpy_dtype(port.dtype))
    is_rounded = cast.dtype.kind in "fc" and np.array_equal(np.isfinite(cast), np.isfinite(array))
    if not is_rounded and not np.array_equal(cast, array):
        raise InputError(f"{mismatch}, and its values do not fit that type. Convert it.")
    return to_value(cast)


def _zero_point(port: Port) -> int:
    return port.zero_points[0] if port.zero_points else 0
