"""Operators that find the positions of values."""

import numpy as np

from edgeagent.kernels.registry import BOOL, FLOAT, INDEX, NUMBER, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


def descending_order(values: np.ndarray) -> np.ndarray:
    """Along the last axis. Of equal values, the first comes first."""
    return np.argsort(-values if values.dtype.kind == "f" else ~values, axis=-1, kind="stable")


def top_k(values: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not 0 <= count.item() <= values.shape[-1]:
        raise ValueError(f"there is no top {count.item()} of {values.shape[-1]} values")
    positions = descending_order(values)[..., : count.item()]
    return np.take_along_axis(values, positions, axis=-1), positions


def unique(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order of first appearance, and each value's place among them."""
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return values[np.sort(firsts)], firsts.argsort().argsort()[places]


def _arg_max(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return values.argmax(axis.item())


def _arg_min(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return values.argmin(axis.item())


@operator("BUCKETIZE", FLOAT + INDEX, options=schema.BucketizeOptionsT, output=INDEX)
def _bucketize(site: Site) -> Run:
    boundaries = site.options.boundaries
    return lambda values: np.searchsorted(() if boundaries is None else boundaries, values, side="right")


plain("ARG_MAX", _arg_max, NUMBER + BOOL, INDEX, output=INDEX, shape_inputs=(1,))
plain("ARG_MIN", _arg_min, NUMBER + BOOL, INDEX, output=INDEX, shape_inputs=(1,))
plain("TOPK_V2", top_k, NUMBER, (*INDEX, "int16"), output_count=2, shape_inputs=(1,))
plain("UNIQUE", unique, (*NUMBER, "string"), output_count=2, shape_inputs=(0,))
plain("WHERE", np.argwhere, NUMBER + BOOL, output=INDEX, shape_inputs=(0,), is_literal=True)
