from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.order import CONTROL_EDGES, control_edges, split
from support.graphs import Picky, Sketch, assert_close, chain, infer, rows, stock


@st.composite
def dags(draw):
    count = draw(st.integers(1, 7))
    before = {node: [other for other in range(node) if draw(st.booleans())] for node in range(count)}
    return before, {node for node in range(count) if draw(st.booleans())}


def fewest_by_search(before, chosen, done=frozenset(), is_in_partition=False):
    """Tries every order."""
    ready = [node for node in before if node not in done and done.issuperset(before[node])]
    return min(
        (
            (node in chosen and not is_in_partition)
            + fewest_by_search(before, chosen, done | {node}, node in chosen)
            for node in ready
        ),
        default=0,
    )


@settings(max_examples=150)
@given(dags())
def test_no_order_has_fewer_partitions(dag):
    before, chosen = dag
    runs = split([(node,) for node in before], before, chosen)
    order = [node for _, groups in runs for (node,) in groups]
    assert sorted(order) == list(before)
    assert all(order.index(other) < order.index(node) for node in before for other in before[node])
    assert all((node in chosen) == is_chosen for is_chosen, groups in runs for (node,) in groups)
    assert sum(is_chosen for is_chosen, _ in runs) == fewest_by_search(before, chosen)


def side_by_side(metadata=None):
    sketch = Sketch()
    x = sketch.input()
    if metadata:
        sketch.builder.model.metadata[CONTROL_EDGES] = metadata
    return sketch.finish(sketch.node("TANH", x), sketch.node("NEG", x), sketch.node("TANH", x))


def partitions(file, *wanted):
    return [piece.nodes for piece in Executor(file).preview(Picky(*wanted))]


def test_independent_nodes_join_one_partition():
    assert partitions(side_by_side(), "TANH") == [(0, 2)]


def test_control_edges_keep_nodes_apart():
    file = side_by_side(bytes([1, 1, 2, 0, 2, 2, 4]))
    assert control_edges(file.read()) == [[(0, 1), (1, 2)]]
    assert partitions(file, "TANH") == [(0,), (2,)]


@given(st.binary(max_size=12))
@settings(max_examples=50)
def test_damaged_control_edges_never_break_the_order(tail):
    (edges,) = control_edges(side_by_side(b"\1\1" + tail).read())
    assert all(0 <= first < second < 3 for first, second in edges)


def test_a_read_never_overtakes_the_assignment_before_it():
    # No tensor links the first block's assignment, which waits for a partition, to the second block's read.
    file = chain("TANH", "remember", "remember")
    theirs = stock(file)
    with Executor(file) as executor:
        executor.add_delegate(Picky("TANH", "SUM", "ADD", dynamic=True))
        effects = [step.name for step in executor.main.steps if step.name.endswith("VARIABLE")]
        assert effects == ["READ_VARIABLE", "ASSIGN_VARIABLE"] * 2
        for seed in range(2):
            assert_close(executor.main.run([rows(1, seed)]), infer(theirs, [rows(1, seed)]))
