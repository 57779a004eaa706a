"""Ways to keep an accelerator that failed."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part, Plan
from edgehost.device import Device
from edgehost.results import Result
from edgehost.verify import Checker


@dataclass(frozen=True)
class Repair:
    model: ModelFile
    plan: Plan
    sentence: str


def repairs(checker: Checker, device: Device, failed: Plan, result: Result) -> Iterator[Repair]:
    """Candidates, the best first. Each has yet to be checked."""
    if nodes := tuple(culprit["node"] for culprit in result.culprits or ()):
        plan = Plan(failed.model, (*failed.parts, Part(Config("cpu"), nodes)), failed.signature)
        yield Repair(checker.job.model, plan, "The faulty nodes run on the CPU.")
