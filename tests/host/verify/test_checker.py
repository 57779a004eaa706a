import subprocess
import sys

import numpy as np
import pytest

from edgeagent.arrays import to_array, to_value
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeagent.plan import Config, Part, Plan
from edgehost.job import Job
from edgehost.options import Options
from edgehost.verify import Checker
from support import corpus
from support.faults import FaultyDevice, Plant
from support.graphs import Sketch
from support.models import chain, constant, dense_model, saved

GPU = Config("gpu:fp32")


def only(report):
    (result,) = report.results
    return result


def spoiled(change):
    """Wraps a kernel, so that `change(run number, outputs so far)` gives each run's first output."""

    def wrap(kernel):
        run, history = kernel.run, []

        def spoilt(inputs):
            history.append(to_array(run(inputs)[0]).copy())
            return [to_value(change(len(history), history))]

        kernel.run = spoilt
        return kernel

    return wrap


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return saved(dense_model(layers=4), tmp_path_factory.mktemp("dense"))


def test_importing_the_package_loads_no_numpy():
    subprocess.run(
        [sys.executable, "-c", "import sys, edgehost.verify; sys.exit('numpy' in sys.modules)"], check=True
    )


def test_compare_on_the_command_line(any_device, dense):
    (result,) = any_device.edge("compare", dense, "--backend", "cpu", "--json").json["results"]
    assert (result["verdict"], result["inputs"], result["delegated_nodes"]) == ("pass", "synthetic", 4)
    assert result["error"]["relative_l2"] < 1e-6


def test_a_backend_that_is_missing_fails_only_if_asked_for(local, dense):
    report = local.compare(dense, backend="cpu,npu")
    assert [result.verdict for result in report.results] == ["pass", "unsupported"]
    assert report.exit_status == 1


def test_expected_gives_what_numpy_computes(dense):
    job = Job.load(dense, Options())
    with Checker(job) as checker:
        expected = checker.expected()
    graph, value = job.graph.subgraphs[0], to_array(job.samples.items[1].values[0])
    for node in graph.nodes:
        weights, bias = (np.frombuffer(graph.tensors[index].data, np.float32) for index in node.inputs[1:])
        value = value @ weights.reshape(8, 8).T + bias
    np.testing.assert_allclose(expected[1]["output"], value, atol=1e-5)


@pytest.mark.parametrize("backend", ["gpu:fp32", "gpu:fp16"])
def test_two_percent_is_wrong_at_either_precision(local, dense, backend):
    assert only(FaultyDevice(local).compare(dense, backend=backend)).verdict == "pass"
    assert (
        only(FaultyDevice(local, Plant(3, "scale", 1.02)).compare(dense, backend=backend)).verdict == "wrong"
    )


@pytest.mark.parametrize(
    "change",
    [lambda run, outputs: outputs[0], lambda run, outputs: outputs[-1] * (run < 4)],
    ids=["stale", "fails on the repeat"],
)
def test_a_driver_that_is_right_only_at_first_is_wrong(local, dense, change):
    assert (
        only(FaultyDevice(local, wrap=spoiled(change)).compare(dense, backend="gpu:fp32")).verdict == "wrong"
    )


def test_dead_outputs_get_other_inputs_and_else_prove_nothing(local, tmp_path):
    wants_negatives = saved(chain(("NEG",), ("RELU",)), tmp_path)
    assert only(local.compare(wants_negatives, backend="cpu")).verdict == "pass"
    assert (
        only(FaultyDevice(local, Plant(1, "zeros")).compare(wants_negatives, backend="gpu:fp32")).verdict
        == "wrong"
    )
    report = local.compare(
        saved(chain(("MUL", np.float32([0]), schema.MulOptionsT())), tmp_path), backend="cpu"
    )
    assert (only(report).verdict, report.exit_status) == ("inconclusive", 1)


@pytest.mark.parametrize(
    ("plants", "verdict"), [((), "pass"), ((Plant(0, "scale"),), "wrong"), ((Plant(1, "zeros"),), "wrong")]
)
def test_saturated_scores_are_checked_apart_from_the_last_node(local, tmp_path, plants, verdict):
    path = saved(chain(("SUB", np.float32([1000]), schema.SubOptionsT()), ("LOGISTIC",)), tmp_path)
    assert only(FaultyDevice(local, *plants).compare(path, backend="gpu:fp32")).verdict == verdict


def test_saturated_scores_hide_no_fault(local, tmp_path):
    path = saved(
        chain(("ABS",), ("ABS",), ("ADD", np.float32([100]), schema.AddOptionsT()), ("LOGISTIC",)), tmp_path
    )
    assert only(FaultyDevice(local).compare(path, backend="gpu:fp32")).verdict == "pass"
    result = only(FaultyDevice(local, Plant(2, "scale")).diagnose(path, backend="gpu:fp32"))
    assert (result.verdict, [culprit["node"] for culprit in result.culprits]) == ("wrong", [2])


@pytest.mark.parametrize("batch", [4, -1])
def test_the_top_lists_of_a_batch_must_keep_their_places(local, tmp_path, batch):
    sketch = Sketch(shape=(batch, 3))
    scores, values, indices = sketch.input((batch, 16)), sketch.tensor(), sketch.tensor(dtype="int32")
    sketch.builder.add_node("TOPK_V2", [scores, sketch.constant(3)], [values, indices])
    path = saved(sketch.finish(values).read(), tmp_path)
    device = FaultyDevice(local, wrap=spoiled(lambda run, outputs: outputs[-1][::-1]))
    inputs = np.random.default_rng(0).random((4, 16), np.float32)
    assert only(device.compare(path, backend="gpu:fp32", inputs=inputs)).verdict == "wrong"


def test_a_random_operator_is_no_fault(local, tmp_path):
    tensors = [
        Tensor("x", "float32", (4,)),
        constant("shape", np.int32([4])),
        Tensor("dice", "float32", (4,)),
    ]
    nodes = [Node("RANDOM_UNIFORM", (1,), (2,), schema.RandomOptionsT()), Node("NEG", (0,), (3,))]
    model = Model([Subgraph([*tensors, Tensor("minus", "float32", (4,))], nodes, (0,), (2, 3))])
    result = only(local.compare(saved(model, tmp_path), backend="cpu"))
    assert (result.verdict, result.error["unchecked"]) == ("pass", ["dice"])


def test_a_crash_while_timing_is_the_verdict(local, tmp_path):
    job = Job.load(saved(dense_model(seed=5), tmp_path), Options())
    with Checker(job) as checker:
        result = checker.check(
            local, job.plan(Config("cpu")), after=lambda kernel, _: kernel.request("no_such_request")
        )
    assert result.verdict == "crash"


@pytest.mark.corpus
class TestRealModels:
    def test_a_fault_that_the_outputs_hide_is_found_at_its_node(self, local):
        noise = np.random.default_rng(0).integers(-128, 128, (1, 49, 10, 1), np.int8)
        job = Job.load(corpus.model("kws_ref_model"), Options(inputs=noise))
        device = FaultyDevice(local, Plant(2, "swap"))
        with Checker(job) as checker:
            result = checker.check(device, job.plan(GPU))
            hurried = checker.check(device, job.plan(GPU), worth_it=lambda row: False)
        assert (result.verdict, result.culprits[0]["node"]) == ("wrong", 2)
        assert "outputs agree" in result.reason
        assert hurried.verdict == "inconclusive"

    @pytest.mark.parametrize(
        "name", ["mobilenet_v1_0.25_128_quant", "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29"]
    )
    def test_a_cpu_that_rounds_differently_passes(self, local, name):
        """Moving each bias by up to a tenth of a step flips roundings, as another processor's kernels do."""
        job, random = Job.load(corpus.model(name), Options()), np.random.default_rng(0)
        model = job.model.read()
        tensors = model.subgraphs[0].tensors
        for node in model.subgraphs[0].nodes:
            if node.op.endswith("CONV_2D"):
                bias = tensors[node.inputs[2]]
                step = tensors[node.outputs[0]].quantization.scales[0] / bias.quantization.scales[0]
                moved = np.frombuffer(bias.data, np.int32) + step * random.uniform(-0.1, 0.1, bias.shape)
                bias.data = np.rint(moved).astype(np.int32).tobytes()
        other = write_model(model)
        with Checker(job) as checker:
            result = checker.check(local, Plan(other.sha256, (Part(Config("cpu")),)), model=other)
        assert result.verdict == "pass"
        assert result.error["relative_l2"] > 0.03

    def test_state_is_judged_over_a_sequence(self, local):
        def forgetful(kernel):
            run = kernel.run
            kernel.run = lambda inputs: (kernel.reset(), run(inputs))[1]
            return kernel

        path = corpus.model("unidirectional_sequence_lstm")
        assert only(FaultyDevice(local).compare(path, backend="gpu:fp32")).verdict == "pass"
        assert only(FaultyDevice(local, wrap=forgetful).compare(path, backend="gpu:fp32")).verdict == "wrong"

    @pytest.mark.parametrize(("name", "cause"), [("custom_sinh", "Sinh"), ("person_detect", "quantiz")])
    def test_a_model_that_stock_cannot_run_names_the_cause(self, local, name, cause):
        result = only(local.compare(corpus.model(name), backend="cpu"))
        assert result.verdict in ("unsupported", "inconclusive")
        assert cause in result.reason

    @pytest.mark.gpu
    @pytest.mark.parametrize(
        "name", ["pretrainedResnet", "kws_ref_model", "kws_ref_model_float32", "quantizer"]
    )
    def test_sound_models_pass_on_the_gpu(self, local, name):
        local.compare(corpus.model(name), backend="gpu").assert_passed()
