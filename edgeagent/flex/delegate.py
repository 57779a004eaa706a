"""The delegate that claims a model's Flex nodes, and chooses whose kernel runs each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from edgeagent.delegates.base import Delegate, Environment
from edgeagent.errors import Unsupported
from edgeagent.flex import BACKEND, PREFIX, is_flex
from edgeagent.flex.borrowed import LibraryNode, TensorFlowNode, has_tensorflow
from edgeagent.flex.kernel import FlexKernel, NodeRunner
from edgeagent.flex.own import OwnNode
from edgeagent.flex.registry import Store
from edgeagent.flex.threads import Threads
from edgeagent.interpreter.operators import OPAQUE_DTYPES
from edgeagent.model.cut import shared_model
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Node, Tensor
from edgeagent.plan import Config

REMEDIES = (
    "On a phone, give Google's select-ops library with --flex-library AAR; on a computer, install TensorFlow; "
    "or convert the model without it."
)
_NAMED_OPERATORS = 8


class FlexDelegate(Delegate):
    """A node runs on the numpy kernels, else on the select-ops library if given, else on TensorFlow.

    With the option `flex=tensorflow`, every node runs on TensorFlow.
    """

    allows_dynamic_tensors = True
    holds_objects = True

    def __init__(self, config: Config, environment: Environment, store: Store | None = None) -> None:
        """`store` holds the variables and tables, which all partitions share. Its owner clears it."""
        super().__init__(Config(BACKEND, config.threads, options=config.options), environment)
        self._store = {} if store is None else store
        self._threads = Threads(config.threads)
        self._lends_objects = False
        self._causes: dict[ModelFile, dict[tuple[int, int], str]] = {}

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        missing, nodes = self._missing(model), shared_model(model).subgraphs[subgraph].nodes
        return {
            number for number, node in enumerate(nodes) if is_flex(node) and (subgraph, number) not in missing
        }

    def refusals(self, model: ModelFile) -> dict[tuple[int, int], str]:
        """By subgraph and node: what to tell the user about each Flex node that nothing here can run."""
        graphs, missing = shared_model(model).subgraphs, self._missing(model)
        names = {(graph, node): graphs[graph].nodes[node].op.removeprefix(PREFIX) for graph, node in missing}
        distinct = list(dict.fromkeys(names.values()))[:_NAMED_OPERATORS]
        messages = {}
        for (graph, node), name in names.items():
            place = f"node {node} of subgraph {graph}" if graph else f"node {node}"
            others = ", ".join(other for other in distinct if other != name)
            also = f" Also missing: {others}." if others else ""
            messages[graph, node] = (
                f"The TensorFlow operator {name} ({place}, Flex{name}) cannot run here: "
                f"{missing[graph, node]}.{also} {REMEDIES}"
            )
        return messages

    def prepare(self, model: ModelFile, signature: str | None = None) -> FlexKernel:
        entry = model.signature(signature)
        graph = shared_model(model).subgraphs[entry.subgraph]
        runners = []
        with ExitStack() as on_failure:
            for number, node in enumerate(graph.nodes):
                try:
                    runners.append(self._runner(node, graph.tensors))
                except Unsupported as error:
                    raise Unsupported(
                        f"The Flex delegate cannot run node {number} ({node.op}): {error}."
                    ) from None
                on_failure.callback(runners[-1].close)
            kernel = FlexKernel(model, entry, runners)
            on_failure.pop_all()
        return kernel

    def _missing(self, model: ModelFile) -> dict[tuple[int, int], str]:
        if model in self._causes:
            return self._causes[model]
        causes = self._causes[model] = {}
        for subgraph, graph in enumerate(shared_model(model).subgraphs):
            for number, node in enumerate(graph.nodes):
                if not is_flex(node):
                    continue
                try:
                    runner = self._runner(node, graph.tensors)
                except Unsupported as error:
                    causes[subgraph, number] = str(error)
                    continue
                # Our tensor lists and TensorFlow's do not mix, so it gets all nodes on them if it needs one.
                self._lends_objects |= isinstance(runner, TensorFlowNode) and _has_objects(
                    node, graph.tensors
                )
                runner.close()
        return causes

    def _runner(self, node: Node, tensors: Sequence[Tensor]) -> NodeRunner:
        if not is_flex(node):
            raise Unsupported("it is not a Flex operator")
        threads = self.config.threads
        if self.config.options.get("flex") == "tensorflow" or (
            self._lends_objects and _has_objects(node, tensors)
        ):
            return TensorFlowNode(node, tensors, threads, self._store)
        choices: list[Callable[[], NodeRunner]] = [
            partial(OwnNode, node, tensors, self._store, self._threads)
        ]
        if "flex" in self.environment.folders:
            choices.append(partial(LibraryNode, node, tensors, threads, self.environment))
        causes = []
        for choice in choices:
            try:
                return choice()
            except Unsupported as error:
                causes.append(str(error))
        if has_tensorflow():
            return TensorFlowNode(node, tensors, threads, self._store)
        raise Unsupported(", and ".join(causes))


def _has_objects(node: Node, tensors: Sequence[Tensor]) -> bool:
    return any(tensors[index].dtype in OPAQUE_DTYPES for index in (*node.inputs, *node.outputs))
