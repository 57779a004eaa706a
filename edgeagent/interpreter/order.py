"""Which nodes must run before which, and the fewest partitions that keep to that order."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice

from edgeagent.model.effects import has_side_effects
from edgeagent.model.graph import OMITTED, Model, Subgraph
from edgeagent.values import Bytes

CONTROL_EDGES = "model_control_dependencies"

Edge = tuple[int, int]
Group = tuple[int, ...]  # Nodes that run as one step.


def control_edges(model: Model) -> list[list[Edge]]:
    """Each subgraph's pairs of nodes whose order the metadata fixes. Like LiteRT, ignore what is unreadable."""
    numbers = _varints(model.metadata.get(CONTROL_EDGES, b""))
    if list(islice(numbers, 2)) != [1, len(model.subgraphs)]:
        return [[] for _ in model.subgraphs]
    edges = []
    for graph in model.subgraphs:
        count = min(next(numbers, 0), len(model.metadata[CONTROL_EDGES]))
        # Node numbers are zigzag-coded, which doubles any that is not negative.
        ends = [number // 2 for number in islice(numbers, 2 * count)]
        pairs = zip(ends[::2], ends[1::2], strict=False)
        edges.append([(before, after) for before, after in pairs if before < after < len(graph.nodes)])
    return edges


def _varints(data: Bytes) -> Iterator[int]:
    number = shift = 0
    for byte in bytes(data):
        number |= (byte & 0x7F) << shift
        if byte & 0x80:
            shift = min(shift + 7, 35)
        else:
            yield number
            number = shift = 0


def predecessors(graph: Subgraph, plan: Sequence[int], edges: Sequence[Edge]) -> dict[int, list[int]]:
    """For each node of the plan, those that must run before it: by data, control edges and side effects."""
    before: dict[int, list[int]] = {}
    last_writer: dict[int, int] = {}
    last_effect = None
    for number in plan:
        node = graph.nodes[number]
        before[number] = [last_writer[index] for index in node.inputs if index in last_writer]
        if has_side_effects(graph, node):
            if last_effect is not None:
                before[number].append(last_effect)
            last_effect = number
        for index in node.inputs:
            if index != OMITTED and graph.tensors[index].is_variable:
                last_writer[index] = number
        for index in node.outputs:
            if index != OMITTED:
                last_writer[index] = number
    for first, second in edges:
        if first in before and second in before:
            before[second].append(first)
    return before


def split(
    groups: Sequence[Group], before: Mapping[int, Sequence[int]], chosen: Container[int]
) -> list[tuple[bool, list[Group]]]:
    """Reorder the groups into runs that are all chosen or all not, with the fewest chosen runs.

    Runs alternate, starting with an unchosen one, and each group joins the earliest run that it may. No
    order has fewer chosen runs, since some chain of dependent nodes passes through every one of these.
    """
    run_of: dict[int, int] = {}
    runs: dict[int, list[Group]] = defaultdict(list)
    for group in groups:
        earliest = max([run_of.get(other, 0) for node in group for other in before[node]], default=0)
        run = earliest + (earliest + (group[0] in chosen)) % 2
        runs[run].append(group)
        for node in group:
            run_of[node] = run
    return [(run % 2 == 1, runs[run]) for run in sorted(runs)]
