"""Plans that run a piece of a model, or give its nodes to several backends."""

from edgeagent.delegates import Environment, Kernel, create_delegate
from edgeagent.errors import Unsupported
from edgeagent.model.cut import cut_model, cut_piece
from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgeagent.plan import Plan


def prepare_mixed(plan: Plan, model: ModelFile, environment: Environment) -> Kernel:
    if plan.cut is None or len(plan.parts) != 1:
        raise Unsupported("A plan of several parts cannot run yet.")
    delegate = create_delegate(plan.parts[0].config, environment)
    kernel = delegate.prepare(write_model(cut_model(model, plan.cut, plan.signature)))
    if kernel.evidence.nodes is not None:
        nodes = cut_piece(model, plan.cut, plan.signature).nodes
        kernel.evidence.nodes = [nodes[number] for number in kernel.evidence.nodes]
    return kernel
