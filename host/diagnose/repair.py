"""Ways to keep an accelerator that failed: rewrites first, then plans that mix backends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from edgeagent.errors import Unsupported, WorkerError
from edgeagent.model.cut import shared_cutter
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part, Plan
from edgehost.device.connected import Device
from edgehost.diagnose.culprits import find_faults, leave_nothing, plan_around
from edgehost.diagnose.rewrites import rewrite
from edgehost.results import Result, Verdict
from edgehost.verify import Checker
from edgehost.verify.crashes import REBOOTED
from edgehost.verify.limits import in_float32
from edgehost.verify.pieces import FAILURES

MAX_ROUNDS = 4  # Curing one fault can uncover the next, as when the first was a crash.
_LISTED_NODES = 6


@dataclass(frozen=True)
class Repair:
    model: ModelFile
    plan: Plan
    sentence: str


def repairs(checker: Checker, device: Device, failed: Plan, result: Result) -> Iterator[Repair]:
    """Candidates, the best first. Each builds on what the check of the one before it found."""
    start = Repair(checker.job.model, failed, "")
    if result.verdict == Verdict.UNSUPPORTED:
        yield from _static_parts(checker, device, start)
    elif result.reason != REBOOTED:  # A bisection would reboot it again and again.
        verdict = checked(checker, device, start).verdict
        faults = find_faults(checker.exam.inquiry(device, failed, start.model), verdict)
        result.culprits = [fault.to_json() for fault in faults] or None
        rewritten = start
        for rewritten in rewrites(checker, device, start):
            yield rewritten
        yield from _mixed_plans(checker, device, rewritten)
        if rewritten is not start:
            yield from _mixed_plans(checker, device, start)


def rewrites(checker: Checker, device: Device, last: Repair) -> Iterator[Repair]:
    """Whole models, which any app can run."""
    for _ in range(MAX_ROUNDS):
        if (verdict := checked(checker, device, last).verdict) not in FAILURES:
            return
        inquiry = checker.exam.inquiry(device, last.plan, last.model)
        faulty = [number for fault in find_faults(inquiry, verdict) for number in (fault.node, *fault.nodes)]
        taken = [number for nodes in inquiry.suspects().values() for number in nodes]
        if not (found := rewrite(last.model, checker.job.signature.subgraph, faulty, taken)):
            return
        model, applied = found
        changes = "; ".join(
            f"{_name(checker, last.model, numbers)}, {phrase}" for phrase, numbers in applied.items()
        )
        plan = replace(last.plan, model=model.sha256)
        yield (last := Repair(model, plan, f"{last.sentence} Rewritten at {changes}.".strip()))


def _name(checker: Checker, model: ModelFile, nodes: Sequence[int]) -> str:
    """By their numbers in the user's model. A node that a rewrite added goes by the one that it feeds."""
    original, rewritten = checker.exam.reference.cutter, shared_cutter(model, checker.job.signature.subgraph)

    def number_of(number: int) -> int:
        made = rewritten.graph.nodes[number].outputs[0]
        return (
            original.producers[made]
            if made in original.producers
            else number_of(rewritten.consumers[made][0])
        )

    numbers = sorted(set(map(number_of, nodes)))
    more = f" and {len(numbers) - _LISTED_NODES} more" if len(numbers) > _LISTED_NODES else ""
    return f"node{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_LISTED_NODES]))}{more}"


def checked(checker: Checker, device: Device, repair: Repair) -> Result:
    """Its result, checking it only if that has not been done."""
    return checker.result(device, repair.plan) or checker.check(device, repair.plan, model=repair.model)


def _mixed_plans(checker: Checker, device: Device, start: Repair) -> Iterator[Repair]:
    plan, moved = start.plan, dict[int, str]()
    for _ in range(MAX_ROUNDS):
        if (verdict := checked(checker, device, replace(start, plan=plan)).verdict) not in FAILURES:
            return
        inquiry = checker.exam.inquiry(device, plan, start.model)
        if not (faults := find_faults(inquiry, verdict)):
            return
        is_precision = plan.is_whole and all(fault.verdict == Verdict.IMPRECISE for fault in faults)
        refuge = in_float32(plan.parts[0].config) if is_precision else None
        if not refuge and leave_nothing(inquiry, faults):
            return
        plan = plan_around(inquiry, faults, refuge)
        moved |= {
            number: "in float32" if refuge else "on the CPU" for fault in faults for number in fault.nodes
        }
        places = [
            f"{_name(checker, start.model, [number for number in moved if moved[number] == place])} {place}"
            for place in dict.fromkeys(moved.values())
        ]
        sentence = f"{start.sentence} A mixed plan, which runs only under edge: {' and '.join(places)}."
        yield Repair(start.model, plan, sentence.strip())


def _static_parts(checker: Checker, device: Device, start: Repair) -> Iterator[Repair]:
    """One dynamic tensor makes a GPU refuse the whole model, though it can run the parts around that."""
    config = start.plan.parts[0].config
    try:
        with device.worker(checker.job.options.timeout) as worker:
            offered = worker.supported_nodes(start.model, config, checker.job.signature.subgraph)
    except Unsupported, WorkerError:
        return
    if offered:
        plan = replace(
            start.plan, parts=(Part(config), Part(Config("cpu", config.threads, config.runtime), ()))
        )
        yield Repair(
            start.model, plan, "A mixed plan, which runs only under edge: what it refuses on the CPU."
        )
