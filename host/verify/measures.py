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
        with np.errstate(all="ignore"):
            for position, pair in enumerate(yardstick.pairs(run, arrays)):
                kind = yardstick.roles[position].kind
                figures = _figures(kind, *pair, is_live[run, position]) if pair else {"relative_l2": math.inf}
                for name, figure in figures.items():
                    found[position][name].append(float(figure))
    outputs = {
        role.name: {name: _WORST[name](values) if values else None for name, values in figures.items()}
        for role, figures in zip(yardstick.roles, found, strict=True)
    }
    worst = {}
    for name, choose in (_WORST | {"top1_agreement": min}).items():
        values = [figures[name] for figures in outputs.values() if figures[name] is not None]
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


def _figures(kind: Kind, expected: np.ndarray, actual: np.ndarray, is_live: bool) -> dict[str, Any]:
    if not np.isfinite(actual).all():
        return {"relative_l2": math.inf, "max_abs": math.inf}
    gaps = np.abs(actual - expected)
    if kind in (Kind.IDS, Kind.EXACT):
        return {"relative_l2": gaps.sum() / expected.sum()} if is_live else {}
    figures = {"max_abs": gaps.max(initial=0)}
    if not is_live:
        return figures
    size, error = np.linalg.norm(expected), np.linalg.norm(gaps)
    figures["relative_l2"] = error / size
    if kind is Kind.CHOICE:
        return figures | {"top1_agreement": (gaps[..., :1] == 0).mean()}
    figures["snr_db"] = 20 * np.log10(size / error)
    figures["cosine"] = min(np.vdot(expected, actual) / (size * np.linalg.norm(actual) or 1), 1)
    if expected.ndim and expected.shape[-1] > 1:
        picked = np.take_along_axis(expected, actual.argmax(axis=-1, keepdims=True), axis=-1)
        figures["top1_agreement"] = (picked == expected.max(axis=-1, keepdims=True)).mean()
    return figures
