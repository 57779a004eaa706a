"""Running a piece of a model on a backend, fed the reference's own tensors. Only node numbers are sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from edgeagent.arrays import to_value
from edgeagent.errors import Unsupported, WorkerError, WorkerTimeout
from edgeagent.model.cut import Piece
from edgeagent.model.effects import called_subgraphs
from edgeagent.plan import Config, Cut, Part, Plan
from edgehost.options import Options
from edgehost.results import Verdict
from edgehost.verify.judge import judge_runs
from edgehost.verify.limits import MAX_BIAS_STEPS, default_limits, may_use_half, piece_limits
from edgehost.verify.reference import Reference
from edgehost.verify.roles import is_quantized
from edgehost.verify.runs import Feed, Run, Trace, by_run, by_tensor
from edgehost.verify.yardstick import Yardstick

if TYPE_CHECKING:
    from edgehost.device.connected import Device

PIECE_TIMEOUT_S = 60.0
_MIN_BIAS_VALUES = 32
FAILURES = (Verdict.WRONG, Verdict.IMPRECISE, Verdict.CRASH, Verdict.TIMEOUT)


@dataclass(frozen=True)
class Trial:
    """How some nodes did, on their own."""

    nodes: tuple[int, ...]
    verdict: Verdict
    symptom: str = ""  # Follows the node's name: "is 135 steps off".
    excess: float = 0.0  # The error, as a multiple of what rounding explains.
    relative_l2: float = 0.0
    fits_half: bool = False  # Every value that it gave is a float16 one.

    @property
    def failed(self) -> bool:
        return self.verdict in FAILURES


class Prober:
    """Counts its runs on the backend, and repeats none."""

    def __init__(self, device: Device, reference: Reference, feed: Feed, options: Options) -> None:
        self.reference = reference
        self.trials = 0
        self.feed, self._options = feed, options
        self.timeout_s = options.timeout or PIECE_TIMEOUT_S
        self._worker = device.worker(self.timeout_s)
        self._known: dict[tuple[Config, tuple[int, ...]], Trial] = {}

    @cached_property
    def trace(self) -> Trace:
        return self.reference.whole_trace(self.feed)

    def trial(self, nodes: Sequence[int], config: Config) -> Trial:
        key = config, tuple(nodes)
        if key not in self._known:
            self._known[key] = self.trial_on(self.trace, nodes, (Part(config),))
        return self._known[key]

    def trial_on(self, tensors: Trace, nodes: Sequence[int], parts: tuple[Part, ...]) -> Trial:
        """`tensors` has the piece's inputs, and the outputs that they should lead to."""
        piece = self.reference.cutter.piece(nodes)
        try:
            actual = self.run(tensors, piece, parts)[0]
        except WorkerError as error:
            if isinstance(error, WorkerTimeout):
                return Trial(tuple(nodes), Verdict.TIMEOUT, "hangs the driver", np.inf)
            cause = error.details.get("signal") or f"exit code {error.details.get('exit_code')}"
            return Trial(tuple(nodes), Verdict.CRASH, f"crashes the driver ({cause})", np.inf)
        except Unsupported as error:
            return Trial(tuple(nodes), Verdict.UNSUPPORTED, str(error))
        is_half = any(may_use_half(part.config) for part in parts)
        return self.judge(tensors, actual, nodes, is_half)

    def run(self, tensors: Trace, piece: Piece, parts: tuple[Part, ...]) -> tuple[Trace, list[int] | None]:
        """The piece's outputs, and the nodes that the backend took."""
        reference = self.reference
        plan = Plan(reference.model.sha256, parts, reference.key, self.cut(piece))
        self.trials += 1
        kernel = self._worker.prepare(reference.model, plan)
        return by_tensor(piece.outputs, self.feed_for(piece, tensors).run(kernel)), kernel.evidence.nodes

    def exposed(self, tensors: Sequence[int], parts: tuple[Part, ...]) -> tuple[Trace, list[int] | None]:
        """Run the whole model with these tensors as further outputs."""
        cutter = self.reference.cutter
        outputs = [
            index for index in dict.fromkeys([*cutter.graph.outputs, *tensors]) if index in cutter.producers
        ]
        found, taken = self.run(self.trace, cutter.piece(range(len(cutter.graph.nodes)), outputs), parts)
        return {index: self.trace[index] for index in cutter.graph.inputs} | dict(found), taken

    def recomputed(self, tensors: Trace, nodes: Sequence[int]) -> Trace:
        """These tensors, with the outputs that stock LiteRT makes of them in these nodes."""
        piece = self.reference.cutter.piece(nodes)
        runs = self.reference.of_cut(self.cut(piece)).run(self.feed_for(piece, tensors))
        return {**tensors, **by_tensor(piece.outputs, runs)}

    def judge(self, tensors: Trace, actual: Trace, nodes: Sequence[int], is_half: bool) -> Trial:
        reference, graph = self.reference, self.reference.cutter.graph
        piece = reference.cutter.piece(nodes)
        is_single = len(nodes) == 1 and not called_subgraphs(graph.nodes[nodes[0]])
        in_steps = all(is_quantized(graph.tensors[index]) for index in piece.outputs)
        if reference.is_quantized and not is_single:
            limits = default_limits(True, is_half)
        else:
            limits = piece_limits(reference.is_quantized, is_half, in_steps, self._options.max_steps)
        expected, runs = (by_run(piece.outputs, found) for found in (tensors, actual))
        steps = None
        if in_steps and is_single and (gaps := _step_gaps(expected, runs)):
            steps, bias = gaps
            if bias > MAX_BIAS_STEPS and self._options.max_steps is None:
                limits = replace(limits, steps=1)
            if steps <= limits.steps:
                return Trial(tuple(nodes), Verdict.PASS)

        roles = [
            replace(
                role,
                has_bands=index in graph.outputs,
                ranking=role.ranking
                if role.ranking in piece.nodes
                else None,  # Else the order was fed to it.
            )
            for index, role in zip(piece.outputs, reference.roles.of(piece.outputs), strict=True)
        ]
        peers = _Peers(reference, self.cut(piece), self.feed_for(piece, tensors))
        found = judge_runs(
            Yardstick(roles, expected, reference.scores(roles, tensors)),
            runs,
            limits,
            partial(peers.sound, nudge=not is_single),
            peers.half if is_half else None,
        )
        symptom = found.symptom if steps is None or found.is_blank else f"is {steps:,} steps off"
        fits_half = is_half and found.verdict in FAILURES and all(map(_fits_half, runs[found.run]))
        relative_l2 = found.error["relative_l2"] or 0.0
        return Trial(tuple(nodes), found.verdict, symptom, found.excess, relative_l2, fits_half)

    def cut(self, piece: Piece) -> Cut:
        """Resizable tensors get their real shapes, without which a GPU refuses them."""
        graph = self.reference.cutter.graph
        shapes = []
        for index in (
            *piece.inputs,
            *(index for number in piece.nodes for index in graph.nodes[number].outputs),
        ):
            seen, tensor = {array.shape for array in self.trace.get(index, ())}, graph.tensors[index]
            if len(seen) == 1 and seen != {tensor.shape}:
                shapes.append((index, seen.pop()))
        return Cut(piece.nodes, piece.outputs, tuple(shapes))

    def feed_for(self, piece: Piece, tensors: Trace) -> Feed:
        samples = [
            replace(sample, values=[to_value(tensors[index][run]) for index in piece.inputs])
            for run, sample in enumerate(self.feed.samples)
        ]
        return Feed(samples, self.feed.has_state)

    def rest(self) -> None:
        """End the worker. Another trial starts one again."""
        self._worker.close()


class _Peers:
    """Other opinions on a piece, which is cut out on the host only if they are asked for."""

    def __init__(self, whole: Reference, cut: Cut, feed: Feed) -> None:
        self._whole, self._cut, self._feed = whole, cut, feed

    @cached_property
    def _reference(self) -> Reference:
        return self._whole.of_cut(self._cut)

    def sound(self, wanted: list[int], nudge: bool) -> Iterator[tuple[int, Run]]:
        return self._reference.sound_peers(self._feed, wanted, nudge=nudge)

    def half(self, wanted: list[int]) -> Iterator[tuple[int, Run]]:
        return self._reference.half_peers(self._feed, wanted)


def _fits_half(array: np.ndarray) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return array.dtype.kind == "f" and np.array_equal(array, array.astype(np.float16))


def _step_gaps(expected: Sequence[Run], actual: Sequence[Run]) -> tuple[int, float] | None:
    """The largest difference and, where there are values enough to tell, the size of their mean."""
    pairs = [pair for runs in zip(expected, actual, strict=True) for pair in zip(*runs, strict=True)]
    if any(wanted.shape != found.shape for wanted, found in pairs):
        return None
    gaps = np.concatenate([np.subtract(*pair, dtype=np.int32).ravel() for pair in pairs])
    return int(np.abs(gaps).max(initial=0)), abs(float(gaps.mean())) if gaps.size >= _MIN_BIAS_VALUES else 0.0
