"""Removes the operators, loop variables and branch results that no output or effect depends on."""

from collections.abc import Iterable, Sequence

from edgehost.savedmodel.ir.graph import Graph, Op, Value


def prune(graph: Graph) -> None:
    live = set(graph.outputs)
    kept = []
    for op in reversed(graph.ops):
        if op.has_effect or not live.isdisjoint(op.outputs):
            used = [position for position, output in enumerate(op.outputs) if output in live]
            if op.kind == "WHILE":
                _narrow_loop(op, used)
            elif op.kind == "IF":
                _narrow_branches(op, used)
            kept.append(op)
            live.update(op.inputs)
    graph.ops = kept[::-1]


def _needed_inputs(graph: Graph, outputs: Iterable[Value]) -> set[int]:
    live = set(outputs)
    for op in reversed(graph.ops):
        if op.has_effect or not live.isdisjoint(op.outputs):
            live.update(op.inputs)
    return {position for position, value in enumerate(graph.inputs) if value in live}


def _narrow_loop(op: Op, used: list[int]) -> None:
    condition, body = op.subgraphs.values()
    needed = {*used, *_needed_inputs(condition, condition.outputs)}
    while more := _needed_inputs(body, _pick(body.outputs, needed)) - needed:
        needed |= more
    op.inputs, op.outputs = _pick(op.inputs, needed), _pick(op.outputs, needed)
    body.outputs = _pick(body.outputs, needed)
    for graph in condition, body:
        graph.inputs = _pick(graph.inputs, needed)
        prune(graph)


def _narrow_branches(op: Op, used: list[int]) -> None:
    needed: set[int] = set()
    op.outputs = _pick(op.outputs, used)
    for graph in op.subgraphs.values():
        graph.outputs = _pick(graph.outputs, used)
        prune(graph)
        needed |= _needed_inputs(graph, graph.outputs)
    op.inputs = [op.inputs[0], *_pick(op.inputs[1:], needed)]
    for graph in op.subgraphs.values():
        graph.inputs = _pick(graph.inputs, needed)


def _pick(values: Sequence[Value], positions: Iterable[int]) -> list[Value]:
    return [values[position] for position in sorted(positions)]
