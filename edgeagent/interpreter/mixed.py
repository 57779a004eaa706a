"""Plans that run a piece of a model, or give its nodes to several backends."""

from collections.abc import Sequence
from dataclasses import replace

from edgeagent.delegates import Environment, Kernel, create_delegate, needs_flex_delegate
from edgeagent.model.cut import cut_model, cut_piece
from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgeagent.plan import Part, Plan


def prepare_mixed(plan: Plan, model: ModelFile, environment: Environment) -> Kernel:
    if plan.cut is None:
        return _prepare_parts(model, plan.signature, plan.parts, environment, None)
    numbers = cut_piece(model, plan.cut, plan.signature).nodes
    piece = write_model(cut_model(model, plan.cut, plan.signature))
    if len(plan.parts) > 1 or needs_flex_delegate(plan.parts[0].config, environment, piece):
        return _prepare_parts(piece, None, _within(plan.parts, numbers), environment, numbers)
    kernel = create_delegate(plan.parts[0].config, environment).prepare(piece)
    kernel.evidence = kernel.evidence.renumbered(numbers)
    return kernel


def _within(parts: Sequence[Part], numbers: Sequence[int]) -> list[Part]:
    """The parts, with their nodes numbered as in the cut-out model."""
    place = {number: position for position, number in enumerate(numbers)}
    return [
        part if part.nodes is None else replace(part, nodes=tuple(place[n] for n in part.nodes if n in place))
        for part in parts
    ]


def _prepare_parts(
    model: ModelFile,
    signature: str | None,
    parts: Sequence[Part],
    environment: Environment,
    numbers: Sequence[int] | None,
) -> Kernel:
    # These load numpy, which a cut on one native backend does without.
    from edgeagent.interpreter.backends import executor_for_parts
    from edgeagent.interpreter.kernel import GraphKernel

    return GraphKernel(executor_for_parts(model, signature, parts, environment), signature, numbers)
