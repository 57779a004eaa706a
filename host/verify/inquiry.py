"""The search for the nodes that a backend gets wrong in one plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from edgeagent.errors import Unsupported, WorkerError
from edgeagent.model.effects import called_subgraphs
from edgeagent.plan import Config, Plan
from edgehost.results import Verdict
from edgehost.verify.bisection import bisect_faults
from edgehost.verify.limits import MAX_SUM_ERROR, in_float32, may_use_half
from edgehost.verify.overflow import Overflow, find_overflows, find_underflow
from edgehost.verify.pieces import Prober, Trial

if TYPE_CHECKING:
    from edgehost.device.connected import Device

# A float16 driver may also keep these operators' running sums in float16.
_SUMMING = {
    "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONV_2D", "CONV_3D", "CUMSUM", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED",
    "L2_NORMALIZATION", "LOG_SOFTMAX", "MEAN", "REDUCE_PROD", "SOFTMAX", "SUM", "TRANSPOSE_CONV",
}  # fmt: skip


@dataclass(frozen=True)
class Fault:
    node: int  # The one that is named.
    nodes: tuple[int, ...]  # The fewest that show the fault.
    op: str
    verdict: Verdict
    symptom: str

    @property
    def sentence(self) -> str:
        return f"node {self.node} ({self.op}) {self.symptom}"

    def to_json(self) -> dict[str, Any]:
        return {"node": self.node, "op": self.op, "nodes": list(self.nodes), "reason": self.sentence}


class Inquiry:
    """`cleared` is shared between inquiries: nodes that have passed alone, in this model or a rewritten one.

    `tail` is the last nodes, if they would hide a fault before them. A bisection tries them apart.
    """

    def __init__(
        self,
        device: Device,
        plan: Plan,
        prober: Prober,
        taken: list[int] | None,
        cleared: set[object],
        tail: set[int],
    ) -> None:
        self.plan, self.prober = plan, prober
        self.untried = 0  # Nodes that the backend runs in the whole model, but not alone.
        self._device, self._taken, self._cleared = device, taken, cleared
        self._tail = tail
        self._reference = prober.reference
        self._graph = self._reference.cutter.graph
        self._confirmed: dict[tuple[Fault, ...], list[Fault]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.prober.rest()

    def suspects(self) -> dict[Config, list[int]]:
        """The nodes that each accelerator takes in the whole model. Without one, those on the CPU.

        Others must be left out: cut loose, they may be taken, and show faults that the model never meets.
        """
        parts = [part for part in self.plan.parts if part.config.is_accelerator] or self.plan.parts
        listed = {number for part in self.plan.parts for number in part.nodes or ()}
        suspects = {}
        for part in parts:
            nodes = set(self._reference.cuttable_nodes)
            nodes = nodes - listed if part.nodes is None else nodes & set(part.nodes)
            if part.config.is_accelerator:
                callers = {number for number in nodes if called_subgraphs(self._graph.nodes[number])}
                nodes &= callers | set(self._offered(part.config))
            suspects[part.config] = sorted(nodes)
        return suspects

    def passed_over(self) -> list[int]:
        """The nodes that were offered to the plan's accelerator, and that it left to the CPU."""
        listed = {number for part in self.plan.parts for number in part.nodes or ()}
        config = self.plan.parts[0].config
        if not config.is_accelerator:
            return []
        left = set(range(len(self._graph.nodes))) - self._reference.cutter.constant_nodes
        return sorted(left - listed - set(self._offered(config)))

    def each_node(self) -> list[Fault]:
        """Try every suspect alone. In a quantised model, nothing coarser tells a fault from drift."""
        faults, self.untried = [], 0
        for config, nodes in self.suspects().items():
            with self._device.progress.task(f"Trying each node on {config.backend}", len(nodes)) as advance:
                for number in nodes:
                    key = self._device.name, config, self._reference.node_identity(number)
                    trial = None if key in self._cleared else self.prober.trial([number], config)
                    if trial is None or trial.verdict in (Verdict.PASS, Verdict.INCONCLUSIVE):
                        self._cleared.add(key)
                    elif trial.verdict in (Verdict.WRONG, Verdict.IMPRECISE):
                        faults.append(self._fault(trial, config))
                    elif not called_subgraphs(self._graph.nodes[number]):
                        self.untried += 1
                    advance(1)
        return self.confirmed(faults)

    def overflows(self) -> Iterator[Fault]:
        """Values past float16's range, where the nodes that handle them really fail. Masks often do no harm."""
        for config, nodes in self.suspects().items():
            for overflow in find_overflows(self._reference, self.prober.trace, nodes * may_use_half(config)):
                if self.prober.trial(overflow.nodes, config).verdict in (Verdict.WRONG, Verdict.IMPRECISE):
                    yield self._overflow_fault(overflow)

    def bisect(self, *, is_known_bad: bool) -> Iterator[Fault]:
        for config, nodes in self.suspects().items():
            attempt = partial(self.prober.trial, config=config)
            body = [number for number in nodes if number not in self._tail]
            trials = chain(
                bisect_faults(sorted(self._tail.intersection(nodes)), attempt, is_known_bad=False),
                bisect_faults(body, attempt, is_known_bad=is_known_bad),
            )
            is_found = False
            for trial in trials:
                is_found = True
                yield self._fault(trial, config)
            if is_known_bad and not is_found and body != nodes:  # The fault may need nodes from both.
                for trial in bisect_faults(nodes, attempt, is_known_bad=True):
                    yield self._fault(trial, config)

    def confirmed(self, faults: Sequence[Fault]) -> list[Fault]:
        """The faults, less those that the whole model shows to be made by cutting."""
        key = tuple(faults)
        if key not in self._confirmed:
            # Exposing a tensor undoes a fusion around it, so only single nodes can be cleared this way.
            doubted = [fault for fault in faults if fault.verdict == Verdict.WRONG and len(fault.nodes) == 1]
            cleared = self._right_in_place(doubted) if doubted else []
            self._confirmed[key] = [fault for fault in faults if fault not in cleared]
        return self._confirmed[key]

    def _right_in_place(self, faults: Sequence[Fault]) -> list[Fault]:
        """Those whose outputs, inside the whole model, follow rightly from the inputs that they get there."""
        pieces = [self._reference.cutter.piece(fault.nodes) for fault in faults]
        is_half = any(may_use_half(part.config) for part in self.plan.parts)
        try:
            tensors = [index for piece in pieces for index in (*piece.inputs, *piece.outputs)]
            actual, taken = self.prober.exposed(tensors, self.plan.parts)
            cleared = []
            for fault in faults:
                if taken is None or fault.node in taken:
                    expected = self.prober.recomputed(actual, fault.nodes)
                    if self.prober.judge(expected, actual, fault.nodes, is_half).verdict == Verdict.PASS:
                        cleared.append(fault)
            return cleared
        except Unsupported, WorkerError:
            return []

    def _offered(self, config: Config) -> Sequence[int]:
        """Where the whole model left no evidence, the backend is asked. If it cannot say, all are suspect."""
        if self._taken is None:
            try:
                with self._device.worker(self.prober.timeout_s) as worker:
                    subgraph = self._reference.signature.subgraph
                    self._taken = worker.supported_nodes(self._reference.model, config, subgraph)
            except Unsupported, WorkerError:
                self._taken = list(range(len(self._graph.nodes)))
        return self._taken

    def _fault(self, trial: Trial, config: Config) -> Fault:
        node = trial.nodes[-1]
        company = f", when it follows node {trial.nodes[0]}" if len(trial.nodes) > 1 else ""
        fault = Fault(node, trial.nodes, self._graph.nodes[node].op, trial.verdict, trial.symptom + company)
        if not may_use_half(config) or trial.verdict not in (Verdict.WRONG, Verdict.IMPRECISE):
            return fault
        if overflows := find_overflows(self._reference, self.prober.trace, trial.nodes):
            return self._overflow_fault(overflows[0])
        tiny = find_underflow(self._reference, self.prober.trace, node)
        if tiny and self._is_right_in_float32(trial, config):
            return replace(fault, verdict=Verdict.IMPRECISE, symptom=f"underflows float16 with {tiny:.3g}")
        if trial.verdict == Verdict.IMPRECISE or (fault.op in _SUMMING and self._is_sum_error(trial, config)):
            return replace(fault, verdict=Verdict.IMPRECISE, symptom=f"{trial.symptom} in float16")
        return fault

    def _is_sum_error(self, trial: Trial, config: Config) -> bool:
        if in_float32(config):
            return self._is_right_in_float32(trial, config)
        return trial.fits_half and trial.relative_l2 < MAX_SUM_ERROR

    def _is_right_in_float32(self, trial: Trial, config: Config) -> bool:
        twin = in_float32(config)
        return twin is not None and self.prober.trial(trial.nodes, twin).verdict == Verdict.PASS

    def _overflow_fault(self, overflow: Overflow) -> Fault:
        op, symptom = self._graph.nodes[overflow.origin].op, f"overflows float16 with {overflow.value:.3g}"
        return Fault(overflow.origin, tuple(overflow.nodes), op, Verdict.IMPRECISE, symptom)
