"""Google's NNAPI delegate, on the stand-in driver."""

import numpy as np
import pytest

from edgeagent.arrays import to_value
from edgeagent.delegates import Environment
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgeemulator.drivers import Accelerator
from support import corpus
from support.classic import (
    assert_right,
    conv_model,
    delegate,
    run,
    run_once,
    sample,
    stock_outputs,
    with_nnapi,
)
from support.models import dense_model

PHONE = [
    Accelerator("npu"),
    Accelerator("dsp", "other", "refuse", "CONV_2D"),
    Accelerator("lazy", "gpu", "refuse"),
]


def on_phone(environment, backend, model, accelerators=PHONE, **options):
    return with_nnapi(
        lambda: run_once(delegate(environment, backend, **options), model, sample(model)), accelerators
    )


def test_accelerators_are_listed_without_the_runtime():
    listed = with_nnapi(delegate(Environment(), "nnapi").describe, PHONE)["accelerators"]
    assert listed[0] == {"name": "npu", "type": "accelerator", "version": "stand-in 1", "feature_level": 30}
    assert [(found["name"], found["type"]) for found in listed[1:]] == [
        ("dsp", "other"),
        ("lazy", "gpu"),
        ("nnapi-reference", "cpu"),
    ]


@pytest.mark.parametrize(
    ("backend", "nodes"), [("nnapi", [0, 1, 4]), ("nnapi:npu", [0, 1, 4]), ("nnapi:dsp", [1, 4])]
)
def test_a_sound_driver_is_right_and_its_nodes_are_counted(environment, model, backend, nodes):
    outputs, evidence = on_phone(environment, backend, model)
    assert_right(outputs, model, sample(model))
    assert (evidence.nodes, evidence.delegated_nodes, evidence.total_nodes) == (nodes, len(nodes), 5)
    assert evidence.api == "NNAPI"
    assert ("npu (accelerator, stand-in 1)" in evidence.driver) == (backend != "nnapi:dsp")
    assert with_nnapi(lambda: delegate(environment, backend).supported_nodes(model), PHONE) == set(nodes)


@pytest.mark.parametrize(
    ("backend", "accelerators", "reason"),
    [
        ("nnapi:lazy", PHONE, "lazy took none"),
        ("nnapi:nnapi-reference", PHONE, "not an accelerator"),
        ("nnapi:tpu", PHONE, "Choose from npu, dsp, lazy"),
        ("nnapi", [], "no NNAPI accelerator"),
        ("nnapi", [Accelerator(fault="refuse")], "took none"),  # Although nnapi-reference would.
    ],
)
def test_the_cpu_never_counts_as_acceleration(environment, model, backend, accelerators, reason):
    with pytest.raises(Unsupported, match=reason):
        on_phone(environment, backend, model, accelerators)


def test_a_device_without_nnapi():
    with pytest.raises(Unsupported, match="Cannot load NNAPI"):
        delegate(Environment(), "nnapi").describe()


def test_fp16_reaches_the_driver(environment, model):
    (output,), _ = on_phone(environment, "nnapi", model, fp16="true")
    (expected,) = stock_outputs(model, sample(model))
    np.testing.assert_array_equal(output, output.astype(np.float16))
    assert 1e-5 < np.linalg.norm(output - expected) / np.linalg.norm(expected) < 1e-2
    with pytest.raises(InputError, match="true or false"):
        on_phone(environment, "nnapi", model, fp16="maybe")


def test_xnnpack_runs_what_is_left(environment, model):
    inputs = [to_value(array) for array in sample(model)]
    events = with_nnapi(lambda: delegate(environment, "nnapi").profile(model, None, inputs))
    partitions = [event.name for event in events if event.name.startswith("TfLite")]
    assert partitions == ["TfLiteNnapiDelegate", "TfLiteXNNPackDelegate", "TfLiteNnapiDelegate"]


def test_resizing_keeps_the_accelerator(environment, model):
    batches = [[np.random.default_rng(size).random((size, 8, 8, 4), np.float32)] for size in (3, 1)]

    def run_batches():
        with delegate(environment, "nnapi").prepare(model) as kernel:
            with pytest.raises(Unsupported):
                run(kernel, [np.zeros((1, 8, 8, 3), np.float32)])
            return [(run(kernel, arrays), kernel.evidence.nodes) for arrays in batches]

    for arrays, (outputs, nodes) in zip(batches, with_nnapi(run_batches), strict=True):
        assert_right(outputs, model, arrays)
        assert nodes == [0, 1, 4]


def test_an_app_gets_three_partitions_but_all_are_offered(environment):
    graph = dense_model(layers=9)
    for node in graph.subgraphs[0].nodes[1::2]:
        node.op, node.inputs, node.options = "TANH", node.inputs[:1], None
    model = write_model(graph)
    outputs, evidence = on_phone(environment, "nnapi", model)
    assert_right(outputs, model, sample(model))
    assert evidence.delegated_nodes == 3
    assert with_nnapi(lambda: delegate(environment, "nnapi").supported_nodes(model)) == {0, 2, 4, 6, 8}


def test_a_dynamic_model_is_refused_but_its_static_nodes_are_offered(environment):
    graph = conv_model()
    main = graph.subgraphs[0]
    main.inputs += (main.add_tensor(Tensor("size", "int32", (2,))),)
    main.nodes[3].inputs = (main.nodes[3].inputs[0], main.inputs[1])
    main.tensors.append(Tensor("where", "int64", (1, 2), shape_signature=(-1, 2)))
    main.nodes.append(Node("WHERE", main.outputs, (len(main.tensors) - 1,)))
    main.outputs = main.nodes[-1].outputs
    model = write_model(Model([main]))
    with pytest.raises(Unsupported, match="settled at run time"):
        on_phone(environment, "nnapi", model)
    assert with_nnapi(lambda: delegate(environment, "nnapi").supported_nodes(model)) == {0, 1}


def test_nodes_of_another_signature_are_no_acceleration(environment):
    tensors = [Tensor(name, "float32", (1, 8)) for name in "xy"]
    plain = Subgraph(tensors, [Node("TANH", (0,), (1,))], (0,), (1,))
    graph = dense_model()
    graph.subgraphs.append(plain)
    graph.signatures.append(SignatureDef("plain", 1, {"x": 0}, {"y": 1}))
    model = write_model(graph)
    assert on_phone(environment, "nnapi", model)[1].delegated_nodes == 2
    with pytest.raises(Unsupported, match="took none"):
        with_nnapi(lambda: delegate(environment, "nnapi").prepare(model, "plain"))


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("stem", "nodes"), [("pretrainedResnet", 13), ("vww_96_float", 28), ("hello_world_float", 3)]
)
def test_real_models(environment, stem, nodes):
    model = ModelFile.open(corpus.model(stem))
    outputs, evidence = on_phone(environment, "nnapi", model)
    assert_right(outputs, model, sample(model))
    assert evidence.delegated_nodes == nodes
