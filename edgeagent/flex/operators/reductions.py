"""Operators that combine, count or search values."""

from functools import partial
from typing import Any

import numpy as np

from edgeagent.flex.registry import flex, flex_table
from edgeagent.kernels.operators import reduction, search
from edgeagent.kernels.operators.gather import nonnegative
from edgeagent.kernels.operators.scatter import reduce_segments, segment_sum


def _reducer(function: Any) -> Any:
    return lambda values, axes, *, keep_dims=False: reduction.reduce_axes(function, values, axes, keep_dims)


def _accumulator(function: np.ufunc) -> Any:
    def run(values: np.ndarray, axis: np.ndarray, *, exclusive: bool = False, reverse: bool = False) -> Any:
        return reduction.accumulate(function, values, axis.item(), exclusive, reverse)

    return run


def segment_sizes(segments: np.ndarray, like: np.ndarray) -> np.ndarray:
    """How many values each segment has, shaped to divide `like`, which has a row for each."""
    return np.bincount(segments, minlength=len(like)).reshape(-1, *[1] * (like.ndim - 1)).astype(like.dtype)


def _segment_extreme(function: np.ufunc, values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    result = reduce_segments(function, values, nonnegative(segments), segments.max(initial=-1) + 1)
    return np.where(segment_sizes(segments, result), result, 0)


@flex("SegmentMean")
def _segment_mean(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    sums = segment_sum(values, segments)
    return sums / np.maximum(segment_sizes(segments, sums), 1)


def _bound(side: Any, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = [np.searchsorted(row, wanted, side) for row, wanted in zip(rows, values, strict=True)]
    return np.array(found, np.int64).reshape(values.shape)


@flex("Bincount")
def _count_bins(values: np.ndarray, size: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Values past the last bin are dropped. Without weights, each counts once."""
    amounts = weights.reshape(values.shape) if weights.size else np.ones(values.shape, weights.dtype)
    return reduce_segments(np.add, amounts, np.where(nonnegative(values) < size, values, -1), size)


@flex("DenseBincount")
def _count_bins_by_row(
    values: np.ndarray, size: np.ndarray, weights: np.ndarray, *, binary_output: bool = False
) -> Any:
    rows = np.atleast_2d(values)
    amounts = (
        weights.reshape(rows.shape)
        if weights.size and not binary_output
        else np.ones(rows.shape, weights.dtype)
    )
    counts = np.array([_count_bins(row, size, amount) for row, amount in zip(rows, amounts, strict=True)])
    counts = counts.reshape(*values.shape[:-1], size.item())
    return counts > 0 if binary_output else counts


@flex("UniqueWithCounts")
def _unique_with_counts(values: np.ndarray) -> tuple[np.ndarray, ...]:
    distinct, places = search.unique(values)
    return distinct, places, np.bincount(places)


@flex("ListDiff")
def _difference(values: np.ndarray, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.flatnonzero(~np.isin(values, removed))
    return values[kept], kept


@flex("BoostedTreesBucketize")
def _bucketize_features(*arrays: np.ndarray, num_features: int) -> list[np.ndarray]:
    """A value's bucket is that of the first boundary not below it, or else the last."""
    pairs = zip(arrays[:num_features], arrays[num_features:], strict=True)
    return [np.searchsorted(boundaries[:-1], values.reshape(-1)) for values, boundaries in pairs]


flex_table(
    {
        "All": _reducer(np.all),
        "Any": _reducer(np.any),
        "ArgMax": lambda values, axis: values.argmax(axis.item()),
        "ArgMin": lambda values, axis: values.argmin(axis.item()),
        "Bucketize": lambda values, *, boundaries: np.searchsorted(boundaries, values, "right"),
        "Cumprod": _accumulator(np.multiply),
        "Cumsum": _accumulator(np.add),
        "LowerBound": partial(_bound, "left"),
        "Max": _reducer(reduction.reduce_max),
        "Mean": _reducer(reduction.reduce_mean),
        "Min": _reducer(reduction.reduce_min),
        "Prod": _reducer(np.prod),
        "SegmentMax": partial(_segment_extreme, np.maximum),
        "SegmentMin": partial(_segment_extreme, np.minimum),
        "SegmentSum": segment_sum,
        "Sum": _reducer(reduction.reduce_sum),
        "TopKV2": search.top_k,
        "Unique": search.unique,
        "UnsortedSegmentMax": partial(reduce_segments, np.maximum),
        "UnsortedSegmentMin": partial(reduce_segments, np.minimum),
        "UnsortedSegmentProd": partial(reduce_segments, np.multiply),
        "UnsortedSegmentSum": partial(reduce_segments, np.add),
        "UpperBound": partial(_bound, "right"),
    }
)
