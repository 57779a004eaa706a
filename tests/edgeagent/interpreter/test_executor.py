import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent import GraphBuilder, Interpreter, Operator
from edgeagent.errors import Cancelled, EdgeError, InputError, ModelError, Unsupported
from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.order import CONTROL_EDGES
from edgeagent.model.file import ModelFile
from edgeagent.model.schema import schema
from support import corpus
from support.graphs import WIDTH, Sketch, assert_close, chain, infer, rows, stock


def two_branches():
    sketch = Sketch()
    x = sketch.input()
    sketch.builder.set_outputs([sketch.node("TANH", x), sketch.node("NEG", sketch.node("NEG", x))])
    return sketch.builder


def executed(executor, inputs):
    with executor.profile() as events:
        executor.main.run(inputs)
    return events


def test_the_plan_can_be_read_reordered_and_shortened():
    executor = Executor(two_branches().build())
    assert executor.main.plan == (0, 1, 2)
    for plan in ([1, 2, 0], [0], []):
        executor.main.plan = plan
        assert [event.node for event in executed(executor, [rows(1)])] == plan


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ([2, 1], "node 2 .NEG. reads tensor 2"),
        ([3], "from 0 to 2"),
        ([0, 0], "once"),
        ([1, 0], "node 0 to run before node 1"),
    ],
)
def test_an_impossible_plan_is_refused(plan, cause):
    builder = two_branches()
    builder.model.metadata[CONTROL_EDGES] = bytes([1, 1, 1, 0, 2])
    graph = Executor(builder.build()).main
    with pytest.raises(InputError, match=cause):
        graph.plan = plan
    assert graph.plan == (0, 1, 2)


def test_an_operator_is_initialized_prepared_invoked_and_freed():
    calls = []

    class Repeat(Operator):
        def __init__(self, node, tensors):
            self.times = node.custom_options[0]
            calls.append("init")

        def prepare(self, shape):
            calls.append(("prepare", shape))
            return [(shape[0] * self.times, WIDTH)]

        def invoke(self, x):
            calls.append("invoke")
            return np.repeat(x, self.times, 0)

        def free(self):
            calls.append("free")

    sketch = Sketch()
    x, y = sketch.input(), sketch.tensor()
    sketch.builder.add_node("CUSTOM:Repeat", [x], [y], custom_options=b"\3")
    with Interpreter(
        model_content=sketch.finish(sketch.node("NEG", y)).data, custom_ops={"Repeat": Repeat}
    ) as ours:
        ours.allocate_tensors()
        assert ours.get_output_details()[0]["shape"].tolist() == [3, WIDTH]
        for count in (1, 1, 2):
            assert_close(infer(ours, [rows(count)]), [-np.repeat(rows(count), 3, 0)])
    assert calls == ["init", ("prepare", (1, 4)), "invoke", "invoke", ("prepare", (2, 4)), "invoke", "free"]


def test_nodes_after_a_dynamic_tensor_are_prepared_once_its_shape_is_known():
    prepared = []

    class Watch(Operator):
        def prepare(self, shape):
            prepared.append(shape)
            return [shape]

        def invoke(self, x):
            return x

    sketch = Sketch()
    places = sketch.node("WHERE", sketch.input((3,), "bool"), shape=(-1, 1), dtype="int64")
    file = sketch.finish(sketch.node("CUSTOM:Watch", places, shape=(-1, 1), dtype="int64"))
    graph = Executor(file, custom_ops={"Watch": Watch}).main
    graph.allocate()
    assert prepared == []
    for mask in ([1, 0, 1], [0, 1, 1], [0, 0, 0]):
        assert graph.run([np.array(mask, bool)])[0].tolist() == np.argwhere(mask).tolist()
    assert prepared == [(2, 1), (0, 1)]


@pytest.mark.parametrize("stage", ["__init__", "prepare", "invoke"])
def test_a_failure_names_its_node(stage):
    broken = type("Broken", (Operator,), {stage: lambda *_: 1 / 0})
    with pytest.raises(Unsupported, match=r"Node 1 \(LOGISTIC\) failed: division by zero"):
        Executor(chain("TANH", "LOGISTIC"), custom_ops={"LOGISTIC": broken}).main.run([rows(1)])


def test_an_unknown_operator_in_a_branch_is_named_before_anything_runs():
    sketch = Sketch()
    options = schema.IfOptionsT(sketch.function("ADD"), sketch.function("CUSTOM:Mystery"))
    x = sketch.input()
    file = sketch.finish(sketch.node("IF", sketch.constant(True, "bool"), x, x, options=options))
    with pytest.raises(Unsupported, match=r"node 0 of subgraph 2 \(CUSTOM:Mystery\)"):
        Executor(file).main.allocate()


def test_a_wrong_shape_in_the_file_does_not_reach_the_results():
    for kinds in (["TANH"], ["TANH", "reshape_like"]):
        model = chain("LOGISTIC", *kinds, shape=(2, WIDTH)).read()
        model.subgraphs[0].tensors[1].shape = (WIDTH, 2)
        file = GraphBuilder(model).build()
        assert_close(Executor(file).main.run([rows(2)]), infer(stock(file), [rows(2)]))


def test_a_loop_may_grow_its_tensors():
    sketch = Sketch()
    test, body = sketch.inner(), sketch.inner()
    total = test.node("SUM", test.input(), test.constant([0, 1]), options=schema.ReducerOptionsT(), shape=())
    test.builder.set_outputs([test.node("LESS", total, test.constant(30, "float32"), shape=(), dtype="bool")])
    x = body.input((1, WIDTH))
    body.builder.set_outputs([body.node("CONCATENATION", x, x, options=schema.ConcatenationOptionsT(0))])
    file = sketch.finish(sketch.node("WHILE", sketch.input(), options=schema.WhileOptionsT(1, 2)))
    graph, theirs = Executor(file).main, stock(file)
    for value in (1, 100, 4):
        inputs = [np.full((1, WIDTH), value, np.float32)]
        assert_close(graph.run(inputs), infer(theirs, inputs))


@pytest.mark.parametrize(
    ("choice", "op"), [(0, np.add), (1, np.multiply), (7, np.multiply), (-1, np.multiply)]
)
def test_a_case_takes_its_last_branch_by_default(choice, op):
    sketch = Sketch()
    options = schema.StablehloCaseOptionsT([sketch.function("ADD"), sketch.function("MUL")])
    x = sketch.input()
    file = sketch.finish(sketch.node("STABLEHLO_CASE", sketch.constant(choice), x, x, options=options))
    assert_close(Executor(file).main.run([rows(1)]), [op(rows(1), rows(1))])


@pytest.mark.parametrize(("target", "cause"), [(0, "run themselves"), (5, "lacks")])
def test_a_call_to_itself_or_to_nothing_is_refused(target, cause):
    builder = GraphBuilder()
    builder.add_node("CALL_ONCE", [], [], schema.CallOnceOptionsT(target))
    with pytest.raises(ModelError, match=cause):
        Executor(builder.build())


@pytest.mark.parametrize("from_text", [True, False])
def test_hash_tables_match_stock(from_text):
    text, numbers = np.array([b"a", b"b", b"a"], object), np.array([1, 2, 3], np.int64)
    keys, values, asked = (
        (text, numbers, np.array([b"b", b"?", b"a"], object)) if from_text else (numbers, text, numbers + 1)
    )
    types = [schema.TensorType.STRING, schema.TensorType.INT64][:: 1 if from_text else -1]
    key_type, value_type = ["string", "int64"][:: 1 if from_text else -1]

    def table(sketch):
        return sketch.node(
            "HASHTABLE", options=schema.HashtableOptionsT(7, *types), shape=(1,), dtype="resource"
        )

    main = Sketch()
    start = main.inner()
    start.builder.add_node(
        "HASHTABLE_IMPORT", [table(start), start.constant(keys, None), start.constant(values, None)], []
    )
    main.builder.add_node("CALL_ONCE", [], [], schema.CallOnceOptionsT(1))
    handle, default = table(main), main.constant([-1] if from_text else [b"none"], values.dtype)
    found = main.node(
        "HASHTABLE_FIND", handle, main.input((3,), key_type), default, shape=(3,), dtype=value_type
    )
    file = main.finish(found, main.node("HASHTABLE_SIZE", handle, shape=(1,), dtype="int64"))
    ours = infer(Interpreter(model_content=file.data, backend="numpy"), [asked])
    assert [array.tolist() for array in ours] == [array.tolist() for array in infer(stock(file), [asked])]


def test_reset_runs_the_initializer_again():
    executor = Executor(chain("remember"))
    first, second = (executor.main.run([rows(1)])[0].copy() for _ in range(2))
    assert not np.allclose(first, second)
    executor.reset()
    assert_close(executor.main.run([rows(1)]), [first])


def endless():
    sketch = Sketch()
    x = sketch.input()
    return sketch.finish(sketch.loop(x, x, turns=2**31 - 1))


def test_another_thread_can_cancel():
    executor, is_running = Executor(endless()), threading.Event()
    executor.should_cancel = is_running.set
    canceller = threading.Thread(target=lambda: is_running.wait() and executor.cancel())
    canceller.start()
    with pytest.raises(Cancelled):
        executor.main.run([rows(1)])
    canceller.join()


def test_a_callback_can_cancel_and_the_next_run_is_sound():
    executor = Executor(chain("TANH", "TANH", "TANH"))
    executor.should_cancel = iter([False, False, True]).__next__
    with executor.profile() as events, pytest.raises(Cancelled):
        executor.main.run([rows(1)])
    assert [event.node for event in events] == [0, 1]
    executor.should_cancel = None
    executor.cancel()
    assert_close(executor.main.run([rows(1)]), [np.tanh(np.tanh(np.tanh(rows(1))))])


def test_the_profiler_times_the_operators_of_called_subgraphs_too():
    events = executed(Executor(chain("composite", "TANH")), [rows(1)])
    names = [(event.name, event.subgraph, event.node) for event in events]
    assert names == [("SUB", 1, 0), ("STABLEHLO_COMPOSITE", 0, 0), ("TANH", 0, 1)]
    assert 0 < events[0].elapsed_us < events[1].elapsed_us


def test_float64_keeps_what_float32_loses_and_float16_overflows():
    sketch = Sketch()
    x, big = sketch.input(), sketch.constant(1e9, "float32")
    file = sketch.finish(sketch.node("SUB", sketch.node("ADD", x, big), big))
    single, double, half = (
        Executor(file, precision=p).main.run([rows(1)])[0] for p in ("float32", "float64", "float16")
    )
    assert not single.any()
    assert np.isnan(half).all()
    np.testing.assert_allclose(double, rows(1), atol=1e-6)


@pytest.mark.corpus
def test_a_variable_tensor_can_be_read_and_set():
    graph = Executor(ModelFile.open(corpus.model("trained_lstm"))).main
    inputs = [np.full((1, 28, 28), 0.5, np.float32)]
    graph.run(inputs)
    state = {index: graph.read(index).copy() for index in graph.nodes.variables}
    second = graph.run(inputs)[0].copy()
    graph.reset_variables()
    assert not any(graph.read(index).any() for index in state)
    for index, value in state.items():
        graph.write(index, value)
    np.testing.assert_array_equal(graph.run(inputs)[0], second)


def test_preparing_a_seeded_random_operator_does_not_advance_it():
    sketch = Sketch()
    noise = sketch.node("RANDOM_UNIFORM", sketch.constant([2, WIDTH]), options=schema.RandomOptionsT(1, 2))
    file = sketch.finish(sketch.node("ADD", sketch.input(), noise))
    executor, expected = Executor(file), infer(stock(file), [rows(2)])
    assert_close(executor.main.run([rows(2)]), expected)
    executor.reset()
    assert_close(executor.main.run([rows(2)]), expected)


def test_a_reshape_may_have_a_stub_for_its_shape():
    sketch = Sketch()
    stub, options = sketch.tensor((), "int32"), schema.ReshapeOptionsT([2, 2])
    file = sketch.finish(sketch.node("RESHAPE", sketch.input(), stub, options=options, shape=(2, 2)))
    assert_close(Executor(file).main.run([rows(1)]), infer(stock(file), [rows(1)]))


STATEFUL = bytes(chain("remember", "branch", "half_dense", "reshape_like", "where").data)


@settings(max_examples=300)
@given(st.integers(2, len(STATEFUL) // 4 - 1), st.sampled_from([0, 1, 2, 5, -1, -2]))
def test_a_damaged_model_runs_or_is_refused_in_words(word, number):
    damaged = bytearray(STATEFUL)
    damaged[4 * word : 4 * word + 4] = number.to_bytes(4, "little", signed=True)
    try:
        graph = Executor(ModelFile(damaged)).main
        graph.allocate()
        graph.invoke()
    except EdgeError as error:
        assert any(thing in str(error).lower() for thing in ("model", "node", "tensor"))
    else:
        assert all(isinstance(graph.read(index), np.ndarray) for index in graph.source.outputs)
