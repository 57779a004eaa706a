"""One plan's verdict: first from its outputs, then, where they cannot settle it, from its nodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from edgeagent.errors import Unsupported
from edgeagent.plan import Plan
from edgehost.options import Options
from edgehost.results import Result, Verdict
from edgehost.verify.backstage import try_in_two
from edgehost.verify.inquiry import Fault, Inquiry
from edgehost.verify.judge import DRIFT, Judgement, judge_runs
from edgehost.verify.limits import CPU_DRIFT_FACTOR, DRIFT_FACTOR, SUSPECT_ERROR, default_limits, may_use_half
from edgehost.verify.paper import Paper
from edgehost.verify.reference import Reference
from edgehost.verify.runs import Run
from edgehost.verify.yardstick import Yardstick

_FAILED = (Verdict.WRONG, Verdict.IMPRECISE)
_NAMED_FAULTS = 3
_TOO_SLOW = "too slow to be chosen, so"


class Sitting:
    def __init__(
        self, reference: Reference, paper: Paper, options: Options, plan: Plan, runs: Sequence[Run]
    ) -> None:
        self._reference, self._paper, self._options, self._runs = reference, paper, options, runs
        self._is_accelerated = any(part.config.is_accelerator for part in plan.parts)
        self._is_half = reference.allows_half or any(may_use_half(part.config) for part in plan.parts)
        self._limits = default_limits(reference.is_quantized, self._is_half).with_options(options)
        self.is_cut_short = len(runs) < len(paper.asked.samples)
        self.outputs = self._glance() if self.is_cut_short else self._judge_outputs()

    @property
    def needs_nodes(self) -> bool:
        """Whether the outputs leave the verdict open."""
        found = self.outputs
        if self._paper.yardstick is None or self.is_cut_short:
            return False
        if self._reference.is_quantized and (self._is_accelerated or found.verdict in _FAILED):
            return True
        if found.verdict == Verdict.INCONCLUSIVE:
            return self._paper.is_synthetic
        if found.verdict == Verdict.PASS and self._is_accelerated and self._paper.blunt:
            return self._options.max_error is None
        if not self._is_half:  # One close call, say between two maxima, can move float32 this far.
            return found.verdict == Verdict.WRONG and found.excess <= DRIFT_FACTOR
        is_suspect = (found.error["relative_l2"] or 0) > SUSPECT_ERROR and self._options.max_error is None
        return found.verdict in _FAILED or is_suspect

    def conclude(self, result: Result, inquiry: Inquiry | None = None) -> None:
        """Without an inquiry, by the outputs alone."""
        found, faults = self.outputs, []
        if inquiry:
            faults = self._faults(inquiry)
            found = self._with_nodes(faults, inquiry)
        if self._paper.target and not self.is_cut_short:
            found = self._paper.target.judge(self._runs, found, self._limits)
        result.verdict, result.reason, result.error = found.verdict, found.reason, found.error or None
        if self._paper.truth and result.error and not self.is_cut_short:
            result.error = result.error | self._paper.truth.accuracies(self._runs, self._paper.yardstick)
        if faults and found.verdict != Verdict.PASS:
            result.culprits = [fault.to_json() for fault in faults]

    def settle(self, result: Result, inquiry: Inquiry, *, is_wanted: bool) -> None:
        """Try the nodes. If that is not wanted or not possible, claim no more than the outputs show."""
        why_not = f"{_TOO_SLOW} its nodes were not checked"
        if is_wanted:
            try:
                with inquiry:
                    return self.conclude(result, inquiry)
            except Unsupported as error:
                why_not = f"its nodes could not be checked, as {error}"
        if self.outputs.excess <= DRIFT_FACTOR:
            result.verdict = Verdict.INCONCLUSIVE
        so_far = "its outputs agree" if self.outputs.verdict == Verdict.PASS else self.outputs.reason
        result.reason = f"{why_not}; {so_far}"

    def _glance(self) -> Judgement:
        """Too few runs for a pass, and no second opinions, without which only float32 can be called wrong."""
        unfinished = Judgement(Verdict.INCONCLUSIVE, f"{_TOO_SLOW} its check was cut short")
        if (whole := self._paper.yardstick) is None:
            return unfinished
        yardstick = Yardstick(whole.roles, whole.expected[: len(self._runs)], whole.scores)
        found = judge_runs(yardstick, self._runs, self._limits)
        is_float32 = not (self._is_half or self._reference.is_quantized)
        return found if is_float32 and not found.is_accepted else replace(unfinished, error=found.error)

    def _judge_outputs(self) -> Judgement:
        paper, reference = self._paper, self._reference
        if paper.yardstick is None:
            return Judgement(Verdict.INCONCLUSIVE, f"there is no reference: {paper.cause}")
        found = judge_runs(
            paper.yardstick,
            self._runs,
            replace(self._limits, max_error=None) if paper.target else self._limits,
            partial(reference.sound_peers, paper.feed),
            partial(reference.half_peers, paper.feed) if self._is_half else None,
        )
        if found.verdict in _FAILED:
            return replace(found, reason=f"{found.reason} (input {paper.asked.samples[found.run].name!r})")
        if found.verdict == Verdict.INCONCLUSIVE and paper.is_synthetic:
            return replace(found, reason=f"{found.reason}. Real --inputs may help")
        return found

    def _faults(self, inquiry: Inquiry) -> list[Fault]:
        if self._reference.is_quantized and (self._is_accelerated or self.outputs.verdict in _FAILED):
            return inquiry.each_node()
        if self.outputs.verdict == Verdict.INCONCLUSIVE:
            return []
        if not self.outputs.is_accepted and (overflow := next(inquiry.overflows(), None)):
            return [overflow]
        faults = []
        for fault in inquiry.bisect(is_known_bad=False):
            # Rounding can add up over several nodes, so only a single one is proof.
            if fault.verdict == Verdict.IMPRECISE or (
                fault.verdict == Verdict.WRONG and len(fault.nodes) == 1
            ):
                faults += inquiry.confirmed([fault])
            if faults and faults[-1].verdict == Verdict.WRONG:
                break
        return faults

    def _with_nodes(self, faults: Sequence[Fault], inquiry: Inquiry) -> Judgement:
        found = self.outputs
        if wrong := [fault for fault in faults if fault.verdict == Verdict.WRONG]:
            hidden = ", although the outputs agree on these inputs" if found.verdict == Verdict.PASS else ""
            return replace(found, verdict=Verdict.WRONG, reason=summary(wrong) + hidden)
        if found.verdict == Verdict.INCONCLUSIVE:
            return self._backstage(inquiry) if self._paper.is_synthetic else found
        if found.verdict == Verdict.PASS:
            untried = f"{inquiry.untried} nodes could not be tried alone" if inquiry.untried else None
            return replace(found, reason="; ".join(filter(None, [found.reason, untried])) or None)
        return self._without_wrong_node(faults)

    def _without_wrong_node(self, imprecise: Sequence[Fault]) -> Judgement:
        found = self.outputs
        is_close = found.is_accepted and found.excess < float("inf")
        is_cpu_drift = not (self._is_accelerated or self._is_half) and self._options.max_error is None
        if is_close or (is_cpu_drift and found.excess <= CPU_DRIFT_FACTOR):
            return replace(found, verdict=Verdict.PASS, reason=None if found.is_accepted else DRIFT)
        if imprecise:
            return replace(found, verdict=Verdict.IMPRECISE, reason=summary(imprecise))
        if found.excess <= DRIFT_FACTOR or (found.is_discrete and not found.is_blank):
            reason = f"{found.reason}. Each node is right alone, but their rounding adds up"
            return replace(found, verdict=Verdict.IMPRECISE, reason=reason)
        return found

    def _backstage(self, inquiry: Inquiry) -> Judgement:
        trials = try_in_two(inquiry)
        if failed := [trial for trial in trials if trial.failed]:
            reason = f"the outputs are dead on synthetic inputs, and a tensor before them {failed[0].symptom}"
            return replace(self.outputs, verdict=failed[0].verdict, reason=reason)
        if trials and all(trial.verdict == Verdict.PASS for trial in trials):
            reason = (
                "zeros would pass for the outputs on synthetic inputs, so the scores behind them "
                "and the last nodes were checked apart"
            )
            error = self.outputs.error | {"relative_l2": max(trial.relative_l2 for trial in trials)}
            return replace(self.outputs, verdict=Verdict.PASS, reason=reason, error=error)
        if refused := [trial for trial in trials if trial.verdict == Verdict.UNSUPPORTED]:
            return replace(
                self.outputs,
                reason=f"{self.outputs.reason}. A check of its parts failed: {refused[0].symptom}",
            )
        return self.outputs


def summary(faults: Sequence[Fault]) -> str:
    more = f"; and {len(faults) - _NAMED_FAULTS} more nodes fail" if len(faults) > _NAMED_FAULTS else ""
    return "; ".join(fault.sentence for fault in faults[:_NAMED_FAULTS]) + more
