import threading
from dataclasses import replace

import numpy as np
import pytest

import edgeagent
from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Environment, delegate_for, prepare_plan
from edgeagent.errors import Cancelled, Unsupported
from edgeagent.flex.registry import OPERATORS, Operator
from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgeagent.plan import Config, Cut, Part, Plan
from edgeemulator.drivers import build_library
from support import classic
from support.flex import flex_chain, flex_node
from support.litert import on_gpu
from support.models import constant

X = np.linspace(-2, 2, 8, dtype=np.float32)[None]
MIXED = ("ADD", "Softplus", "Neg", "ADD")
MIXED_RESULT = -2 * np.log1p(np.exp(2 * X))


def prepared(model, backend="cpu", environment=None, cut=None, **settings):
    return prepare_plan(Plan("", (Part(Config(backend, **settings)),), cut=cut), model, environment)


def run(kernel, *arrays):
    return [to_array(value).copy() for value in kernel.run([to_value(array) for array in arrays])]


@pytest.mark.parametrize(
    ("backend", "nodes"), [("cpu", [0, 3]), ("builtin", [0, 3]), ("numpy", [0, 1, 2, 3])]
)
def test_the_other_nodes_stay_on_the_backend_and_only_they_count(backend, nodes):
    with prepared(flex_chain(*MIXED), backend) as kernel:
        np.testing.assert_allclose(run(kernel, X)[0], MIXED_RESULT, 1e-5)
        assert (kernel.evidence.nodes, kernel.evidence.delegated_nodes) == (nodes, len(nodes))
        assert backend == "numpy" or "Flex nodes (2) run on numpy" in kernel.evidence.refusals[0]


def test_a_gpu_gets_the_nodes_on_both_sides_and_is_refused_if_there_are_none():
    def attempt():
        with pytest.raises(Unsupported, match="took none"):
            prepared(flex_chain("Softplus"), "gpu:fp32")
        with prepared(flex_chain(*MIXED), "gpu:fp32") as kernel:
            return run(kernel, X)[0], run(kernel, X.repeat(3, 0))[0], kernel.evidence.nodes

    single, batch, nodes = on_gpu(attempt)
    np.testing.assert_allclose(np.vstack([single, batch]), MIXED_RESULT.repeat(4, 0), 1e-5)
    assert nodes == [0, 3]


def test_a_cut_may_hold_flex_nodes():
    with prepared(flex_chain(*MIXED), cut=Cut((2, 3))) as kernel:
        np.testing.assert_array_equal(run(kernel, X)[0], -2 * X)
        assert kernel.evidence.nodes == [3]


@pytest.mark.parametrize("backend", ["cpu", "numpy"])
def test_missing_operators_are_named_with_the_remedies_before_anything_runs(backend):
    with pytest.raises(
        Unsupported, match=r"Digamma \(node 1.*Also missing: Spence.*--flex-library.*TensorFlow"
    ) as caught:
        prepared(flex_chain("ADD", "Digamma", "Erf", "Spence"), backend)
    assert caught.value.details == {"node": 1, "subgraph": 0}


def test_a_missing_operator_does_not_stop_another_signature():
    graphs = [flex_chain(op).read().subgraphs[0] for op in ("Neg", "Digamma")]
    signatures = [SignatureDef(key, number, {"x": 0}, {"y": 1}) for number, key in enumerate(("good", "bad"))]
    with prepared(write_model(Model(graphs, signatures))) as kernel:
        np.testing.assert_array_equal(run(kernel, X)[0], -X)
        with pytest.raises(Unsupported, match="node 0 of subgraph 1"):
            kernel.select("bad")


def test_a_users_own_operator_comes_first():
    class Double(edgeagent.Operator):
        def invoke(self, values):
            return 2 * values

    interpreter = edgeagent.Interpreter(
        model_content=flex_chain("Neg", "Digamma").data, custom_ops={"FlexNeg": Double, "FlexDigamma": Double}
    )
    np.testing.assert_array_equal(interpreter.executor.main.run([X])[0], 4 * X)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"custom_options": b""}, "damaged"),
        ({"custom_options": b"\xff" * 9}, "damaged"),
        ({"inputs": (0, 0)}, "2 inputs"),
    ],
)
def test_a_damaged_node_is_refused_in_words(change, cause):
    model = flex_chain("Neg").read()
    model.subgraphs[0].nodes[0] = replace(model.subgraphs[0].nodes[0], **change)
    with pytest.raises(Unsupported, match=cause):
        prepared(write_model(model))


def test_a_failure_names_the_operator():
    with (
        prepared(flex_chain("Neg", "MatrixInverse")) as kernel,
        pytest.raises(Unsupported, match=r"FlexMatrixInverse: .*square"),
    ):
        run(kernel, X)


def test_each_operator_is_profiled_under_its_own_number():
    model = flex_chain(*MIXED)
    events = delegate_for(model, Config("cpu"), Environment()).profile(model, None, [to_value(X)])
    assert [(event.name, event.node) for event in events] == [
        ("cpu", None),
        ("numpy:flex", None),
        ("CUSTOM:FlexSoftplus", 1),
        ("CUSTOM:FlexNeg", 2),
        ("cpu", None),
    ]


def test_cancelling_stops_between_two_operators_of_a_partition(monkeypatch):
    seen = []

    def watched(values):
        seen.append(values)
        return -values

    monkeypatch.setitem(OPERATORS, "Neg", Operator(watched))
    with prepared(flex_chain("Neg", "Neg", "Neg")) as kernel:
        kernel.executor.should_cancel = lambda: len(seen) == 1
        with pytest.raises(Cancelled):
            run(kernel, X)
        assert len(seen) == 1
        kernel.executor.should_cancel = None
        np.testing.assert_array_equal(run(kernel, X)[0], -X)


@pytest.mark.parametrize("threads", [1, 2])
def test_large_arrays_are_shared_among_as_many_threads_as_were_asked_for(monkeypatch, threads):
    workers, all_there = set(), threading.Barrier(threads, timeout=30)

    def watched(values):
        if threading.get_ident() not in workers:
            workers.add(threading.get_ident())
            all_there.wait()
        return -values

    monkeypatch.setitem(OPERATORS, "Neg", Operator(watched, is_elementwise=True))
    values = np.arange(300_000, dtype=np.float32).reshape(3, -1)
    with prepared(flex_chain("Neg", shape=values.shape), threads=threads) as kernel:
        np.testing.assert_array_equal(run(kernel, values)[0], -values)
    assert len(workers) == threads


def test_a_view_of_an_input_survives_the_reuse_of_its_memory():
    tensors = [Tensor(f"t{index}", "float32", X.shape) for index in range(7)]
    nodes = [Node("NEG", (0,), (1,)), flex_node("Identity", (1,), (2,)), flex_node("Neg", (1,), (3,))]
    nodes += [Node("ABS", (3,), (4,)), Node("SQUARE", (4,), (5,)), Node("ADD", (5, 2), (6,))]
    with prepared(write_model(Model([Subgraph(tensors, nodes, (0,), (6,))])), "numpy") as kernel:
        np.testing.assert_array_equal(run(kernel, X)[0], X * X - X)


def test_partitions_share_a_table_until_a_reset():
    tensors = [Tensor("keys", "int64", (2,)), Tensor("table", "resource", ())]
    tensors += [
        constant("default", np.int64(-1)),
        Tensor("found", "int64", (2,)),
        Tensor("negated", "int64", (2,)),
    ]
    nodes = [flex_node("MutableHashTableV2", (), (1,)), flex_node("LookupTableFindV2", (1, 0, 2), (3,))]
    nodes += [Node("NEG", (3,), (4,)), flex_node("LookupTableInsertV2", (1, 0, 4), ())]
    keys = np.array([3, 4])
    with prepared(write_model(Model([Subgraph(tensors, nodes, (0,), (3,))]))) as kernel:
        before_reset = [run(kernel, keys)[0].tolist() for _ in range(2)]
        kernel.reset()
        assert [*before_reset, run(kernel, keys)[0].tolist()] == [[-1, -1], [1, 1], [-1, -1]]


def test_the_select_ops_library_runs_what_the_numpy_kernels_lack(tmp_path, monkeypatch):
    monkeypatch.delitem(OPERATORS, "AddV2")  # The stand-in library has only this operator.
    environment = classic.environment(tmp_path, flex=build_library("flex").parent)
    with prepared(flex_chain("ADD", "AddV2", "Neg"), environment=environment) as kernel:
        np.testing.assert_array_equal(run(kernel, X)[0], -4 * X)
        assert "the select-ops library and numpy" in kernel.evidence.refusals[0]
    with pytest.raises(Unsupported, match=r"Digamma.*library did not take it"):
        prepared(flex_chain("Digamma"), environment=environment)


def test_the_classic_runtime_gets_the_whole_file_only_with_the_library(tmp_path):
    model, library = flex_chain("ADD", "AddV2"), build_library("flex").parent
    for parts, is_split in ({}, True), ({"flex": library}, False):
        with prepared(model, environment=classic.environment(tmp_path, **parts), runtime="classic") as kernel:
            np.testing.assert_array_equal(run(kernel, X)[0], 4 * X)
            assert any("numpy" in line for line in kernel.evidence.refusals) == is_split
