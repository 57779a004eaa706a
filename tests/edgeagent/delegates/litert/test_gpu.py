"""LiteRT's real GPU delegate, on a software Vulkan driver."""

import os

import numpy as np
import pytest

from edgeagent.arrays import to_value
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, SignatureDef, Tensor
from edgeagent.model.write import write_model
from support import corpus, graphs
from support.child import in_child
from support.classic import assert_right, conv_model, run, run_once, sample
from support.litert import add, delegate, floats, graph_file, numbers, offset_graph, on_gpu
from support.models import dense_model

pytestmark = pytest.mark.gpu


def split_file():
    """The GPU has no ZEROS_LIKE, and takes only the longest run of the other nodes."""
    tensors = [floats(name, 1, 4) for name in "abcde"]
    nodes = [add(0, 0, 1), Node("ZEROS_LIKE", (1,), (2,)), add(2, 0, 3), add(3, 3, 4)]
    return graph_file(tensors, nodes, (0,), (4,))


def test_runs_a_whole_model_and_names_the_driver_each_time():
    model = write_model(conv_model())
    results = on_gpu(lambda: [run_once(delegate("gpu:fp32"), model, sample(model)) for _ in range(2)])
    for outputs, evidence in results:
        assert_right(outputs, model, sample(model))
        assert (evidence.delegated_nodes, evidence.nodes, evidence.api) == (5, [0, 1, 2, 3, 4], "WebGPU")
        assert "SwiftShader" in evidence.driver


def test_a_model_with_a_branch_can_be_resized_after_a_run():
    model, counts = graphs.chain("ADD", "branch"), (1, 3, 5)

    def child():
        with delegate("gpu:fp32").prepare(model) as kernel:
            return [run(kernel, [graphs.rows(count)]) for count in counts]

    for count, outputs in zip(counts, on_gpu(child), strict=True):
        graphs.assert_close(outputs, graphs.infer(graphs.stock(model), [graphs.rows(count)]))


def test_fp16_really_rounds():
    model, x = write_model(Model([offset_graph(0.25, 1, 4)])), numbers(1, 4) + 4096

    def child():
        return [run_once(delegate(backend), model, [x])[0][0] for backend in ("gpu:fp32", "gpu:fp16")]

    exact, rounded = on_gpu(child)
    np.testing.assert_array_equal(exact, x + 0.25)
    assert 0 < np.abs(rounded - exact).max() < 8


def test_a_split_model_has_exact_nodes_refusals_and_a_profile():
    def child():
        gpu, x = delegate("gpu:fp32"), numbers(1, 4)
        offered = gpu.supported_nodes(split_file())
        return offered, *run_once(gpu, split_file(), [x]), gpu.profile(split_file(), None, [to_value(x)])

    offered, outputs, evidence, events = on_gpu(child)
    np.testing.assert_array_equal(outputs[0], numbers(1, 4) * 2)
    assert sorted(offered) == evidence.nodes == [2, 3]
    assert (evidence.delegated_nodes, evidence.total_nodes) == (2, 4)
    assert "ZEROS_LIKE" in evidence.refusals[0]
    steps = [("TfLiteXNNPackDelegate", None), ("ZEROS_LIKE", 1), ("LITERT_WEBGPU", None)]
    assert [(event.name, event.node) for event in events] == steps
    assert "SwiftShader" in evidence.driver


def test_a_model_with_dynamic_tensors_is_refused_each_time_but_its_static_nodes_are_offered():
    tensors = [floats("x", 1, 4), Tensor("shape", "int32", (2,)), *(floats(name, 1, 4) for name in "abc")]
    model = graph_file(tensors, [add(0, 0, 2), Node("RESHAPE", (2, 1), (3,)), add(3, 3, 4)], (0, 1), (4,))

    def child():
        for _ in range(2):
            with pytest.raises(Unsupported, match=r"dynamic tensor.*tensor 3 \(b\)"):
                delegate("gpu:fp32").prepare(model)
        return delegate("gpu:fp32").supported_nodes(model)

    assert on_gpu(child) == {0}


@pytest.mark.parametrize(
    ("op", "cause"), [("ZEROS_LIKE", "took none.*ZEROS_LIKE"), ("CUSTOM:FlexErf", r"FlexErf \(node 0\)")]
)
def test_taking_no_node_is_unsupported(op, cause):
    model = graph_file([floats("x", 4), floats("y", 4)], [Node(op, (0,), (1,))], (0,), (1,))
    with pytest.raises(Unsupported, match=cause):
        on_gpu(lambda: delegate("gpu:fp32").prepare(model))


def test_nodes_taken_in_another_signature_do_not_count():
    refused = offset_graph(1, 4)
    refused.nodes = [Node("ZEROS_LIKE", (0,), (2,))]
    signatures = [SignatureDef(key, number, {"x": 0}, {"y": 2}) for number, key in enumerate("ab")]
    model = write_model(Model([refused, offset_graph(1, 4)], signatures))
    assert on_gpu(lambda: delegate("gpu:fp32").prepare(model, "b").evidence).delegated_nodes == 1
    with pytest.raises(Unsupported, match="took none"):
        on_gpu(lambda: delegate("gpu:fp32").prepare(model, "a"))


def test_no_driver_is_unsupported():
    def child():
        os.environ.update(VK_DRIVER_FILES="", VK_ICD_FILENAMES="/nonexistent")
        delegate("gpu:fp32").prepare(write_model(dense_model()))

    with pytest.raises(Unsupported, match="cannot compile"):
        in_child(child)


def test_another_api_than_the_one_asked_for_is_unsupported():
    with pytest.raises(Unsupported, match="runs on WebGPU, not on opengl"):
        on_gpu(lambda: delegate("gpu:fp32", api="opengl").prepare(write_model(dense_model())))


@pytest.mark.parametrize("cached", [False, True])
def test_stays_on_the_gpu_through_resizes_and_a_refused_one(tmp_path, cached):
    """The first two shapes have as many bytes, which is all that the GPU's cache tells them by."""
    graph = offset_graph(1, 1, 2, 3, 4)
    graph.outputs = (2, 0)

    def child():
        with delegate("gpu:fp32", tmp_path if cached else None).prepare(
            write_model(Model([graph]))
        ) as kernel:
            for shape in ((1, 2, 3, 4), (1, 3, 2, 4), (1, 2, 3, 5), (1, 7, 5, 4)):
                if shape[-1] != 4:
                    with pytest.raises(Unsupported):
                        run(kernel, [numbers(*shape)])
                    continue
                np.testing.assert_equal(
                    run(kernel, [numbers(*shape)]), [numbers(*shape) + 1, numbers(*shape)]
                )
                assert kernel.evidence.nodes == [0]

    on_gpu(child)


def test_subgraphs_of_equal_sizes_do_not_share_a_cached_program(tmp_path):
    signatures = [SignatureDef(key, number, {"x": 0}, {"y": 2}) for number, key in enumerate("ab")]
    model = write_model(Model([offset_graph(1, 1, 4), offset_graph(2, 1, 4)], signatures))

    def child():
        for key, offset in (("a", 1), ("b", 2)) * 2:
            with delegate("gpu:fp32", tmp_path).prepare(model, key) as kernel:
                np.testing.assert_array_equal(run(kernel, [numbers(1, 4)])[0], numbers(1, 4) + offset)

    on_gpu(child)


@pytest.mark.corpus
def test_offers_as_many_nodes_as_it_was_seen_to_take():
    rows = [row for row in corpus.table("GPU_OBSERVED.tsv") if row["backend"] == "gpu32"]
    seen = {row["path"]: int(row["gpu_nodes"]) for row in rows if row["gpu_nodes"].isdigit()}
    aborts = ModelFile.open(corpus.model("yamnet_audio_classifier_with_metadata"))

    def child():
        gpu = delegate("gpu:fp32")
        assert 15 in gpu.supported_nodes(aborts)
        return {path: len(gpu.supported_nodes(ModelFile.open(corpus.path(path)))) for path in seen}

    assert on_gpu(child) == seen
