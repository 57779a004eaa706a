"""Branches and loops. Only tensors and lists cross into LiteRT's IF and WHILE; the rest is passed around them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from edgehost.savedmodel.ir.arithmetic import binary
from edgehost.savedmodel.ir.control import emit_if, emit_while
from edgehost.savedmodel.ir.graph import Graph, Value, current_graph, scalar_of
from edgehost.savedmodel.ir.layout import reshape
from edgehost.savedmodel.lowering.lists import filled
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.refusal import ListsNeedFlex, NoBuiltin, Refused
from edgehost.savedmodel.tracing.handles import Resource, TensorList, Traced, Unusable
from edgehost.savedmodel.tracing.node import Node

Step = Callable[[Sequence[Traced]], Sequence[Traced]]


@lowers("If StatelessIf", takes_handles=True)
def _if(node: Node, condition: Value, *arguments: Traced) -> Sequence[Traced]:
    def branch(side: bool) -> Sequence[Traced]:
        return node.program.call(node.attr("then_branch" if side else "else_branch"), arguments)

    return run_branches(condition, branch)


@lowers("Case StatelessCase", takes_handles=True)
def _case(node: Node, index: Value, *arguments: Traced) -> Sequence[Traced]:
    branches = node.attr("branches")

    def starting_at(number: int) -> Sequence[Traced]:
        if number == len(branches) - 1:  # The last one also takes any index that is out of range.
            return node.program.call(branches[number], arguments)
        return run_branches(
            binary("EQUAL", index, number),
            lambda side: node.program.call(branches[number], arguments) if side else starting_at(number + 1),
        )

    return starting_at(0)


@lowers("While StatelessWhile", takes_handles=True)
def _while(node: Node, *arguments: Traced) -> Sequence[Traced]:
    program = node.program
    return run_loop(
        arguments,
        lambda variables: program.call(node.attr("cond"), variables)[0],
        lambda variables: program.call(node.attr("body"), variables),
        program.passed_through(node.attr("body")),
    )


def run_branches(condition: Value, branch: Callable[[bool], Sequence[Traced]]) -> Sequence[Traced]:
    condition = _truth(condition)
    if condition.array is not None:
        return branch(scalar_of(condition))
    graphs = Graph("then", current_graph()), Graph("else", current_graph())
    with graphs[0].building():
        results = list(branch(True))
    with graphs[1].building():
        others = branch(False)
    carried = []
    for position, pair in enumerate(zip(results, others, strict=True)):
        if any(isinstance(result, Unusable) for result in pair):
            results[position] = next(result for result in pair if isinstance(result, Unusable))
        elif pair[0] is not pair[1]:
            carried.append(position)
            for graph, result, other in zip(graphs, pair, reversed(pair), strict=True):
                with graph.building():
                    graph.outputs.append(_tensor(_shaped_like(result, other)))
    return _with_tensors(results, carried, emit_if(condition, *graphs))


def run_loop(
    initial: Sequence[Traced],
    test: Callable[[Sequence[Traced]], Traced],
    step: Step,
    fixed: Collection[int] = (),
) -> Sequence[Traced]:
    """The variables at the `fixed` positions never change, so weights among them stay constants."""
    carried = [
        position
        for position, variable in enumerate(initial)
        if position not in fixed and not isinstance(variable, Resource | Unusable)
    ]
    if any(_is_unshaped(initial[position]) for position in carried):
        initial = _shape_lists(initial, carried, step)

    def tensor_step(tensors: list[Value]) -> list[Value]:
        results = step(_with_tensors(initial, carried, tensors))
        for before, after in zip(initial, results, strict=True):
            if isinstance(before, Resource) and after is not before:
                raise Refused("a loop variable changes from one resource to another")
        return [_tensor(results[position]) for position in carried]

    def tensor_test(tensors: list[Value]) -> Value:
        return _truth(as_value(test(_with_tensors(initial, carried, tensors))))

    final = emit_while([_tensor(initial[position]) for position in carried], tensor_test, tensor_step)
    return _with_tensors(initial, carried, final)


def _shape_lists(initial: Sequence[Traced], carried: list[int], step: Step) -> list[Traced]:
    """Trace one pass and throw it away, to learn the shape of the items of lists that start out empty."""
    positions = [position for position in carried if not _is_unshaped(initial[position])]
    with Graph("probe", current_graph()).building() as probe:
        tensors = [_tensor(initial[position]) for position in positions]
        inputs = [probe.add_input(tensor.dtype, tensor.known_shape) for tensor in tensors]
        results = step(_with_tensors(initial, positions, inputs))
    return list(map(_shaped_like, initial, results, strict=True))


def _shaped_like(traced: Traced, other: Traced) -> Traced:
    if not isinstance(traced, TensorList) or not isinstance(other, TensorList) or other.stacked is None:
        return traced
    try:
        return replace(traced, stacked=filled(traced, other.stacked.shape[1:]))
    except NoBuiltin:
        raise ListsNeedFlex from None


def _is_unshaped(traced: Traced) -> bool:
    return isinstance(traced, TensorList) and traced.stacked is None


def _tensor(traced: Traced) -> Value:
    return traced.stacked if isinstance(traced, TensorList) and traced.stacked else as_value(traced)


def _with_tensors(variables: Sequence[Traced], positions: list[int], tensors: list[Value]) -> list[Traced]:
    results = list(variables)
    for position, tensor in zip(positions, tensors, strict=True):
        old = results[position]
        results[position] = replace(old, stacked=tensor) if isinstance(old, TensorList) else tensor
    return results


def _truth(condition: Value) -> Value:
    if condition.dtype == "bool":
        return reshape(condition, ())
    if condition.known_shape != () or condition.dtype == "string":
        raise Refused("its condition is neither a bool nor a single number")
    return binary("NOT_EQUAL", condition, 0)
