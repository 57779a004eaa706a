"""The constant operands of element-wise operators, in the form in which they enter weights."""

import numpy as np

from edgehost.savedmodel.ir.dims import is_static, product, to_sizes
from edgehost.savedmodel.ir.graph import Op, Value


def per_channel(op: Op, channels: int) -> np.ndarray | None:
    """The constant operand, as a number for each channel. A reshape may have spread those over several axes."""
    x, operand = op.inputs
    if operand.array is None or x.known_shape is None or x.shape != op.outputs[0].known_shape:
        return None
    if operand.array.size == 1:
        return np.broadcast_to(operand.array.reshape(1), channels)
    for count in range(1, x.rank + 1):
        trailing = x.shape[-count:]
        if is_static(trailing) and product(trailing) == channels and product(operand.shape[:-count]) == 1:
            return np.broadcast_to(
                operand.array.reshape(operand.array.shape[-count:]), to_sizes(trailing)
            ).ravel()
    return None


def scale_factors(op: Op, operand: np.ndarray) -> np.ndarray | None:
    """What a MUL or a DIV multiplies by, unless that would spoil weights."""
    with np.errstate(all="ignore"):
        factors = operand if op.kind == "MUL" else 1 / operand
    return factors if np.isfinite(factors).all() else None


def like(old: Value, array: np.ndarray) -> Value:
    return Value(old.dtype, array.shape, array, old.name)
