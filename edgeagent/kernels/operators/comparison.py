"""Comparisons, logic, and choosing by a condition."""

from functools import partial

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier
from edgeagent.kernels.quantization import affine, is_quantized
from edgeagent.kernels.registry import ANY, BOOL, NUMBER, SAME, Run, operator, plain
from edgeagent.kernels.site import Site


def _compare(function: Run, site: Site) -> Run:
    if not is_quantized(site.input(0)):
        return function
    first, second = affine(site, site.input(0)), affine(site, site.input(1))
    multipliers = site.once(lambda: (Multiplier.of(first.scale), Multiplier.of(second.scale)))

    def run(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        # LiteRT compares real values rounded to 1/256, so closer ones count as equal.
        to_first, to_second = multipliers()
        return function(
            to_first.times(first.centered(left) << 8), to_second.times(second.centered(right) << 8)
        )

    return run


def select_rows(condition: np.ndarray, chosen: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Like `np.where`, but a vector of conditions runs along the first axis."""
    if condition.ndim == 1:
        condition = condition.reshape(-1, *[1] * (chosen.ndim - 1))
    return np.where(condition, chosen, other)


for _name, _function, _dtypes in (
    ("EQUAL", np.equal, (*NUMBER, *BOOL, "string")),
    ("NOT_EQUAL", np.not_equal, (*NUMBER, *BOOL, "string")),
    ("LESS", np.less, NUMBER),
    ("LESS_EQUAL", np.less_equal, NUMBER),
    ("GREATER", np.greater, NUMBER),
    ("GREATER_EQUAL", np.greater_equal, NUMBER),
):
    operator(_name, _dtypes, SAME, output=BOOL)(partial(_compare, _function))

plain("LOGICAL_AND", np.logical_and, BOOL, BOOL)
plain("LOGICAL_OR", np.logical_or, BOOL, BOOL)
plain("LOGICAL_NOT", np.logical_not, BOOL)
plain("SELECT", select_rows, BOOL, ANY, SAME, data_input=1)
plain("SELECT_V2", np.where, BOOL, ANY, SAME, data_input=1)
