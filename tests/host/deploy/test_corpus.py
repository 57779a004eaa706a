"""Real models, deployed to a virtual phone over adb."""

import numpy as np
import pytest

from edgeagent.arrays import to_array
from edgeemulator import PhoneSpec
from edgehost.job import Job
from edgehost.options import Options
from support import corpus
from support.devices import run_edge
from support.phones import attached_phones
from support.stock import assert_same_outputs, stock_outputs

pytestmark = [pytest.mark.phone, pytest.mark.corpus]

MAIN_MODEL = "mobilenet_v2_1.0_224_quant"
NORMALIZATIONS = {"x/255": "0..1", "0..255": "0..255"}


@pytest.mark.parametrize(("api", "way"), [(28, "direct"), (35, "trampoline")])
def test_the_main_job_on_a_bare_phone(api, way, tmp_path):
    with attached_phones(PhoneSpec(api=api)) as lab:
        report = run_edge("deploy", corpus.model(MAIN_MODEL), "--device", "all", "--json").json
        printed = run_edge(
            "run", MAIN_MODEL, "--inputs", corpus.path("samples/cat.bmp"), "--out", tmp_path
        ).stdout
        assert {launch.way for launch in lab.phones[0].launches} == {way}
    rows = {(row["backend"], row["threads"]): row for row in report["results"]}
    assert rows["cpu", 1]["verdict"] == "pass"
    assert rows["gpu:fp32", 1]["delegated_nodes"] == 66
    (chosen,) = (row for row in report["results"] if row["chosen"])
    fastest_ms = min(row["latency_ms"]["median"] for row in report["results"] if row["verdict"] == "pass")
    assert chosen["latency_ms"]["median"] <= 1.03 * fastest_ms
    assert report["bytes_sent"] > corpus.model(MAIN_MODEL).stat().st_size
    assert printed.startswith("cat: Egyptian cat")
    assert next(iter(np.load(tmp_path / "cat.npz").values())).argmax() == 286


@corpus.each("row", [pytest.param(row, id=row["top1_label"]) for row in corpus.table("KNOWN_ANSWERS.tsv")])
def test_known_answers(shared_phone, row):
    normalize = next((found for text, found in NORMALIZATIONS.items() if text in row["preprocessing"]), None)
    with shared_phone.connect() as phone:
        phone.deploy(corpus.path(row["model"]), name="known", backend="cpu", threads=1).assert_passed()
        report = phone.run("known", corpus.path(row["sample"]), normalize=normalize)
    outputs = list(report.outputs[0].values())
    if "detection" in row["answer_is"]:
        answer = outputs[1][0, 0]
    elif "commonest" in row["answer_is"]:
        answer = np.bincount(outputs[0][outputs[0] > 0]).argmax()
    else:
        answer = outputs[0].argmax()
    assert answer == int(row["top1_index"])
    if report.samples[0]["answers"]:
        assert report.samples[0]["answers"][0]["class"] == answer


@corpus.each("stem", corpus.stems(runs=True))
def test_a_model_that_stock_runs_deploys_and_gives_its_outputs(shared_phone, stem):
    job = Job.load(corpus.model(stem), Options())
    arrays = [to_array(value) for value in job.samples.items[0].values]
    with shared_phone.connect() as phone:
        report = phone.deploy(corpus.model(stem), backend="cpu", threads=1)
        report.assert_passed()
        assert report.chosen.backend == "cpu"
        named = {port.name: array for port, array in zip(job.signature.inputs, arrays, strict=True)}
        (outputs,) = phone.run(stem, named).outputs
    assert_same_outputs(outputs, stock_outputs(corpus.model(stem), arrays))


@pytest.mark.parametrize(
    ("stem", "cause"),
    [
        ("0_subgraphs", "no subgraph"),
        ("custom_sinh", "Sinh"),
        ("sparse_tensor", "FakeOp"),
        ("split_concat_edgetpu", "edgetpu-custom-op"),
        ("person_detect", "quantized_dimension"),
    ],
)
def test_a_model_that_cannot_run_ends_with_its_cause(shared_phone, stem, cause):
    ran = shared_phone.edge("deploy", corpus.model(stem), "--backend", "cpu", "--threads", "1", expect=None)
    assert ran.returncode in (1, 2)
    assert cause in ran.stdout + ran.stderr
    assert "Traceback" not in ran.stdout + ran.stderr


def test_the_builtin_kernels_serve_where_xnnpack_fails(shared_phone):
    with shared_phone.connect() as phone:
        report = phone.deploy(corpus.model("dynamic_shapes"), backend="cpu", threads=1)
    assert (report.results[0].backend, report.results[0].verdict) == ("cpu", "unsupported")
    assert report.chosen.backend == "builtin"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "stem",
    [
        "face_detection_full_range_sparse",
        "micro_speech_quantized",
        "soundstream_encoder",
        "single_fc_bias_sub_channel_weight_only_sym_weight",
        "yamnet_audio_classifier_with_metadata",
    ],
)
def test_an_unrepaired_gpu_fault_leaves_the_earlier_deployment(shared_phone, stem):
    with shared_phone.connect() as phone:
        before = phone.deploy(corpus.model(stem), name="faulty", backend="cpu", threads=1).deployments[0]
        report = phone.deploy(corpus.model(stem), name="faulty", backend="gpu", no_repair=True)
        (after,) = (found for found in phone.status() if found["name"] == "faulty")
    assert report.exit_status == 1
    assert {row.verdict for row in report.results} <= {"wrong", "crash"}
    assert (after["version"], after["backend"]) == (before["version"], "cpu")
