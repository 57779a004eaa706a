"""Operators that put values at indices, combining those that meet."""

from functools import partial
from typing import Any

import numpy as np

from edgeagent.kernels.operators.gather import coordinates, nonnegative
from edgeagent.kernels.registry import ANY, BOOL, FLOAT, INDEX, NUMBER, SAME, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema


def scatter_nd(indices: np.ndarray, updates: np.ndarray, shape: np.ndarray) -> np.ndarray:
    result = np.zeros(shape.tolist(), updates.dtype)
    np.add.at(result, coordinates(indices), updates)
    return result


def sparse_to_dense(
    indices: np.ndarray, shape: np.ndarray, values: np.ndarray, default: np.ndarray
) -> np.ndarray:
    result = np.full(shape.tolist(), default.reshape(()), values.dtype)
    result[coordinates(indices if indices.ndim == 2 else indices.reshape(-1, 1))] = values
    return result


def reduce_segments(function: np.ufunc, values: np.ndarray, segments: np.ndarray, count: Any) -> np.ndarray:
    """Values in a negative segment are dropped. An empty maximum or minimum is the type's finite limit."""
    limits: Any = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
    starts: dict[np.ufunc, Any] = {np.maximum: limits.min, np.minimum: limits.max}
    start = starts.get(function, function.identity)
    result = np.full((np.asarray(count).item(), *values.shape[segments.ndim :]), start, values.dtype)
    function.at(result, segments[segments >= 0], values[segments >= 0])
    return result


def segment_sum(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    return reduce_segments(np.add, values, nonnegative(segments), segments.max(initial=-1) + 1)


@operator(
    "EMBEDDING_LOOKUP_SPARSE",
    INDEX,
    INDEX,
    INDEX,
    FLOAT,
    FLOAT,
    options=schema.EmbeddingLookupSparseOptionsT,
    data_input=4,
    shape_inputs=(2,),
)
def _embedding_lookup_sparse(site: Site) -> Run:
    """Weighted sums of a table's rows. The last coordinate of each entry is its place within a sum."""
    combiner = site.options.combiner

    def run(*arrays: np.ndarray) -> np.ndarray:
        rows, entries, shape, weights, table = arrays
        weights = weights.reshape(-1, *[1] * (table.ndim - 1))

        def total(terms: np.ndarray) -> np.ndarray:
            return scatter_nd(entries[:, :-1], terms, np.append(shape[:-1], terms.shape[1:]))

        sums = total(table[nonnegative(rows)] * weights)
        if combiner == schema.CombinerType.SUM:
            return sums
        divisors = total(weights) if combiner == schema.CombinerType.MEAN else np.sqrt(total(weights**2))
        return sums / np.where(divisors == 0, 1, divisors)

    return run


def set_diagonal(matrices: np.ndarray, diagonals: np.ndarray) -> np.ndarray:
    result = matrices.copy()
    positions = np.arange(min(matrices.shape[-2:]))
    result[..., positions, positions] = diagonals
    return result


def diagonal_matrices(diagonals: np.ndarray) -> np.ndarray:
    return set_diagonal(np.zeros((*diagonals.shape, diagonals.shape[-1]), diagonals.dtype), diagonals)


plain("SCATTER_ND", scatter_nd, INDEX, NUMBER + BOOL, INDEX, data_input=1, shape_inputs=(2,))
plain("SPARSE_TO_DENSE", sparse_to_dense, INDEX, INDEX, ANY, SAME, data_input=2, shape_inputs=(1,))
plain("SEGMENT_SUM", segment_sum, FLOAT + INDEX, INDEX, shape_inputs=(1,))
plain("MATRIX_DIAG", diagonal_matrices, NUMBER + BOOL)
plain("MATRIX_SET_DIAG", set_diagonal, NUMBER + BOOL, SAME)

for _name, _function in {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum}.items():
    _run = partial(reduce_segments, _function)
    plain(f"UNSORTED_SEGMENT_{_name}", _run, FLOAT + INDEX, INDEX, INDEX, shape_inputs=(2,))
