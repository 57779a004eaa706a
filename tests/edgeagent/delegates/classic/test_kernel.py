"""The classic runtime on the CPU, against stock LiteRT."""

import os
import subprocess
import sys

import numpy as np
import pytest

from edgeagent.arrays import to_value
from edgeagent.delegates import Environment, create_delegate
from edgeagent.errors import InputError, ModelError, Unsupported
from edgeagent.model import write
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model, write_model
from edgeagent.plan import Config
from edgeagent.values import Value
from support import classic, corpus
from support.classic import assert_right, delegate, run, run_once, sample, stock_interpreter, stock_outputs
from support.models import constant, dense_model

# Stock LiteRT runs these, and TFLite 2.17.1 does not.
TOO_OLD_FOR = {
    "simple_composite": "too new",
    "static_w8_a16_quantized_k_einsum": "batch_matmul",
    "person_detect": "quantized_dimension",
}
# The XNNPACK of 2.17.1 miscomputes the first, and rounds the dynamic-range weights of the second differently.
XNNPACK_DIFFERS = {"ocr_dr", "kws_ref_model_float32"}


def corpus_model(stem):
    return ModelFile.open(corpus.model(stem))


@pytest.mark.corpus
@corpus.each("stem", corpus.stems(runs=True))
def test_corpus_equals_stock(stem, environment):
    model = corpus_model(stem)
    arrays = sample(model)
    if stem in TOO_OLD_FOR:
        with pytest.raises(Unsupported, match=TOO_OLD_FOR[stem]):
            run_once(delegate(environment, "cpu"), model, arrays)
        return
    backend, kernels = (
        ("builtin", "BUILTIN_WITHOUT_DEFAULT_DELEGATES") if stem in XNNPACK_DIFFERS else ("cpu", "AUTO")
    )
    outputs, _ = run_once(delegate(environment, backend), model, arrays)
    for output, expected in zip(outputs, stock_outputs(model, arrays, kernels), strict=True):
        assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
        if output.dtype.kind == "f":
            assert np.linalg.norm(output - expected) <= 1e-4 * np.linalg.norm(expected) + 1e-6
        else:
            np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("backend", ["cpu", "builtin"])
def test_evidence(environment, model, backend):
    outputs, evidence = run_once(delegate(environment, backend), model, sample(model))
    assert_right(outputs, model, sample(model))
    assert (evidence.nodes, evidence.delegated_nodes, evidence.total_nodes) == ([0, 1, 2, 3, 4], 5, 5)
    assert evidence.runtime == f"classic TFLite {classic.VERSION}"


def test_threads_reach_xnnpack(environment, model):
    before = set(os.listdir("/proc/self/task"))
    with create_delegate(Config("cpu", threads=4, runtime="classic"), environment).prepare(model):
        assert len(set(os.listdir("/proc/self/task")) - before) == 3


@pytest.mark.parametrize("backend", ["cpu", "builtin"])
def test_resizing_back_and_forth(environment, model, backend):
    with delegate(environment, backend).prepare(model) as kernel:
        for batch in (1, 5, 2, 1):
            arrays = [np.random.default_rng(batch).random((batch, 8, 8, 4), np.float32)]
            assert_right(run(kernel, arrays), model, arrays)


def test_a_bad_shape_is_explained_and_harmless(environment, model):
    with delegate(environment, "cpu").prepare(model) as kernel:
        with pytest.raises(Unsupported, match="classic TFLite"):
            run(kernel, [np.zeros((1, 8, 8, 3), np.float32)])
        assert_right(run(kernel, sample(model)), model, sample(model))
        assert kernel.evidence.delegated_nodes == 5


def test_a_model_may_wait_for_its_real_shape(environment):
    graph = Subgraph(inputs=(0,), outputs=(2,), nodes=[Node("RESHAPE", (0, 1), (2,))])
    graph.add_tensor(Tensor("x", "float32", (1,), shape_signature=(-1,)))
    graph.add_tensor(constant("shape", np.array([2, 2], np.int32)))
    graph.add_tensor(Tensor("y", "float32", (2, 2)))
    (output,), _ = run_once(
        delegate(environment, "cpu"), write_model(Model([graph])), [np.arange(4, dtype="f")]
    )
    assert output.tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "value",
    [
        to_value(np.zeros((1, 8, 8, 4), np.int32)),
        to_value(np.zeros((1, 4, 8, 8), np.float32)),
        Value("float32", (1, 8, 8, 4), b"short"),
    ],
)
def test_an_input_that_does_not_fit_is_refused(environment, model, value):
    with delegate(environment, "cpu").prepare(model) as kernel, pytest.raises(InputError, match="image"):
        kernel.write(0, value)


def test_strings_dynamic_outputs_and_a_failed_run(environment):
    graph = Subgraph(
        inputs=(0, 1), outputs=(2,), nodes=[Node("GATHER", (0, 1), (2,), schema.GatherOptionsT())]
    )
    for name, dtype in (("words", "string"), ("picks", "int32"), ("picked", "string")):
        graph.add_tensor(Tensor(name, dtype, (1,), shape_signature=(-1,)))
    words = np.array([b"", b"a\0b", "é".encode() * 5000], object)
    with delegate(environment, "cpu").prepare(write_model(Model([graph]))) as kernel:
        for picks in ([2], [1, 0, 2, 2]):
            assert run(kernel, [words, np.array(picks, np.int32)])[0].tolist() == words[picks].tolist()
        with pytest.raises(Unsupported, match=r"cannot run the model.*GATHER"):
            run(kernel, [words, np.array([3], np.int32)])


@pytest.mark.corpus
@pytest.mark.parametrize("stem", ["multi_signatures", "toy_model_with_kv_cache_multi_signature"])
def test_each_signature_equals_stock(environment, stem):
    (path,) = corpus.path("tflite").glob(f"*/{stem}*.tflite")
    model = ModelFile.open(path)
    stock = stock_interpreter(model)
    with delegate(environment, "cpu").prepare(model) as kernel:
        for definition in reversed(model.signature_defs):
            kernel.select(definition.key)
            arrays = sample(model, signature=definition.key)
            if stem == "multi_signatures":
                arrays = [np.arange(3 + definition.subgraph, dtype=np.float32)]
            named = {port.alias: array for port, array in zip(kernel.signature.inputs, arrays, strict=True)}
            expected = stock.get_signature_runner(definition.key)(**named)
            for port, output in zip(kernel.signature.outputs, run(kernel, arrays), strict=True):
                np.testing.assert_allclose(output, expected[port.alias], atol=1e-5, strict=True)


@pytest.mark.corpus
@pytest.mark.parametrize("stem", ["unidirectional_sequence_lstm", "call_once_mul"])
def test_reset_forgets_variables_and_resources(environment, stem):
    model = corpus_model(stem)
    with delegate(environment, "cpu").prepare(model) as kernel:
        first, second = (run(kernel, sample(model))[0] for _ in range(2))
        kernel.reset()
        assert not np.array_equal(first, second)
        np.testing.assert_array_equal(run(kernel, sample(model))[0], first)


def test_weights_outside_the_flatbuffer(environment, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(write, "MAX_INLINE_BYTES", 0)
        save_model(dense_model(), tmp_path / "outside.tflite")
    model = ModelFile.open(tmp_path / "outside.tflite")
    assert any(buffer.scalar(1, "Q") > 1 for buffer in model.root().tables(4))
    assert_right(run_once(delegate(environment, "cpu"), model, sample(model))[0], model, sample(model))


def test_a_model_too_new_for_the_runtime_is_unsupported(environment):
    graph = dense_model()
    graph.subgraphs[0].nodes[0].version = 99
    with pytest.raises(Unsupported, match=r"too new for the classic TFLite 2\.17\.1.*FULLY_CONNECTED"):
        delegate(environment, "cpu").prepare(write_model(graph))


def test_a_truncated_model_is_a_bad_file(environment, model):
    with pytest.raises(ModelError):
        delegate(environment, "cpu").prepare(ModelFile(model.data[:-1000]))


def test_a_closed_kernel_refuses_and_its_outputs_live_on(environment, model):
    with delegate(environment, "cpu").prepare(model) as kernel:
        outputs = run(kernel, sample(model))
    kernel.close()
    assert_right(outputs, model, sample(model))
    with pytest.raises(InputError, match="closed"):
        kernel.invoke()


def test_a_missing_or_damaged_runtime_is_unsupported(model, tmp_path):
    with pytest.raises(Unsupported, match="not installed"):
        delegate(Environment(), "cpu").prepare(model)
    (tmp_path / "libtensorflowlite_jni.so").write_text("Not a library.")
    with pytest.raises(Unsupported, match="Cannot load the classic runtime"):
        delegate(Environment({"classic": tmp_path}), "cpu").prepare(model)


def test_profiles_name_nodes_and_partitions(environment, model):
    inputs = [to_value(array) for array in sample(model)]
    events = delegate(environment, "builtin").profile(model, None, inputs)
    operators = [node.op for node in model.read().subgraphs[0].nodes]
    assert [(event.node, event.name) for event in events] == list(enumerate(operators))
    assert all(event.elapsed_us > 0 for event in events)
    partition, *inner = delegate(environment, "cpu").profile(model, None, inputs)
    assert (partition.name, partition.node) == ("TfLiteXNNPackDelegate", None)
    assert inner[0].name.startswith("Convolution")


def test_only_the_standard_library_is_imported():
    heavy = "{'numpy', 'flatbuffers', 'ai_edge_litert'}"
    script = f"import sys, edgeagent.delegates.classic; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
