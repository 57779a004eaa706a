"""The nodes behind a failed check, and the plan that keeps them off the backend."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from edgeagent.errors import Unsupported
from edgeagent.plan import Config, Part, Plan
from edgehost.results import Verdict
from edgehost.verify.inquiry import Fault, Inquiry


def find_faults(inquiry: Inquiry, verdict: Verdict) -> list[Fault]:
    """Empty if no node is to blame, or if there is no reference to feed nodes from."""
    try:
        with inquiry:
            if verdict in (Verdict.CRASH, Verdict.TIMEOUT):
                return list(inquiry.bisect(is_known_bad=True))
            if inquiry.prober.reference.is_quantized and (faults := inquiry.each_node()):
                return faults
            if faults := list(inquiry.overflows()):
                return faults
            return inquiry.confirmed(list(inquiry.bisect(is_known_bad=verdict == Verdict.WRONG)))
    except Unsupported:
        return []


def plan_around(inquiry: Inquiry, faults: Sequence[Fault], refuge: Config | None = None) -> Plan:
    """The plan, with these faults' nodes on the `refuge`. By default that is the CPU."""
    main = inquiry.plan.parts[0].config
    cpu = Config("builtin" if main.kind == "cpu" else "cpu", main.threads, main.runtime)
    # A driver that is offered the nodes that it passed over in the whole model may now take them, untested.
    plan = _moved(inquiry.plan, inquiry.passed_over(), cpu)
    return _moved(plan, {number for fault in faults for number in fault.nodes}, refuge or cpu)


def leave_nothing(inquiry: Inquiry, faults: Sequence[Fault]) -> bool:
    """Whether the plan's accelerator takes no node but these faults'."""
    config = inquiry.plan.parts[0].config
    if (
        not config.is_accelerator
        or len({part.config for part in inquiry.plan.parts if part.config.is_accelerator}) > 1
    ):
        return False
    with inquiry:
        taken = set(inquiry.suspects()[config]) - set(inquiry.passed_over())
    return taken <= {number for fault in faults for number in fault.nodes}


def _moved(plan: Plan, nodes: Collection[int], target: Config) -> Plan:
    listed = {part.config: set(part.nodes) - set(nodes) for part in plan.parts if part.nodes is not None}
    listed.setdefault(target, set()).update(nodes)
    rest = [part for part in plan.parts if part.nodes is None]
    parts = [Part(config, tuple(sorted(numbers))) for config, numbers in listed.items() if numbers]
    return replace(plan, parts=(*rest, *parts))
