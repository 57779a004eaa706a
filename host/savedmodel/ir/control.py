"""IF and WHILE. Their graphs are traced with free use of outer values, which then become inputs."""

from collections.abc import Callable, Sequence

from edgehost.savedmodel.ir.dims import Shape, either, fresh
from edgehost.savedmodel.ir.graph import Graph, Op, Value, current_graph
from edgehost.savedmodel.ir.prune import prune


def emit_if(condition: Value, then_graph: Graph, else_graph: Graph) -> list[Value]:
    """Both graphs have no inputs yet, and outputs of the same types."""
    captured = _close([then_graph, else_graph])
    pairs = zip(then_graph.outputs, else_graph.outputs, strict=True)
    outputs = [Value(a.dtype, either(a.known_shape, b.known_shape)) for a, b in pairs]
    subgraphs = {"thenSubgraphIndex": then_graph, "elseSubgraphIndex": else_graph}
    return _add("IF", [condition, *captured], outputs, subgraphs)


def emit_while(
    initial: Sequence[Value], test: Callable[[list[Value]], Value], step: Callable[[list[Value]], list[Value]]
) -> list[Value]:
    """`step` is traced again with vaguer shapes until they hold for every pass."""
    # For each variable, the shape it starts with and the axes that change; None once its rank does.
    changing: list[set[int] | None] = [None if value.known_shape is None else set() for value in initial]

    def shapes() -> list[Shape | None]:
        return [_loosened(value, axes) for value, axes in zip(initial, changing, strict=True)]

    def trace(name: str, function: Callable[[list[Value]], list[Value]]) -> Graph:
        with Graph(name, current_graph()).building() as graph:
            pairs = zip(initial, shapes(), strict=True)
            graph.outputs = function([graph.add_input(value.dtype, shape) for value, shape in pairs])
        return graph

    while True:
        body = trace("body", step)
        found = list(map(_changing_axes, changing, body.inputs, body.outputs, strict=True))
        if found == changing:
            break
        changing = found
    condition = trace("cond", lambda values: [test(values)])
    captured = _close([condition, body])
    body.outputs += body.inputs[len(initial) :]
    outputs = [Value(value.dtype, shape) for value, shape in zip(initial, shapes(), strict=True)]
    outputs += [Value(value.dtype, value.known_shape) for value in captured]
    subgraphs = {"condSubgraphIndex": condition, "bodySubgraphIndex": body}
    return _add("WHILE", [*initial, *captured], outputs, subgraphs)[: len(initial)]


def _loosened(value: Value, axes: set[int] | None) -> Shape | None:
    return (
        None
        if axes is None
        else tuple(fresh() if axis in axes else dim for axis, dim in enumerate(value.shape))
    )


def _changing_axes(known: set[int] | None, before: Value, after: Value) -> set[int] | None:
    if known is None or after.known_shape is None or after.rank != before.rank:
        return None
    return known | {axis for axis in range(before.rank) if before.shape[axis] != after.shape[axis]}


def _close(graphs: list[Graph]) -> list[Value]:
    """Give all the graphs an input for each outer value that any of them uses."""
    captured: dict[Value, None] = {}
    for graph in graphs:
        prune(graph)
        outer = (value for value in graph.uses() if value.array is None and value.graph is not graph)
        captured |= dict.fromkeys(outer)
    for graph in graphs:
        graph.substitute(
            {value: graph.add_input(value.dtype, value.known_shape, value.name) for value in captured}
        )
    return list(captured)


def _add(kind: str, inputs: list[Value], outputs: list[Value], subgraphs: dict[str, Graph]) -> list[Value]:
    has_effect = any(op.has_effect for graph in subgraphs.values() for op in graph.ops)
    return list(current_graph().add(Op(kind, inputs, outputs, subgraphs=subgraphs, has_effect=has_effect)))
