"""Random numbers. With a seed they are the numbers that LiteRT and TensorFlow draw."""

import copy
import math
import secrets
from collections.abc import Sequence

import numpy as np

from edgeagent.kernels.registry import FLOAT, INDEX, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema

_WORD = 0xFFFFFFFF


class Philox:
    """Philox-4x32 with ten rounds (Salmon et al., 2011). numpy has only the 64-bit variant."""

    def __init__(self, seed: int, second_seed: int) -> None:
        """Two zeros ask for a fresh seed."""
        self._key = seed if seed or second_seed else secrets.randbits(64)
        self._stream = second_seed
        self._blocks_used = 0

    def reserve(self, blocks: int) -> "Philox":
        """A generator for the next blocks of four words, which this one skips."""
        reserved = copy.copy(self)
        self._blocks_used += blocks
        return reserved

    def uniform(self, shape: Sequence[int]) -> np.ndarray:
        return _unit_interval(self.words(math.prod(shape))).reshape(shape)

    def normal(self, shape: Sequence[int]) -> np.ndarray:
        """By Box and Muller's method."""
        count = math.prod(shape)
        pairs = _unit_interval(self.words(count + count % 2)).reshape(-1, 2)
        radii = np.sqrt(-2 * np.log(np.maximum(pairs[:, :1], 1e-7)))
        angles = 2 * np.pi * pairs[:, 1:]
        return (np.hstack([np.sin(angles), np.cos(angles)]) * radii).reshape(-1)[:count].reshape(shape)

    def categorical(self, logits: np.ndarray, count: int) -> np.ndarray:
        """`count` classes for each row of logits."""
        reserved = self.reserve(len(logits) * math.ceil(count / 4) * 2048)
        high, low = reserved.words(2 * len(logits) * count).reshape(-1, 2).T
        draws = (((high & 0xFFFFF) << 32 | low) / 2**52).reshape(len(logits), count)
        finite = np.where(np.isfinite(logits), logits, -np.inf).astype(np.float64)
        totals = np.exp(finite - finite.max(axis=1, keepdims=True)).cumsum(axis=1)
        classes = np.empty(draws.shape, np.int64)
        for row, cumulative in enumerate(totals):
            classes[row] = np.searchsorted(cumulative, draws[row] * cumulative[-1], side="right")
        return classes

    def words(self, count: int) -> np.ndarray:
        blocks = np.arange(math.ceil(count / 4), dtype=np.uint64) + self._blocks_used
        self._blocks_used += len(blocks)
        stream = np.full_like(blocks, self._stream % 2**64)
        a, b, c, d = blocks & _WORD, blocks >> 32, stream & _WORD, stream >> 32
        for turn in range(10):
            first_key = (self._key + turn * 0x9E3779B9) & _WORD
            second_key = ((self._key >> 32) + turn * 0xBB67AE85) & _WORD
            first, second = a * 0xD2511F53, c * 0xCD9E8D57
            a, b, c, d = (
                second >> 32 ^ b ^ first_key,
                second & _WORD,
                first >> 32 ^ d ^ second_key,
                first & _WORD,
            )
        return np.stack([a, b, c, d], axis=1).reshape(-1)[:count]


def _unit_interval(words: np.ndarray) -> np.ndarray:
    return (words & 0x7FFFFF).astype(np.float32) / 2**23


def _generator(site: Site) -> Philox:
    # LiteRT keeps 32 bits of each seed.
    return Philox(*np.array([site.options.seed, site.options.seed2]).astype(np.int32).tolist())


@operator("RANDOM_UNIFORM", INDEX, options=schema.RandomOptionsT, output=FLOAT, shape_inputs=(0,))
def _random_uniform(site: Site) -> Run:
    generator = _generator(site)
    return lambda shape: generator.uniform(shape.tolist())


@operator("RANDOM_STANDARD_NORMAL", INDEX, options=schema.RandomOptionsT, output=FLOAT, shape_inputs=(0,))
def _random_standard_normal(site: Site) -> Run:
    generator = _generator(site)
    return lambda shape: generator.normal(shape.tolist())


@operator("MULTINOMIAL", FLOAT, INDEX, options=schema.RandomOptionsT, output=INDEX, shape_inputs=(1,))
def _multinomial(site: Site) -> Run:
    generator = _generator(site)
    return lambda logits, count: generator.categorical(logits, count.item())
