"""Operators that make tensors from shapes, and shapes from tensors."""

import math

import numpy as np

from edgeagent.kernels.registry import ANY, BOOL, FLOAT, INDEX, NUMBER, SAME, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


def fill(shape: np.ndarray, value: np.ndarray) -> np.ndarray:
    return np.full(shape.tolist(), value.reshape(()), value.dtype)


def number_range(start: np.ndarray, limit: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Floats are added up step by step, as LiteRT does, so their rounding accumulates."""
    if step == 0 or (limit.item() - start.item()) * step.item() < 0:
        raise ValueError(f"steps of {step} do not lead from {start} to {limit}")
    if start.dtype.kind != "f":
        return np.arange(start.item(), limit.item(), step.item(), dtype=start.dtype)
    terms = np.full(math.ceil(((limit - start) / step).item()), step.item(), start.dtype)
    terms[:1] = start
    return terms.cumsum()


def one_hot(
    indices: np.ndarray, depth: np.ndarray, on: np.ndarray, off: np.ndarray, axis: int = -1
) -> np.ndarray:
    is_hot = indices[..., None] == np.arange(depth.item())
    return np.where(np.moveaxis(is_hot, -1, axis), on.reshape(()), off.reshape(()))


def broadcast_shape(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_shapes(tuple(first.tolist()), tuple(second.tolist())), first.dtype)


@operator(
    "ONE_HOT",
    INDEX,
    INDEX,
    NUMBER + BOOL,
    SAME,
    options=schema.OneHotOptionsT,
    data_input=2,
    shape_inputs=(1,),
)
def _one_hot(site: Site) -> Run:
    return lambda indices, depth, on, off: one_hot(indices, depth, on, off, site.options.axis)


plain("SHAPE", lambda values: np.array(values.shape, np.int64), ANY, output=INDEX, is_literal=True)
plain("RANK", np.ndim, ANY, output=INDEX, is_literal=True)
plain("ZEROS_LIKE", np.zeros_like, NUMBER + BOOL)
plain("FILL", fill, INDEX, ANY, data_input=1, shape_inputs=(0,))
plain("RANGE", number_range, FLOAT + INDEX, SAME, SAME, shape_inputs=(0, 1, 2))
plain("BROADCAST_ARGS", broadcast_shape, INDEX, SAME)
