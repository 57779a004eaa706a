"""Matching rows that come in order of score, such as detections, so that their order does not count."""

from collections.abc import Sequence

import numpy as np

MAX_ROWS = 2000  # Matching takes the square of this in time and memory.
_SAME_ROW = 0.2  # Rows are the same find if no column differs by more than this share of its range.


def row_count(arrays: Sequence[np.ndarray]) -> int | None:
    """The length of the first axis after a batch of one, if these arrays agree on it."""
    lengths = {next((size for size in array.shape if size != 1), 1) for array in arrays}
    return min(lengths) if len(lengths) == 1 and 1 < min(lengths) <= MAX_ROWS else None


def match_rows(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray], filled: int) -> list[np.ndarray]:
    """`actual`, with its rows in the order of the expected rows that they resemble. Rows are axis 0.

    Rounding decides which finds just make the list, so in its lower half a find that has no match is excused,
    in every column but those by which the list is sorted. With no such column to vouch for them, only one is.
    """
    wanted, found = (np.nan_to_num(np.hstack(arrays)) for arrays in (expected, actual))
    scale = np.abs(wanted[:filled]).max(axis=0, initial=0)
    is_id = (wanted == np.rint(wanted)).all(axis=0)
    scale = np.where(is_id | (scale == 0), 1, scale)
    gaps = np.zeros((filled, len(found)))
    for column in range(wanted.shape[1]):
        apart = np.abs(wanted[:filled, column, None] - found[None, :, column]) / scale[column]
        np.maximum(gaps, apart, out=gaps)

    partners = np.full(len(wanted), -1)
    is_taken = np.zeros(len(found), bool)
    close = np.argwhere(gaps <= _SAME_ROW)
    for row, other in close[np.argsort(gaps[tuple(close.T)], kind="stable")]:
        if partners[row] < 0 and not is_taken[other]:
            partners[row], is_taken[other] = other, True
    is_lost = partners < 0
    partners[is_lost] = np.flatnonzero(~is_taken)

    matched = np.hstack(actual)[partners]
    is_sorted = (np.diff(wanted[:filled], axis=0) <= 0).all(axis=0) & ~is_id
    is_marginal = is_lost & (np.arange(len(wanted)) >= (filled + 1) // 2)
    is_marginal[filled:] = False
    is_marginal &= np.isfinite(matched).all(axis=1)
    if np.count_nonzero(is_marginal) > 1:
        # Finds that gave way to others are no copies of one row, as zeroed or unwritten ones are.
        is_varied = len(np.unique(matched[is_marginal][:, ~is_sorted], axis=0)) > 1
        is_marginal &= is_sorted.any() and is_varied
    excused = is_marginal[:, None] & ~is_sorted
    excused[filled:] = True
    matched = np.where(excused, np.hstack(expected), matched)
    return np.hsplit(matched, np.cumsum([array.shape[1] for array in expected])[:-1])
