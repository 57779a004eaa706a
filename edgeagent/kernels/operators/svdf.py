"""SVDF: a filter over the input's features, then one over the recent history of each feature."""

from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier, saturate
from edgeagent.kernels.fused import recurrent_activation
from edgeagent.kernels.quantization import affine, dequantize, is_quantized, stored_weights
from edgeagent.kernels.registry import FLOAT, REAL, Run, operator
from edgeagent.kernels.sequences import projector
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import BIAS, WEIGHTS, Linear, integer_product, transposed_product
from edgeagent.model.schema import schema

FEATURE_WEIGHTS, TIME_WEIGHTS, STATE = 1, 2, 4


def _filter_history(
    state: np.ndarray, newest: np.ndarray, weights: np.ndarray, bias: Any, rank: int
) -> np.ndarray:
    """Push `newest` into the state, and sum each unit's `rank` filters."""
    history = np.concatenate([state.reshape(*newest.shape, -1)[..., 1:], newest[..., None]], axis=-1)
    state[...] = history.reshape(state.shape)
    sums = (history * weights).sum(axis=-1).reshape(len(newest), -1, rank).sum(axis=-1)
    return sums if bias is None else sums + bias


def _float_svdf(site: Site) -> Run:
    site.require(site.input(STATE), FLOAT)
    features, activation = projector(site, FEATURE_WEIGHTS), recurrent_activation(site)
    tensor = site.input(TIME_WEIGHTS)

    def real(weights: np.ndarray) -> np.ndarray:
        return dequantize(site, tensor, stored_weights(weights)) if is_quantized(tensor) else weights

    real_weights = site.once(real, TIME_WEIGHTS)

    def run(*arrays: Any) -> np.ndarray:
        rows, _, time_weights, bias, state = arrays
        newest = features(arrays, rows)
        return activation(_filter_history(state, newest, real_weights(time_weights), bias, site.options.rank))

    return run


def _integer_svdf(site: Site) -> Run:
    """LiteRT ignores the activation here: the output's range stands in for its ReLU."""
    site.require(site.input(STATE), ("int16",))
    source, feature, time, memory = (affine(site, site.input(position)) for position in (0, 1, 2, STATE))
    target = affine(site, site.output)
    features = integer_product(site, Linear(transposed_product), source.zero_point)
    to_memory = site.once(lambda: Multiplier.of(source.scale * feature.scale / memory.scale))
    to_target = site.once(lambda: Multiplier.of(memory.scale * time.scale / target.scale))

    def run(*arrays: Any) -> np.ndarray:
        rows, feature_weights, time_weights, bias, state = arrays
        newest = saturate(to_memory().times(features(rows, feature_weights).astype(np.int64)), 16)
        sums = _filter_history(state, newest, time_weights, bias, site.options.rank)
        return target.saturate(to_target().times(sums.astype(np.int32).astype(np.int64)))

    return run


@operator("SVDF", (*FLOAT, "int8"), WEIGHTS, WEIGHTS, optional=(BIAS, REAL), options=schema.SVDFOptionsT)
def _svdf(site: Site) -> Run:
    site.require_state(STATE)
    return _float_svdf(site) if site.input(0).dtype in FLOAT else _integer_svdf(site)
