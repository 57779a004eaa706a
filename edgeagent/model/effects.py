"""What a node does besides computing its outputs: the subgraphs it calls and the state it touches."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace

from edgeagent.errors import ModelError
from edgeagent.model.graph import OMITTED, Model, Node, Subgraph

# The option fields that hold subgraph numbers.
_CALL_FIELDS = {
    "CALL": ("subgraph",),
    "CALL_ONCE": ("initSubgraphIndex",),
    "IF": ("thenSubgraphIndex", "elseSubgraphIndex"),
    "WHILE": ("condSubgraphIndex", "bodySubgraphIndex"),
    "STABLEHLO_CASE": ("branchSubgraphIndices",),
    "STABLEHLO_COMPOSITE": ("decompositionSubgraphIndex",),
    "STABLEHLO_REDUCE": ("bodySubgraphIndex",),
    "STABLEHLO_REDUCE_WINDOW": ("bodySubgraphIndex",),
    "STABLEHLO_SCATTER": ("updateComputationSubgraphIndex",),
    "STABLEHLO_SORT": ("comparatorSubgraphIndex",),
    "STABLEHLO_WHILE": ("condSubgraphIndex", "bodySubgraphIndex"),
}
# Older models number their resources in int32 tensors, so the type of a handle does not tell.
_RESOURCE_OPS = {"ASSIGN_VARIABLE", "READ_VARIABLE", "HASHTABLE_IMPORT", "HASHTABLE_FIND", "HASHTABLE_SIZE"}
RANDOM_OPS = frozenset({"MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"})


def called_subgraphs(node: Node) -> list[int]:
    """The subgraphs that a node runs, in the order of its options."""
    called: list[int] = []
    for name in _CALL_FIELDS.get(node.op, ()):
        if not hasattr(node.options, name):
            raise ModelError(f"A {node.op} node does not say which subgraph it runs. Export the model again.")
        value = getattr(node.options, name)
        called += [value] if isinstance(value, int) else map(int, () if value is None else value)
    return called


def renumber_calls(node: Node, renumber: Callable[[int], int]) -> Node:
    """The node, calling other subgraph numbers."""
    if not called_subgraphs(node):
        return node
    options = copy.copy(node.options)
    for name in _CALL_FIELDS[node.op]:
        value = getattr(options, name)
        setattr(
            options, name, renumber(value) if isinstance(value, int) else [renumber(int(i)) for i in value]
        )
    return replace(node, options=options)


def reachable_subgraphs(model: Model, nodes: Iterable[Node]) -> list[int]:
    """The subgraphs that these nodes run, directly or not, each once."""
    found: dict[int, None] = {}
    pending = [number for node in nodes for number in called_subgraphs(node)]
    for number in pending:
        if not 0 <= number < len(model.subgraphs):
            raise ModelError(f"A node runs subgraph {number}, which the model lacks. Export it again.")
        if number not in found:
            found[number] = None
            pending += [inner for node in model.subgraphs[number].nodes for inner in called_subgraphs(node)]
    return list(found)


def has_side_effects(subgraph: Subgraph, node: Node) -> bool:
    """Whether a node must keep its order among the others of which this is true."""
    return node.op in _CALL_FIELDS or _uses_resource(subgraph, node)


def touches_resources(model: Model, subgraph: Subgraph, node: Node) -> bool:
    """Whether a node, or a subgraph that it runs, uses resource variables or hash tables."""
    if _uses_resource(subgraph, node):
        return True
    if node.op not in _CALL_FIELDS:
        return False
    called = (model.subgraphs[number] for number in reachable_subgraphs(model, [node]))
    return any(_uses_resource(graph, inner) for graph in called for inner in graph.nodes)


def _uses_resource(subgraph: Subgraph, node: Node) -> bool:
    for index in (*node.inputs, *node.outputs):
        if index != OMITTED and subgraph.tensors[index].dtype == "resource":
            return True
    return node.op in _RESOURCE_OPS
