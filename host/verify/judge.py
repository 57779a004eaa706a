"""The one judge: from a backend's outputs and the reference's to a verdict."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.errors import InputError
from edgehost.results import Verdict
from edgehost.verify.limits import BAND_SLACK, FLOAT32, HALF_FACTOR, MAX_ERROR, Limits
from edgehost.verify.measures import measure
from edgehost.verify.roles import Kind, Role
from edgehost.verify.runs import Run
from edgehost.verify.yardstick import Part, Yardstick

# Given the numbers of the runs that matter most, what other correct implementations gave on some runs.
Peers = Callable[[list[int]], Iterable[tuple[int, Run]]]

DRIFT = "rounding alone moves this model's outputs that far"
_PEER_RUNS = 4
_BLANK = "is all zeros"


@dataclass
class Judgement:
    verdict: Verdict
    reason: str | None = None
    error: dict[str, Any] = field(default_factory=dict)
    excess: float = 0.0  # The worst error, as a multiple of what rounding explains.
    run: int = 0  # Where that error is.
    fails_at_once: bool = False  # The very first run is off, so no repetition is needed to see it.
    symptom: str = ""  # The reason, without the output's name.
    is_accepted: bool = True  # Within the accepted error, whether explained or not.
    is_discrete: bool = False  # Only ids differ, which one close call upstream can bring about.

    @property
    def is_blank(self) -> bool:
        return self.symptom == _BLANK


def judge(
    expected: Mapping[str, ArrayLike] | ArrayLike,
    actual: Mapping[str, ArrayLike] | ArrayLike,
    max_error: float | None = None,
) -> Judgement:
    """Judge an array, or arrays by name, with no model at hand. Floats are held to float32's rounding."""
    wanted, found = (
        given if isinstance(given, Mapping) else {"output": given} for given in (expected, actual)
    )
    for name in wanted.keys() - found.keys():
        raise InputError(f"There is no output {name!r} to judge. Give one of: {', '.join(found)}.")
    expected_run, actual_run = ([as_array(given[name]) for name in wanted] for given in (wanted, found))
    roles = [
        Role(name, Kind.VALUES if max_error or array.dtype.kind in "fc" else Kind.EXACT)
        for name, array in zip(wanted, expected_run, strict=True)
    ]
    return judge_runs(Yardstick(roles, [expected_run]), [actual_run], replace(FLOAT32, max_error=max_error))


def judge_runs(
    yardstick: Yardstick,
    runs: Sequence[Run],
    limits: Limits,
    sound: Peers | None = None,
    half: Peers | None = None,
) -> Judgement:
    """Peers are asked only if an error needs explaining.

    An error like that of the `sound` ones is accepted. One like that of the `half` ones, which compute in
    float16, is explained but may be too large to accept.
    """
    scales = _Scales(yardstick, runs, limits)
    if sound and scales.needs_explaining():
        scales.widen(sound, limits.factor, accept=True)
    if half and scales.needs_explaining():
        scales.widen(half, HALF_FACTOR, accept=False)
    return scales.judgement()


def dead_outputs(yardstick: Yardstick, limits: Limits) -> np.ndarray:
    """By run and output: whether zeros would pass."""
    scales = _Scales(yardstick, yardstick.expected, limits)
    return ~scales.is_live[:, : len(yardstick.roles)]


class _Scales:
    """Distances and their limits, each as a table by run and part."""

    def __init__(self, yardstick: Yardstick, runs: Sequence[Run], limits: Limits) -> None:
        self._yardstick, self._runs, self._limits = yardstick, runs, limits
        self._is_own = limits.max_error is not None
        self._ignored = [max(limits.floor, role.step * limits.steps * 1.001) for role in yardstick.roles]
        self._slack = np.array([1 if part.axis is None else BAND_SLACK for part in yardstick.parts])
        by_kind = {Kind.EXACT: 0.0, Kind.CHOICE: limits.tie or limits.rounding}
        rounding = [
            by_kind.get(yardstick.roles[part.output].kind, limits.rounding) for part in yardstick.parts
        ]
        sizes = yardstick.sizes * self._slack
        self.errors = self._distances(enumerate(runs))
        self.blanks = yardstick.blanks(self._ignored)
        self.explained = sizes * rounding
        self.accepted = sizes * (MAX_ERROR if limits.max_error is None else limits.max_error)
        self.spread = np.zeros(len(yardstick.parts))

    @property
    def allowed(self) -> np.ndarray:
        return self.accepted if self._is_own else np.minimum(self.accepted, self.explained)

    @property
    def is_live(self) -> np.ndarray:
        return self.blanks > self.allowed

    def needs_explaining(self) -> bool:
        settled = np.maximum(self.explained, self.accepted) if self._is_own else self.explained
        excess = _ratios(self.errors, settled).max(initial=0)
        return bool(1 < excess <= self._limits.max_excess)

    def widen(self, peers: Peers, factor: float, *, accept: bool) -> None:
        worst_first = np.argsort(-_ratios(self.errors, self.explained).max(axis=1), kind="stable")
        opinions = list(peers(worst_first[:_PEER_RUNS].tolist()))
        distances = self._distances(opinions)
        spread = np.where(np.isfinite(distances), distances, 0).max(axis=0, initial=0)
        if accept:
            # One close call can change an output's shape, so peers that do it leave the output without a limit.
            spread[self._reshaped(opinions)] = np.inf
        self.spread = np.maximum(self.spread, spread)
        limit = spread * factor * np.sqrt(self._slack)
        self.explained = np.maximum(self.explained, limit)
        if not accept:  # Where float16 itself ends in NaN or infinity, that explains the backend's.
            self.explained[np.isinf(self.errors) & np.isinf(distances).any(axis=0)] = np.inf
        elif not self._is_own:
            self.accepted = np.maximum(self.accepted, limit)

    def judgement(self) -> Judgement:
        roles, parts = self._yardstick.roles, self._yardstick.parts
        is_live = self.is_live
        error = measure(
            self._yardstick, self._runs, is_live | (self.errors > self.allowed) & (self.blanks > 0)
        )
        checked = {parts[at].output for at in np.flatnonzero(is_live.any(axis=0))}
        unchecked = [role.name for position, role in enumerate(roles) if position not in checked]
        error["unchecked"] = unchecked
        failing = self.errors > self.allowed
        excess = _ratios(self.errors, self.explained)
        if (blank := self._blank()) is not None:
            (run, at), symptom = blank, _BLANK
            failing[run, at], excess[run, at] = True, math.inf
        elif failing.any():
            run, at = map(int, np.unravel_index(np.argmax(np.where(failing, excess, -1)), excess.shape))
            symptom = self._symptom(run, at)
        else:
            run = int(excess.max(axis=1, initial=0).argmax())
            found = self._without_fault(unchecked, error["relative_l2"] or 0)
            return replace(found, error=error, excess=float(excess.max(initial=0)), run=run)
        return Judgement(
            Verdict.WRONG if excess[run, at] > 1 else Verdict.IMPRECISE,
            f"{_describe(roles, parts[at])} {symptom}",
            error,
            float(excess[run, at]),
            run,
            fails_at_once=bool(failing[0].any()),
            symptom=symptom,
            is_accepted=bool((self.errors <= self.accepted).all()),
            is_discrete=all(roles[parts[at].output].kind is Kind.IDS for at in np.nonzero(failing)[1]),
        )

    def _distances(self, runs: Iterable[tuple[int, Run]]) -> np.ndarray:
        rows = [self._yardstick.distances(run, arrays, self._ignored) for run, arrays in runs]
        return np.array(rows).reshape(len(rows), len(self._yardstick.parts))

    def _reshaped(self, runs: Sequence[tuple[int, Run]]) -> np.ndarray:
        """By part: whether its output has another shape in any of these runs."""
        expected = self._yardstick.expected
        return np.array(
            [
                any(arrays[part.output].shape != expected[run][part.output].shape for run, arrays in runs)
                for part in self._yardstick.parts
            ],
            bool,
        )

    def _blank(self) -> tuple[int, int] | None:
        """A part that holds only zeros. No limit excuses that, unless a peer strays as far."""
        is_clear = self.blanks > np.maximum(self.spread, self._yardstick.sizes / 2)
        is_blank = is_clear.any(axis=0) & (self.errors == self.blanks).all(axis=0)
        if self._is_own or not is_blank.any():
            return None
        return int(is_clear[:, is_blank.argmax()].argmax()), int(is_blank.argmax())

    def _without_fault(self, unchecked: list[str], relative_l2: float) -> Judgement:
        roles = self._yardstick.roles
        chance = [role.name for role in roles if role.kind is Kind.RANDOM]
        dead = [name for name in unchecked if name not in chance]
        remarks = [DRIFT] if relative_l2 > MAX_ERROR and not self._is_own else []
        if dead:
            remarks.append(f"{_names(dead)} unchecked, as zeros would pass on these inputs")
        if chance:
            remarks.append(f"{_names(chance)} unchecked, as a random operator is behind it")
        verdict = Verdict.PASS if len(unchecked) < len(roles) else Verdict.INCONCLUSIVE
        return Judgement(verdict, "; ".join(remarks) or (None if roles else "the model has no output"))

    def _symptom(self, run: int, at: int) -> str:
        position = self._yardstick.parts[at].output
        role, size = self._yardstick.roles[position], self._yardstick.sizes[run, at]
        expected, actual = self._yardstick.expected[run][position], self._runs[run][position]
        if expected.shape != actual.shape:
            return f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
        if np.isinf(self.errors[run, at]):
            return "has an impossible index" if role.kind is Kind.CHOICE else "has NaN or infinity"
        if role.kind in (Kind.IDS, Kind.EXACT) or expected.dtype == object:
            return f"differs in {np.count_nonzero(expected != actual):,} of {expected.size:,} places"
        if not self.blanks[run, at]:
            return "should be zero, and is not"
        raw = self._yardstick.distances(run, self._runs[run], [0] * len(self._ignored))[at]
        return f"is off by {raw / size:.2g}, where {self.allowed[run, at] / size:.2g} is allowed"


def as_array(given: Any) -> np.ndarray:
    """With text as the outputs have it: objects of bytes."""
    array = np.asarray(given)
    if array.dtype.kind not in "SU":
        return array
    return (np.char.encode(array) if array.dtype.kind == "U" else array).astype(object)


def _ratios(errors: np.ndarray, limits: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num(errors / limits, nan=0, posinf=np.inf)


def _describe(roles: Sequence[Role], part: Part) -> str:
    whole = f"output {roles[part.output].name!r}"
    if part.slices is None:
        return whole
    first = ", ".join(map(str, part.slices[:3])) + (", ..." if len(part.slices) > 3 else "")
    return f"the small part of {whole} ({first} along axis {part.axis})"


def _names(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return f"output {listed} is" if len(names) == 1 else f"outputs {listed} are"
