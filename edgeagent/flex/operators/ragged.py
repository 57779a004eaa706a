"""Ragged tensors, each given as flat values and the places at which they split into rows."""

from collections.abc import Sequence, Sized
from itertools import accumulate
from typing import Any

import numpy as np

from edgeagent.flex.registry import flex
from edgeagent.kernels.operators.gather import gather

_ONE_LEVEL = ([b"ROW_SPLITS"], [b"FIRST_DIM_SIZE", b"VALUE_ROWIDS"])


def row_splits(rows: Sequence[Sized]) -> np.ndarray:
    return np.array(list(accumulate(map(len, rows), initial=0)), np.int64)


def _spread(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rows of these lengths: the splits, and each value's row and column."""
    splits = np.concatenate([[0], lengths.cumsum()])
    rows = np.arange(len(lengths)).repeat(lengths)
    return splits, rows, np.arange(len(rows)) - splits[rows]


@flex("RaggedRange")
def _ranges(starts: np.ndarray, limits: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not steps.all():
        raise ValueError("a step is zero")
    starts, limits, steps = np.broadcast_arrays(*np.atleast_1d(starts, limits, steps))
    splits, rows, columns = _spread(np.ceil((limits - starts) / steps).clip(0).astype(np.int64))
    return splits, starts[rows] + columns * steps[rows]


@flex("RaggedGather")
def _gather(*arrays: np.ndarray) -> list[np.ndarray]:
    *levels, values, indices = arrays
    chosen = indices.ravel()
    results = [
        np.arange(np.prod(indices.shape[:axis]) + 1) * indices.shape[axis] for axis in range(1, indices.ndim)
    ]
    for splits in levels:
        new_splits, rows, columns = _spread(gather(np.diff(splits), chosen))
        results.append(new_splits)
        chosen = splits[chosen][rows] + columns
    return [*results, values[chosen]]


@flex("RaggedTensorToTensor", only={"row_partition_types": _ONE_LEVEL.__contains__})
def _to_dense(shape: np.ndarray, values: np.ndarray, default: np.ndarray, *partition: np.ndarray) -> Any:
    """A size of -1 in `shape`, or a scalar in its place, leaves room for all values."""
    first, *row_numbers = partition
    lengths = np.bincount(row_numbers[0], minlength=first.item()) if row_numbers else np.diff(first)
    _, rows, columns = _spread(lengths)
    needed = np.array([len(lengths), lengths.max(initial=0), *values.shape[1:]])
    sizes = np.where(shape < 0, needed, shape)
    result = np.full(sizes.tolist(), default, values.dtype)
    is_kept = (rows < sizes[0]) & (columns < sizes[1])
    result[rows[is_kept], columns[is_kept]] = values[is_kept]
    return result
