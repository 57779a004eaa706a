"""Parsing serialised `tf.train.Example` messages, which models made for serving take as their input."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgeagent.arrays import blank
from edgeagent.flex.operators.ragged import row_splits
from edgeagent.flex.operators.sparse import sparse_rows
from edgeagent.flex.registry import Site, flex
from edgeagent.flex.wire import Message

Shape = tuple[int, ...]

# By numpy's kind of type: the field of a Feature that holds such a list, and how to read that.
_LISTS: dict[str, tuple[int, Callable[[Message, int], list[Any]]]] = {
    "O": (1, Message.strings),
    "f": (2, Message.floats),
    "i": (3, Message.integers),
}


class _Batch:
    def __init__(self, serialized: np.ndarray) -> None:
        self._is_single = serialized.ndim == 0
        self._examples = [Message(data).message(1).mapping(1) for data in serialized.flat]

    def sparse(self, key: bytes, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        indices, values, shape = sparse_rows([row or [] for row in self._rows(key, dtype)], dtype)
        return (indices[:, 1:], values, shape[1:]) if self._is_single else (indices, values, shape)

    def ragged(self, key: bytes, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """A single example has no splits."""
        rows = [row or [] for row in self._rows(key, dtype)]
        values, splits = np.array([value for row in rows for value in row], dtype), row_splits(rows)
        return values, splits[:0] if self._is_single else splits

    def dense(self, key: bytes, default: np.ndarray, shape: Shape) -> np.ndarray:
        """With a first size of -1, rows may differ in length, and `default` pads them."""
        rows = self._rows(key, default.dtype)
        if shape[:1] == (-1,):
            width = max((len(row or ()) for row in rows), default=0)
            shape = (width // max(math.prod(shape[1:]), 1), *shape[1:])
            rows = [(row or []) + [default.item()] * (width - len(row or ())) for row in rows]
        result = blank((len(rows), math.prod(shape)), default.dtype)
        for number, row in enumerate(rows):
            if row is None and default.size == 0:
                raise ValueError(f"example {number} lacks the feature {key.decode()!r}")
            if row is not None and len(row) != result.shape[1]:
                raise ValueError(f"the feature {key.decode()!r} has {len(row)} values, not {result.shape[1]}")
            result[number] = default.ravel() if row is None else row
        return result.reshape(shape if self._is_single else (len(rows), *shape))

    def _rows(self, key: bytes, dtype: np.dtype) -> list[list[Any] | None]:
        """None where an example lacks the feature."""
        number, read = _LISTS[dtype.kind]
        rows: list[list[Any] | None] = []
        for example in self._examples:
            feature = example.get(key)
            if feature is None or not feature.fields:
                rows.append(None)
            elif number in feature.fields:
                rows.append(read(feature.message(number), 1))
            else:
                raise ValueError(f"the feature {key.decode()!r} holds another type than the model expects")
        return rows


@flex("ParseExampleV2")
def _parse(
    serialized: np.ndarray,
    _names: np.ndarray,
    sparse_keys: np.ndarray,
    dense_keys: np.ndarray,
    ragged_keys: np.ndarray,
    *defaults: np.ndarray,
    site: Site,
    dense_shapes: Sequence[Shape] = (),
) -> list[np.ndarray]:
    batch, count = _Batch(serialized), sparse_keys.size
    sparse = [batch.sparse(key, site.dtypes[count + n]) for n, key in enumerate(sparse_keys.flat)]
    dense = [batch.dense(*feature) for feature in zip(dense_keys.flat, defaults, dense_shapes, strict=True)]
    ragged = [
        batch.ragged(key, site.dtypes[3 * count + len(dense) + n]) for n, key in enumerate(ragged_keys.flat)
    ]
    return [*_by_part(sparse), *dense, *_by_part(ragged)]


@flex("ParseExample")
def _parse_with_single_keys(
    serialized: np.ndarray,
    names: np.ndarray,
    *rest: np.ndarray,
    site: Site,
    dense_shapes: Sequence[Shape] = (),
) -> list[np.ndarray]:
    defaults_start = len(rest) - len(dense_shapes)
    keys = np.array([key.item() for key in rest[:defaults_start]], object)
    sparse_keys, dense_keys = np.split(keys, [len(keys) - len(dense_shapes)])
    defaults = rest[defaults_start:]
    return _parse(
        serialized, names, sparse_keys, dense_keys, keys[:0], *defaults, site=site, dense_shapes=dense_shapes
    )


def _by_part(features: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """The first part of every feature, then the second, and so on."""
    return [part for parts in zip(*features, strict=True) for part in parts]
