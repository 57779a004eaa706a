"""All that needs TensorFlow 2.18 as its judge, in one module so that TensorFlow starts once."""

import pickle

import numpy as np
import pytest

import edgeagent
from edgeagent.flex import PREFIX, operators  # noqa: F401 - importing the operators fills OPERATORS
from edgeagent.flex.registry import OPERATORS
from edgeagent.model.file import ModelFile
from support import tensorflow
from support.flex import array_of, run_tensorflow
from support.tensorflow_scripts.flex_runs import invoke_on

# TensorFlow 2.18 has no kernel for the first, and the second is TensorFlow Text's. See test_operators.py.
NOT_IN_TENSORFLOW = {"BoostedTreesBucketize", "WhitespaceTokenizeWithOffsets"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("flex")


@pytest.fixture(scope="module")
def recorded(folder):
    return run_tensorflow(folder)


@pytest.fixture(scope="module")
def beside_tensorflow(folder, recorded):
    """What edge gives where the latest TensorFlow is installed beside it."""
    np.save(folder / "steps.npy", array_of(recorded["lstm"][1][0]))
    tensorflow.run("flex_borrowed", folder, folder / "steps.npy", *recorded["borrowed"], beside_edge=True)
    return pickle.loads((folder / "borrowed.pickle").read_bytes())


def infer(interpreter, arrays=()):
    invoke_on(interpreter, arrays)
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def assert_same(actual, expected, label=""):
    for position, (found, wanted) in enumerate(zip(actual, map(array_of, expected), strict=True)):
        where = f"{label}, output {position}"
        if wanted.dtype.kind in "fc":
            tolerance = {16: 2e-3, 32: 1e-5, 64: 1e-12}[np.finfo(wanted.dtype).bits]
            np.testing.assert_allclose(
                found, wanted, 2 * tolerance, tolerance / 2, err_msg=where, strict=True
            )
        else:
            np.testing.assert_array_equal(found, wanted, where, strict=True)


@pytest.mark.parametrize("suffix", ["", ".full"], ids=["defaults_left_out", "all_attributes"])
def test_each_kernel_gives_what_tensorflow_does_twice_in_a_row(folder, recorded, suffix):
    for name, runs in recorded["cases"].items():
        interpreter = edgeagent.Interpreter(folder / f"{name}{suffix}.tflite", backend="numpy")
        for expected in runs:
            assert_same(infer(interpreter), expected, name)
        assert "TensorFlow" not in interpreter.evidence.runtime


def test_every_kernel_has_a_case(folder, recorded):
    models = (ModelFile.open(folder / f"{name}.tflite").read() for name in recorded["cases"])
    tested = {node.op.removeprefix(PREFIX) for model in models for node in model.subgraphs[0].nodes}
    assert OPERATORS.keys() - tested == NOT_IN_TENSORFLOW


def test_an_installed_tensorflow_runs_what_the_numpy_kernels_lack(recorded, beside_tensorflow):
    assert recorded["borrowed"]
    for name, expected in recorded["borrowed"].items():
        for runs in beside_tensorflow[name]:
            for actual, wanted in zip(runs, expected, strict=True):
                assert_same(map(array_of, actual), wanted, name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("operator", "Digamma .*no such operator"),
        ("unit", "unit = 'UTF8_CHAR'"),
        ("pattern", "pattern = "),
        ("list", "AddN .*tensor lists"),
    ],
)
def test_without_tensorflow_they_are_refused_by_name(folder, recorded, name, cause):
    with pytest.raises(RuntimeError, match=cause):
        edgeagent.Interpreter(folder / f"borrowed_{name}.tflite").allocate_tensors()


def test_a_tensorflow_that_does_not_load_is_named(folder, recorded, tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text("raise AttributeError('no _tf_api_names')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RuntimeError, match=r"does not load beside numpy .*no _tf_api_names.*extra"):
        edgeagent.Interpreter(folder / "borrowed_operator.tflite").allocate_tensors()


@pytest.mark.parametrize("backend", ["cpu", "builtin", "numpy"])
def test_a_keras_lstm_with_tensor_lists_takes_any_batch_and_length(folder, recorded, backend):
    ops = {
        node.op for graph in ModelFile.open(folder / "lstm.tflite").read().subgraphs for node in graph.nodes
    }
    assert {"WHILE", "CUSTOM:FlexTensorListSetItem"} <= ops
    interpreter = edgeagent.Interpreter(folder / "lstm.tflite", backend=backend)
    for steps, expected in recorded["lstm"]:
        assert_same(infer(interpreter, [array_of(steps)]), expected)


def test_the_reference_for_later_releases_uses_tensorflow_for_every_flex_node(recorded, beside_tensorflow):
    outputs, notes = beside_tensorflow["joined"]
    assert_same(map(array_of, outputs), recorded["lstm"][1][1])
    assert [note for note in notes if "Flex" in note and "TensorFlow" in note and "numpy" not in note]


@pytest.mark.phone
def test_the_lstm_deploys_and_runs_on_a_phone(folder, recorded, shared_phone):
    steps, (expected,) = recorded["lstm"][1]
    inputs, model = {"steps": array_of(steps)}, folder / "lstm.tflite"
    with shared_phone.connect() as phone:
        unchecked = phone.deploy(model, name="flex_lstm", backend="cpu", threads=1).chosen
        (outputs,) = phone.run("flex_lstm", inputs).outputs
        checked = phone.deploy(
            model, name="flex_lstm", backend="cpu", threads=1, inputs=inputs, expected=array_of(expected)
        ).chosen
    assert (unchecked.verdict, checked.verdict) == ("inconclusive", "pass")
    assert 0 < checked.delegated_nodes < checked.total_nodes
    assert_same(outputs.values(), [expected])
