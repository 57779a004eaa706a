import pytest

from support import corpus
from support.devices import run_edge
from support.graphs import chain


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.tflite").write_bytes(chain("dense", "TANH", "dense", "CUSTOM:MYSTERY", shape=(2, 4)).data)
    return tmp_path / "m.tflite"


def test_a_model_is_described_with_no_device(model):
    described = run_edge("inspect", model, "--json").json
    assert [(port["name"], port["dtype"], port["shape"]) for port in described["inputs"]] == [
        ("t0", "float32", [2, 4])
    ]
    assert described["operators"] == {"FULLY_CONNECTED": 2, "TANH": 1, "CUSTOM:MYSTERY": 1}
    assert described["without_numpy_kernel"] == ["CUSTOM:MYSTERY"]
    assert described["memory"] == {
        "weight_bytes": 128,
        "arena_bytes": 192,
        "variable_bytes": 0,
        "dynamic_tensors": 0,
    }
    assert (described["backends"], described["folded_nodes"]) == ([], 0)


@pytest.mark.phone
def test_each_backends_partitions_are_shown(shared_phone, tmp_path):
    (tmp_path / "m.tflite").write_bytes(chain("ADD", "TANH", "ADD", "ADD", shape=(2, 4)).data)
    lines = shared_phone.edge(
        "inspect", tmp_path / "m.tflite", "--backend", "cpu,nnapi,npu"
    ).stdout.splitlines()
    cpu, nnapi, npu = lines[lines.index("Partitions") + 1 :]
    assert cpu.endswith("4 nodes in 1 partition")
    assert nnapi.endswith("3 nodes in 2 partitions of 1, 2; leaves 1 TANH")
    assert "--npu-libraries" in npu


def test_a_damaged_model_is_named(model):
    model.write_bytes(model.read_bytes()[:300])
    assert "m.tflite is truncated or damaged" in run_edge("inspect", model, expect=2).stderr


@pytest.mark.corpus
def test_a_savedmodel_shows_its_tags_signatures_and_variables():
    text = run_edge("inspect", corpus.path("savedmodel/tf-serving/half_plus_two_cpu")).stdout
    assert "Tags serve" in text
    assert "Signature serving_default" in text
    assert "5 variables" in text
