import math
import re

import numpy as np
import pytest

from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile
from support import corpus
from support.campaign import campaign
from support.faults import REAL_FAULTS, FaultyDevice, Plant
from support.models import chain, dense_model, overflowing_model, saved

LAYERS = 40


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return saved(dense_model(layers=LAYERS), tmp_path_factory.mktemp("deep"))


def nodes_of(result):
    return [culprit["node"] for culprit in result.culprits]


@pytest.mark.parametrize(("kind", "verdict"), [("zeros", "wrong"), ("crash", "crash"), ("hang", "timeout")])
def test_one_fault_takes_few_runs(local, deep, kind, verdict):
    device = FaultyDevice(local, Plant(37, kind))
    (result,) = device.diagnose(deep, backend="gpu:fp32", fresh=True).results
    assert (result.verdict, nodes_of(result)) == (verdict, [37])
    assert result.trials == device.runs <= 2 * math.log2(LAYERS) + 6
    assert "node 37 (FULLY_CONNECTED)" in result.reason
    assert "float32 [1, 8]" in result.reason
    assert "Confirmed" in result.reason


def test_several_faults_of_several_kinds(local, deep):
    plants = Plant(3, "crash"), Plant(30, "swap"), Plant(38, "scale")
    (result,) = FaultyDevice(local, *plants).diagnose(deep, backend="gpu:fp32", fresh=True).results
    assert nodes_of(result) == [3, 30, 38]


def test_a_fault_that_needs_two_nodes(local, deep):
    device = FaultyDevice(local, Plant(35, "zeros", only_after=34))
    (result,) = device.diagnose(deep, backend="gpu:fp32", fresh=True).results
    assert [culprit["nodes"] for culprit in result.culprits] == [[34, 35]]


def test_layers_show_where_the_error_starts(local, deep):
    (result,) = (
        FaultyDevice(local, Plant(36, "scale"))
        .diagnose(deep, backend="gpu:fp32", layers=True, fresh=True)
        .results
    )
    errors = [layer["relative_l2"] for layer in result.layers]
    assert len(errors) == LAYERS
    assert max(errors[:36]) < 1e-5
    assert errors[36] == pytest.approx(0.1, rel=1e-3)


def test_fix_never_touches_the_users_file_and_fails_without_a_rewrite(local, deep, tmp_path):
    with pytest.raises(InputError, match="overwrite"):
        local.diagnose(deep, fix=deep)
    device = FaultyDevice(local, Plant(39, "zeros"))
    report = device.diagnose(deep, backend="gpu:fp32", fix=tmp_path / "fixed.tflite", fresh=True)
    assert report.exit_status == 1
    assert not (tmp_path / "fixed.tflite").exists()


@pytest.mark.gpu
def test_overflow_is_imprecise_and_names_the_value(local, tmp_path):
    single, half = local.diagnose(saved(overflowing_model(), tmp_path), backend="gpu").results
    assert (single.verdict, single.culprits) == ("pass", [])
    assert (half.verdict, nodes_of(half)) == ("imprecise", [1])
    value = re.search(r"node 1 \(FULLY_CONNECTED\) overflows float16 with (\S+):", half.reason)[1]
    assert 65504 < abs(float(value)) <= 90_000


@pytest.mark.gpu
def test_underflow_is_imprecise_and_names_the_value(local, tmp_path):
    path, inputs = saved(chain(("RSQRT",), shape=(1, 4)), tmp_path), np.float32([[1e-9, 1, 2, 3]])
    (result,) = local.diagnose(path, backend="gpu:fp16", inputs=inputs).results
    assert result.verdict == "imprecise"
    assert "node 0 (RSQRT) underflows float16 with 1e-09" in result.reason


@pytest.mark.gpu
def test_layers_of_a_model_that_starts_on_the_cpu(local, tmp_path):
    path = saved(chain(("PAD", np.zeros((2, 2), np.int32)), ("TANH",), ("NEG",)), tmp_path)
    (result,) = local.diagnose(path, backend="gpu:fp32", layers=True).results
    assert [layer["op"] for layer in result.layers][-2:] == ["TANH", "NEG"]


def test_a_model_without_nodes_has_no_layers(local, tmp_path):
    (result,) = local.diagnose(saved(chain(), tmp_path), backend="cpu", layers=True).results
    assert (result.verdict, result.layers) == ("pass", [])


@pytest.mark.corpus
@pytest.mark.parametrize(
    "name", ["pretrainedResnet", "face_detection_short_range", "kws_ref_model", "vww_96_int8"]
)
def test_a_short_campaign(local, name):
    clean, *outcomes = campaign(local, corpus.model(name), count=4, seed=1)
    assert (clean.verdict, len(outcomes)) == ("pass", 4)
    for outcome in outcomes:
        assert outcome.is_caught and outcome.is_traced and outcome.trials <= outcome.allowed_trials


@pytest.mark.gpu
@pytest.mark.corpus
@pytest.mark.parametrize("name", REAL_FAULTS)
def test_a_real_fault_is_named_shown_and_fixed(local, tmp_path, name):
    path, fixed = corpus.model(name), tmp_path / "fixed.tflite"
    broken, mended = local.diagnose(path, backend="gpu:fp32", out=tmp_path, fix=fixed, fresh=True).results
    assert broken.verdict in ("wrong", "crash")
    # Each of the sparse model's many sparse convolutions is wrong.
    assert nodes_of(broken)[: 1 if "sparse" in name else None] == REAL_FAULTS[name]

    shown = broken.culprits[0]
    (alone,) = local.compare(shown["model"], backend="gpu:fp32", inputs=shown["inputs"], fresh=True).results
    assert alone.verdict == broken.verdict

    assert mended.verdict == "pass"
    assert mended.delegated_nodes >= (broken.delegated_nodes or 1)
    original, rewritten = ModelFile.open(path), ModelFile.open(fixed)
    assert rewritten.signature() == original.signature()
    assert rewritten.attachments() == original.attachments()
    assert rewritten.read().metadata == original.read().metadata


@pytest.mark.gpu
@pytest.mark.corpus
def test_the_command_lists_refused_nodes(shared_local, tmp_path):
    ran = shared_local.edge(
        "diagnose", corpus.model("movie_review"), "--backend", "gpu:fp32", "--json", cwd=tmp_path
    )
    (result,) = ran.json["results"]
    (refused,) = result["refused"]
    assert (result["verdict"], refused["op"], refused["nodes"]) == ("pass", "GATHER", [0])
    assert "GATHER" in refused["reason"]
    assert not list(tmp_path.iterdir())
