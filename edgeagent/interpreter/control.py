"""The operators that run other subgraphs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edgeagent.errors import ModelError
from edgeagent.interpreter.operators import Run
from edgeagent.model.effects import called_subgraphs
from edgeagent.model.graph import Model, Node

MAX_CALL_DEPTH = 64

Arrays = Sequence[np.ndarray]
Call = Callable[[int, Arrays], Arrays]  # Runs the numbered subgraph.


def control_kernel(node: Node, call: Call, initialized: set[int]) -> Run | None:
    """What runs the node, if it is a control flow operator. `initialized` is CALL_ONCE's memory."""
    if node.op == "CALL_ONCE":
        return partial(_once, call, called_subgraphs(node)[0], initialized)
    run = _OPERATORS.get(node.op)
    return run and partial(run, call, called_subgraphs(node))


def check_calls(model: Model, label: str) -> None:
    """Refuse calls to subgraphs that are missing, that call themselves or that nest too deeply."""
    callees = [{n for node in graph.nodes for n in called_subgraphs(node)} for graph in model.subgraphs]
    level = set(range(len(callees)))
    for _ in range(MAX_CALL_DEPTH + 1):
        level = {callee for number in level for callee in callees[number]}
        if not level:
            return
        if min(level) < 0 or max(level) >= len(callees):
            raise ModelError(f"{label} runs a subgraph that it lacks. Export it again.")
    raise ModelError(
        f"{label} has subgraphs that run themselves, or that nest more than {MAX_CALL_DEPTH} deep. "
        "Export it with loops in place of recursion."
    )


def _once(call: Call, subgraph: int, initialized: set[int]) -> Arrays:
    if subgraph not in initialized:
        call(subgraph, ())
        initialized.add(subgraph)
    return []


def _loop(call: Call, subgraphs: list[int], *inputs: np.ndarray) -> Arrays:
    condition, body = subgraphs
    state: Arrays = inputs
    while call(condition, state)[0].item():
        state = call(body, state)
    return state


def _branch(call: Call, subgraphs: list[int], condition: np.ndarray, *inputs: np.ndarray) -> Arrays:
    return call(subgraphs[0 if condition.item() else 1], inputs)


def _case(call: Call, subgraphs: list[int], choice: np.ndarray, *inputs: np.ndarray) -> Arrays:
    number = choice.item()
    return call(subgraphs[number if 0 <= number < len(subgraphs) else -1], inputs)


def _composite(call: Call, subgraphs: list[int], *inputs: np.ndarray) -> Arrays:
    return call(subgraphs[0], inputs)


_OPERATORS: dict[str, Run] = {
    "WHILE": _loop,
    "STABLEHLO_WHILE": _loop,
    "IF": _branch,
    "STABLEHLO_CASE": _case,
    "STABLEHLO_COMPOSITE": _composite,
}
