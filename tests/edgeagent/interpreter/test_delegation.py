import numpy as np
import pytest

from edgeagent import Interpreter
from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Delegate, Environment, Evidence, Kernel, create_delegate
from edgeagent.errors import Cancelled, Unsupported
from edgeagent.interpreter.executor import Executor
from edgeagent.model.schema import schema
from edgeagent.plan import Config
from edgeagent.values import Value
from support.graphs import WIDTH, Picky, Sketch, assert_close, chain, infer, rows, stock

STRIPED = chain("TANH", "ADD", "TANH", "TANH", "TANH", "ADD", "TANH", "TANH")


def steps(graph):
    return [step.nodes if step.partition else step.name for step in graph.steps]


def assert_right(executor, count=1):
    assert_close(executor.main.run([rows(count)]), infer(stock(executor.file), [rows(count)]))


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, [(0,), (2, 3, 4), (6, 7)]),
        ({"max_partitions": 1}, [(2, 3, 4)]),
        ({"min_nodes": 2}, [(2, 3, 4), (6, 7)]),
    ],
)
def test_the_preview_is_the_split_that_follows(limits, expected):
    executor, delegate = Executor(STRIPED), Picky("TANH")
    assert [piece.nodes for piece in executor.preview(delegate, **limits)] == expected
    assert delegate.models == []
    executor.add_delegate(delegate, **limits)
    assert [step.nodes for step in executor.main.steps if step.partition] == expected
    assert_right(executor)
    assert delegate.kernels("invoke") == list(range(len(expected)))


def test_a_later_delegate_gets_what_is_left():
    executor, first = Executor(STRIPED), Picky("ADD", name="first")
    executor.add_delegate(first)
    executor.add_delegate(Picky("ADD", "TANH", name="second"))
    assert [step.name for step in executor.main.steps] == ["second", "first", "second", "first", "second"]
    assert len(first.models) == 2
    assert_right(executor)


def test_undo_redo_and_removal():
    executor, delegate = Executor(STRIPED), Picky("TANH")
    plain = steps(executor.main)
    executor.add_delegate(delegate)
    delegated = steps(executor.main)
    for change, expected in (("undo", plain), ("redo", delegated), ("remove", plain), ("redo", plain)):
        getattr(executor, f"{change}_delegates")()
        assert steps(executor.main) == expected
        assert_right(executor)
    assert sorted(delegate.kernels("close")) == list(range(6))


def test_a_delegate_that_fails_leaves_the_graph_as_it_was():
    executor, sound, failing = Executor(STRIPED), Picky("ADD"), Picky("TANH", fail_at=2)
    executor.add_delegate(sound)
    before, output = steps(executor.main), executor.main.run([rows(1)])[0].copy()
    with pytest.raises(Unsupported, match="too hard"):
        executor.add_delegate(failing)
    assert steps(executor.main) == before
    assert (failing.kernels("close"), sound.kernels("close")) == ([0, 1], [])
    executor.main.invoke()
    assert_close([executor.main.read(executor.main.source.outputs[0])], [output])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_resize_reapplies_only_a_delegate_that_needs_static_tensors(dynamic):
    executor, delegate = Executor(chain("TANH", "ADD")), Picky("TANH", dynamic=dynamic)
    executor.add_delegate(delegate)
    assert_right(executor, 3)
    shapes = [model.signature().inputs[0].shape_signature for model in delegate.models]
    assert shapes == ([(-1, WIDTH)] if dynamic else [(1, WIDTH), (3, WIDTH)])
    assert delegate.kernels("close") == ([] if dynamic else [0])


@pytest.mark.parametrize(
    ("dynamic", "expected"),
    [(False, [(0, 1), "WHERE", "CAST", "SUM", "MUL", "ADD"]), (True, [tuple(range(7))])],
)
def test_dynamic_tensors_go_only_to_delegates_that_allow_them(dynamic, expected):
    executor = Executor(chain("TANH", "where"))
    executor.add_delegate(Picky(*range(7), dynamic=dynamic))
    assert steps(executor.main) == expected
    assert_right(executor)


def test_shape_arithmetic_reaches_a_delegate_as_constants():
    executor, delegate = Executor(chain("TANH", "reshape_like", "TANH")), Picky("TANH", "RESHAPE")
    executor.add_delegate(delegate)
    assert_right(executor, 3)
    assert steps(executor.main) == [(0, 1, 3, 4)]
    assert len(delegate.models[-1].signature().inputs) == 1


@pytest.mark.parametrize("also", [(), ("DEQUANTIZE",)])
def test_weights_are_made_inside_a_delegate_only_if_it_supports_that(also):
    executor, delegate = Executor(chain("half_dense", "TANH")), Picky("FULLY_CONNECTED", *also)
    executor.add_delegate(delegate)
    (graph,) = delegate.models[0].read().subgraphs
    assert ([node.op for node in graph.nodes], len(graph.inputs)) == ([*also, "FULLY_CONNECTED"], 1)
    assert_right(executor)


def test_a_claimed_subgraph_is_skipped_by_the_others():
    file = chain("composite", "TANH", shape=(1, WIDTH))
    executor, claimant, other = Executor(file), Picky("STABLEHLO_COMPOSITE", "SUB"), Picky("SUB")
    executor.add_delegate(claimant)
    executor.add_delegate(other)
    assert_right(executor)
    assert ([model.node_count for model in claimant.models], other.models) == ([2], [])


def test_a_subgraph_that_nobody_claimed_is_delegated_by_itself():
    executor, delegate = Executor(chain("loop", shape=(1, WIDTH))), Picky("SUB", "TANH")
    executor.add_delegate(delegate)
    assert_right(executor)
    assert delegate.kernels("invoke") == [0, 0, 0]


def test_results_stay_with_the_delegate_until_they_are_read():
    executor, delegate = Executor(chain("ADD", "TANH")), Picky("TANH")
    executor.add_delegate(delegate)
    graph = executor.main
    graph.allocate()
    graph.invoke()
    graph.invoke()
    assert delegate.kernels("read") == []
    for _ in range(2):
        graph.read(graph.source.outputs[0])
    assert delegate.kernels("read") == [0]


def test_a_delegate_that_takes_everything_gets_the_users_file():
    executor, delegate = Executor(STRIPED), Picky("TANH", "ADD")
    executor.add_delegate(delegate)
    assert delegate.models == [STRIPED]
    assert_right(executor)


class Lists(Delegate):
    """A delegate written wholly in Python, whose variant tensors are tuples of arrays."""

    allows_dynamic_tensors = holds_objects = True

    def supported_nodes(self, model, subgraph=0):
        return {
            n for n, node in enumerate(model.read().subgraphs[subgraph].nodes) if node.op.startswith("CUSTOM")
        }

    def prepare(self, model, signature=None):
        return ListKernel(model)


class ListKernel(Kernel):
    def __init__(self, model):
        self.signature, self.evidence = model.signature(), Evidence(1, 1)
        self.op = model.read().subgraphs[0].nodes[0].op

    def write(self, position, value):
        self.input = value

    def invoke(self):
        self.monitor.check()
        if self.op == "CUSTOM:Wrap":
            self.output = Value("variant", (), (to_array(self.input).copy(),) * 2)
        else:
            self.output = to_value(np.concatenate(self.input.data))

    def read(self, position):
        return self.output

    select = resize = reset = close = lambda *_: None


def wrapped_through_a_call():
    sketch = Sketch()
    inner = sketch.inner()
    inner.builder.set_outputs([inner.input((), "variant")])
    wrapped = sketch.node("CUSTOM:Wrap", sketch.input(), shape=(), dtype="variant")
    options = schema.StableHLOCompositeOptionsT("pass", 1)
    passed = sketch.node("STABLEHLO_COMPOSITE", wrapped, options=options, shape=(), dtype="variant")
    return sketch.finish(sketch.node("NEG", sketch.node("CUSTOM:Stack", passed)))


def test_python_objects_pass_between_partitions_while_the_rest_runs_natively():
    delegates = [Lists(Config("lists"), Environment())]
    ours = Interpreter(model_content=wrapped_through_a_call().data, experimental_delegates=delegates)
    assert_close(infer(ours, [rows(2)]), [-np.concatenate([rows(2)] * 2)])
    assert [step.name for step in ours.executor.main.steps] == [
        "lists",
        "STABLEHLO_COMPOSITE",
        "lists",
        "cpu",
    ]


def test_a_delegate_hears_of_cancellation():
    executor = Executor(wrapped_through_a_call())
    executor.add_delegate(Lists(Config("lists"), Environment()))
    executor.should_cancel = iter([False, True]).__next__
    with executor.profile() as events, pytest.raises(Cancelled):
        executor.main.run([rows(1)])
    assert events == []


def test_a_loop_inside_a_native_partition_can_be_cancelled():
    sketch = Sketch(shape=(1, WIDTH))
    x = sketch.input()
    executor = Executor(sketch.finish(sketch.loop(x, x, turns=100)))
    executor.add_delegate(create_delegate(Config("builtin")))
    assert steps(executor.main) == [(0,)]
    executor.should_cancel = iter([*[False] * 20, True]).__next__
    with pytest.raises(Cancelled):
        executor.main.run([rows(1)])
    executor.should_cancel = None
    assert_right(executor)


def test_a_node_that_nothing_runs_is_reported_with_the_backends_own_reason():
    sketch = Sketch()
    flags = sketch.input((1, WIDTH), "bool")
    file = sketch.finish(sketch.node("SIN", flags, dtype="bool", shape=(1, WIDTH)))
    with pytest.raises(Unsupported, match=r"LiteRT cannot .* numpy kernels cannot run node 0 \(SIN\)"):
        infer(Interpreter(model_content=file.data, backend="builtin"), [np.ones((1, WIDTH), bool)])
