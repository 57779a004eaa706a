"""How far outputs are from the reference's, each measured as what it is. No limit is applied here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgeagent.model.graph import Quantization
from edgehost.verify.roles import Kind, Role
from edgehost.verify.rows import match_rows, row_count
from edgehost.verify.runs import Run

BAND_RATIO = 4.0  # Slices of an output whose sizes differ by this much are also judged apart.
_MAX_BANDS = 10
_MASK_VALUE = 1e30  # Models use numbers past this for infinity.
_HALF_MASK_VALUE = 1e4

Pair = tuple[np.ndarray, np.ndarray]  # Expected and actual, as real numbers that line up.


@dataclass(frozen=True)
class Part:
    """A whole output, or a band: those of its slices along one axis that are of similar size."""

    output: int
    axis: int | None = None
    slices: np.ndarray | None = None


def real_values(array: np.ndarray, quantization: Quantization | None = None) -> np.ndarray:
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1).astype(np.float64)
    with np.errstate(invalid="ignore"):  # Garbage includes signalling NaNs.
        real = array.astype(np.float64)
    if quantization is None or array.dtype.kind == "f":
        return real
    shape = [-1 if axis == quantization.axis else 1 for axis in range(array.ndim)]
    scales, zero_points = (
        np.reshape(values, shape) if len(values) > 1 else values[0]
        for values in (quantization.scales, quantization.zero_points or (0,))
    )
    real -= zero_points
    real *= scales
    return real


class Scores:
    """What choices were made from, in each run. Kept as stored, since a segmenter has millions."""

    def __init__(self, arrays: Sequence[np.ndarray], scale: float = 1.0) -> None:
        self._arrays, self._scale = list(arrays), scale
        self._means: dict[tuple[int, int], np.ndarray] = {}

    def at(self, run: int, role: Role, choices: np.ndarray) -> np.ndarray:
        """How far above the mean the chosen scores are. Infinite for an index that cannot be."""
        scores = self._arrays[run % len(self._arrays)]
        if not choices.size:
            return choices
        table = np.moveaxis(scores, role.axis, -1).reshape(-1, scores.shape[role.axis])
        if (key := (run % len(self._arrays), role.axis)) not in self._means:
            is_usual = True if _is_usual(table) else np.abs(table) < _MASK_VALUE
            self._means[key] = np.nan_to_num(
                table.mean(axis=1, dtype=np.float64, keepdims=True, where=is_usual)
            )
        choices = choices.reshape(len(table), -1)
        is_valid = (choices >= 0) & (choices < table.shape[1])
        positions = np.where(is_valid, choices, 0).astype(np.intp)
        is_valid &= np.diff(np.sort(positions, axis=1), axis=1).all(axis=1, keepdims=True)
        values = (np.take_along_axis(table, positions, axis=1) - self._means[key]) * (role.sign * self._scale)
        return np.where(is_valid, values, np.inf)


class Yardstick:
    """`scores` is by tensor index."""

    def __init__(
        self,
        roles: Sequence[Role],
        expected: Sequence[Run],
        scores: Mapping[int, Scores] | None = None,
    ) -> None:
        self.roles = roles
        self.expected = expected
        self.scores = scores or {}
        self._blanks: dict[tuple[float, ...], np.ndarray] = {}
        self._rankings: dict[int, list[int]] = defaultdict(list)
        for position, role in enumerate(roles):
            if role.ranking is not None:
                self._rankings[role.ranking].append(position)

    @cached_property
    def parts(self) -> list[Part]:
        """The whole outputs, in their order, then the bands."""
        wholes = [Part(position) for position in range(len(self.roles))]
        return wholes + [band for position in range(len(self.roles)) for band in self._bands(position)]

    @cached_property
    def sizes(self) -> np.ndarray:
        """By run and part: the length of the expected values, which relative errors are shares of."""
        pairs = (self.pairs(run, arrays) for run, arrays in enumerate(self.expected))
        return np.array([self._lengths([pair[0] if pair else None for pair in found]) for found in pairs])

    def is_exact(self, run: int, arrays: Run) -> bool:
        return all(map(np.array_equal, self.expected[run], arrays, strict=True))

    def distances(self, run: int, arrays: Run, ignored: Sequence[float]) -> np.ndarray:
        """By part. Each output's differences count only beyond its amount in `ignored`."""
        if self.is_exact(run, arrays):
            return np.zeros(len(self.parts))
        pairs = zip(self.pairs(run, arrays), ignored, strict=True)
        return self._lengths([_gaps(*pair, amount) if pair else None for pair, amount in pairs])

    def blanks(self, ignored: Sequence[float]) -> np.ndarray:
        """By run and part: the distances of a backend that computes nothing but zeros."""
        if tuple(ignored) not in self._blanks:
            zeros = (list(map(_zeros_like, arrays, self.roles, strict=True)) for arrays in self.expected)
            rows = [self.distances(run, arrays, ignored) for run, arrays in enumerate(zeros)]
            self._blanks[tuple(ignored)] = np.array(rows)
        return self._blanks[tuple(ignored)]

    def pairs(self, run: int, arrays: Run) -> list[Pair | None]:
        """By output. None where the shape is wrong; a new NaN or infinity stays in the actual values."""
        expected, actual = list(self.expected[run]), list(arrays)
        for position, role in enumerate(self.roles):
            if expected[position].dtype != object:
                expected[position] = real_values(expected[position], role.quantization)
            if actual[position].dtype != object:
                actual[position] = real_values(actual[position], role.quantization)
        with np.errstate(all="ignore"):
            for positions in self._rankings.values():
                self._match(positions, expected, actual)
            return [self._pair(run, *found) for found in zip(self.roles, expected, actual, strict=True)]

    def _match(self, positions: list[int], expected: Run, actual: Run) -> None:
        columns = [position for position in positions if expected[position].size > 1]
        if any(expected[at].shape != actual[at].shape or expected[at].dtype == object for at in columns):
            return
        if any(self.roles[at].has_batch and len(expected[at]) > 1 for at in columns):
            return
        if rows := row_count([expected[position] for position in columns]):
            counts = [int(expected[at].max(initial=0)) for at in positions if self.roles[at].is_count]
            wanted, found = ([run[at].reshape(rows, -1) for at in columns] for run in (expected, actual))
            filled = min([rows, *counts])
            for position, table, matched in zip(
                columns, wanted, match_rows(wanted, found, filled), strict=True
            ):
                table[filled:] = matched[filled:] = 0  # The detector leaves them unwritten.
                actual[position] = matched.reshape(expected[position].shape)
                expected[position] = table.reshape(expected[position].shape)

    def _pair(self, run: int, role: Role, expected: np.ndarray, actual: np.ndarray) -> Pair | None:
        if role.kind is Kind.RANDOM:
            return np.zeros(0), np.zeros(0)
        if expected.shape != actual.shape:
            return None
        if role.scores is not None and role.scores in self.scores:
            expected, actual = (self.scores[role.scores].at(run, role, side) for side in (expected, actual))
        elif role.kind is not Kind.VALUES or expected.dtype == object:
            is_set = (expected != (b"" if expected.dtype == object else 0)).astype(np.float64)
            return np.asarray(is_set), np.asarray(is_set + (expected != actual))
        if not _is_usual(expected):
            is_usual = np.abs(expected) < _MASK_VALUE
            is_kept = np.isnan(expected) | (actual * np.sign(expected) >= _HALF_MASK_VALUE)
            actual = np.where(is_usual, actual, np.where(is_kept, 0, np.inf))
            expected = np.where(is_usual, expected, 0)
        return expected, actual

    def _lengths(self, arrays: Sequence[np.ndarray | None]) -> np.ndarray:
        """By part: the L2 norm or, for ids, the count."""
        lengths = np.full(len(self.parts), np.inf)
        sums: dict[tuple[int, int | None], np.ndarray] = {}
        for number, part in enumerate(self.parts):
            if (array := arrays[part.output]) is None:
                continue
            if (part.output, part.axis) not in sums:
                sums[part.output, part.axis] = _sum_of_squares(array, part.axis)
            total = sums[part.output, part.axis]
            total = total if part.slices is None else total[part.slices].sum()
            is_count = self.roles[part.output].kind in (Kind.IDS, Kind.EXACT)
            lengths[number] = total if is_count else np.sqrt(total)
        return np.where(np.isnan(lengths), np.inf, lengths)

    def _bands(self, position: int) -> list[Part]:
        role, arrays = self.roles[position], [run[position] for run in self.expected]
        if role.kind is not Kind.VALUES or not role.has_bands or arrays[0].dtype == object:
            return []
        shapes = [array.shape for array in arrays]
        if any(len(shape) != len(shapes[0]) for shape in shapes):
            return []
        axes = [axis for axis, sizes in enumerate(zip(*shapes, strict=True)) if 1 < min(sizes) == max(sizes)]
        powers = {axis: np.zeros(shapes[0][axis]) for axis in axes}
        for array in arrays:
            real = real_values(array, role.quantization)
            if not _is_usual(real):
                real = np.where(np.abs(real) < _MASK_VALUE, real, 0)
            for axis in axes:
                powers[axis] += _sum_of_squares(real, axis)
        bands = []
        for axis, power in powers.items():
            if power.any():
                shares = np.maximum(np.sqrt(power / power.max()), BAND_RATIO**-_MAX_BANDS)
                levels = (-np.log(shares) / np.log(BAND_RATIO)).astype(int)
                lower = np.unique(levels)[1:]  # The whole output stands for the top band.
                bands += [Part(position, axis, np.flatnonzero(levels == level)) for level in lower]
        return bands


def _sum_of_squares(array: np.ndarray, kept_axis: int | None) -> np.ndarray:
    axes = list(range(array.ndim))
    return np.einsum(array, axes, array, axes, [] if kept_axis is None else [kept_axis])


def _gaps(expected: np.ndarray, actual: np.ndarray, ignored: float) -> np.ndarray:
    gaps = np.asarray(actual - expected)
    np.abs(gaps, out=gaps)
    gaps -= ignored
    return np.maximum(gaps, 0, out=gaps)


def _is_usual(array: np.ndarray) -> bool:
    """Whether it is free of NaN and of what stands for infinity."""
    return bool(array.min(initial=0) > -_MASK_VALUE and array.max(initial=0) < _MASK_VALUE)


def _zeros_like(array: np.ndarray, role: Role) -> np.ndarray:
    if array.dtype.kind in "iu" and role.quantization and role.quantization.zero_points:
        return np.full_like(array, role.quantization.zero_points[0])
    return np.full_like(array, b"" if array.dtype == object else 0)
