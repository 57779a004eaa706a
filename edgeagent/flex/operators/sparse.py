"""Sparse tensors, each given as coordinates, values and a dense shape."""

import math
from functools import partial
from typing import Any

import numpy as np

from edgeagent.flex.operators.reductions import segment_sizes
from edgeagent.flex.registry import flex, flex_table
from edgeagent.kernels.operators.gather import coordinates, gather, nonnegative
from edgeagent.kernels.operators.scatter import reduce_segments, sparse_to_dense

flex("SparseToDense")(sparse_to_dense)


def sparse_rows(rows: list[list[Any]], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sparse matrix whose rows start with these values."""
    places = [(number, column) for number, row in enumerate(rows) for column in range(len(row))]
    values = np.array([value for row in rows for value in row], dtype)
    return (
        np.array(places, np.int64).reshape(-1, 2),
        values,
        np.array([len(rows), max(map(len, rows), default=0)]),
    )


@flex("SparseReshape")
def _reshape(indices: np.ndarray, shape: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size, known = math.prod(shape.tolist()), math.prod(wanted[wanted >= 0].tolist())
    reshaped = np.where(wanted < 0, size // max(known, 1), wanted)
    if math.prod(reshaped.tolist()) != size:
        raise ValueError(f"the shape {shape.tolist()} cannot become {wanted.tolist()}")
    if not len(indices):
        return np.zeros((0, len(wanted)), np.int64), reshaped
    flat = np.ravel_multi_index(coordinates(indices), shape.tolist())
    return np.stack(np.unravel_index(flat, reshaped.tolist()), axis=1), reshaped


@flex("SparseFillEmptyRows")
def _fill_empty_rows(indices: np.ndarray, values: np.ndarray, shape: np.ndarray, default: np.ndarray) -> Any:
    is_empty = np.ones(shape[0], bool)
    is_empty[nonnegative(indices[:, 0])] = False
    added = np.zeros((is_empty.sum(), indices.shape[1]), indices.dtype)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
    order = all_indices[:, 0].argsort(kind="stable")
    return all_indices[order], all_values[order], is_empty, order.argsort()[: len(indices)]


def _combine_rows(
    power: float, table: np.ndarray, rows: np.ndarray, segments: np.ndarray, count: Any = None
) -> Any:
    """Sums of a table's rows, each divided by this power of the number of its terms."""
    count = segments.max(initial=-1) + 1 if count is None else count
    sums = reduce_segments(np.add, gather(table, rows), nonnegative(segments), count)
    return sums / np.maximum(segment_sizes(segments, sums), 1) ** power if power else sums


flex_table(
    {
        "SparseSegmentSum SparseSegmentSumWithNumSegments": partial(_combine_rows, 0),
        "SparseSegmentMean SparseSegmentMeanWithNumSegments": partial(_combine_rows, 1),
        "SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments": partial(_combine_rows, 0.5),
    }
)
