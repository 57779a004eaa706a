"""The figures that a result reports: relative L2 error, cosine, SNR and top-1 agreement."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgehost.verify.roles import Kind
from edgehost.verify.runs import Run
from edgehost.verify.yardstick import Yardstick


def measure(yardstick: Yardstick, runs: Sequence[Run], is_live: np.ndarray) -> dict[str, Any]:
    """The worst of each figure, and all figures by output. `is_live` tells, by run and output, what counts.

    A dead output has no size for an error to be a share of, so it adds only to `max_abs`.
    """
    found: list[dict[str, list[float]]] = [{name: [] for name in _WORST} for _ in yardstick.roles]
    for run, arrays in enumerate(runs):
        for position, figures in enumerate(_run_figures(yardstick, run, arrays, is_live[run])):
            for name, figure in figures.items():
                found[position][name].append(float(figure))
    outputs = {
        role.name: {name: _WORST[name](values) if values else None for name, values in figures.items()}
        for role, figures in zip(yardstick.roles, found, strict=True)
    }
    worst = {}
    for name, choose in (_WORST | {"top1_agreement": min}).items():
        values = [figure for figures in outputs.values() if (figure := figures[name]) is not None]
        worst[name] = choose(values) if values else None
    return {**worst, "samples": len(runs), "outputs": outputs}


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


_WORST: dict[str, Any] = {
    "relative_l2": max,
    "max_abs": max,
    "cosine": min,
    "snr_db": min,
    "top1_agreement": _mean,
}


def _run_figures(yardstick: Yardstick, run: int, arrays: Run, is_live: np.ndarray) -> list[dict[str, Any]]:
    if yardstick.is_exact(run, arrays):
        return [_exact_figures(array) if live else {} for array, live in zip(arrays, is_live, strict=False)]
    with np.errstate(all="ignore"):
        return [
            _figures(role.kind, *pair, live) if pair else {"relative_l2": math.inf}
            for role, pair, live in zip(yardstick.roles, yardstick.pairs(run, arrays), is_live, strict=False)
        ]


def _exact_figures(array: np.ndarray) -> dict[str, Any]:
    figures = {"relative_l2": 0, "max_abs": 0, "cosine": 1, "snr_db": math.inf}
    return figures | {"top1_agreement": 1} if array.ndim and array.shape[-1] > 1 else figures


def _figures(kind: Kind, expected: np.ndarray, actual: np.ndarray, is_live: bool) -> dict[str, Any]:
    if not np.isfinite(actual).all():
        return {"relative_l2": math.inf, "max_abs": math.inf}
    gaps = np.abs(actual - expected)
    if kind in (Kind.IDS, Kind.EXACT):
        return {"relative_l2": gaps.sum() / expected.sum()} if is_live else {}
    figures = {"max_abs": gaps.max(initial=0)}
    if not is_live:
        return figures
    size, error = _length(expected), _length(gaps)
    figures["relative_l2"] = error / size
    if kind is Kind.CHOICE:
        return figures | {"top1_agreement": (np.atleast_1d(gaps)[..., :1] == 0).mean()}
    figures["snr_db"] = 20 * np.log10(size / error)
    figures["cosine"] = min((expected * actual).sum() / (size * _length(actual) or 1), 1)
    if expected.ndim and expected.shape[-1] > 1:
        picked = np.take_along_axis(expected, actual.argmax(axis=-1, keepdims=True), axis=-1)
        figures["top1_agreement"] = (picked == expected.max(axis=-1, keepdims=True)).mean()
    return figures


def _length(array: np.ndarray) -> np.floating:
    """Not by BLAS, whose threads would go on spinning while a local device is timed."""
    return np.sqrt(np.square(array).sum())
