"""Random numbers. With a seed they are the numbers that TensorFlow draws."""

import math

import numpy as np

from edgeagent.flex.registry import Site, flex, one_of
from edgeagent.kernels.operators.random import Philox

_FLOAT32 = 1  # In TensorFlow's DataType.
_BLOCKS_PER_VALUE = 256  # TensorFlow sets this much of the stream aside for each value that it gives.


def _generator(site: Site, seed: int, seed2: int) -> Philox:
    site.state = site.state or Philox(seed, seed2)
    return site.state


def _reserved(site: Site, seed: int, seed2: int, shape: np.ndarray) -> Philox:
    return _generator(site, seed, seed2).reserve(math.prod(shape.tolist()) * _BLOCKS_PER_VALUE)


@flex("RandomUniform", only={"dtype": one_of(_FLOAT32)})
def _uniform(shape: np.ndarray, *, site: Site, seed: int = 0, seed2: int = 0) -> np.ndarray:
    return _reserved(site, seed, seed2, shape).uniform(shape.tolist())


@flex("RandomStandardNormal", only={"dtype": one_of(_FLOAT32)})
def _normal(shape: np.ndarray, *, site: Site, seed: int = 0, seed2: int = 0) -> np.ndarray:
    return _reserved(site, seed, seed2, shape).normal(shape.tolist())


@flex("RandomUniformInt")
def _integers(
    shape: np.ndarray, low: np.ndarray, high: np.ndarray, *, site: Site, seed: int = 0, seed2: int = 0
) -> np.ndarray:
    count = math.prod(shape.tolist())
    if count and low >= high:
        raise ValueError(f"there is no number from {low} to below {high}")
    words = _reserved(site, seed, seed2, shape).words(count * low.itemsize // 4)
    bits = words if low.itemsize == 4 else words[::2] | words[1::2] << 32
    return ((bits % max(high.item() - low.item(), 1)).astype(np.int64) + low).reshape(shape.tolist())


@flex("Multinomial")
def _categorical(
    logits: np.ndarray, count: np.ndarray, *, site: Site, seed: int = 0, seed2: int = 0
) -> np.ndarray:
    return _generator(site, seed, seed2).categorical(logits, count.item())
