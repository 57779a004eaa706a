import json
import subprocess
import sys
from pathlib import Path

import pytest

from edgehost.savedmodel import convert
from edgehost.savedmodel.verify.check import verify
from support import savedmodels, tensorflow


def edge(*arguments):
    command = [Path(sys.executable).with_name("edge"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_json_tells_what_was_written_and_notes_go_to_standard_error(tmp_path):
    model = savedmodels.write_chain(tmp_path / "m", ["Erf", "Neg"])
    done = edge("convert", model, "-o", tmp_path / "m.tflite", "--input-shape", "5,2", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and "Erf became a Flex operator" in done.stderr
    assert report["signatures"]["serving_default"]["outputs"]["y"] == {"dtype": "float32", "shape": [5, 2]}
    assert report["bytes"] == (tmp_path / "m.tflite").stat().st_size


@pytest.mark.parametrize("command", ["convert", "inspect"])
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("variables.data-00001-of-00002", lambda file: file.write_bytes(b"\xaa" + file.read_bytes()[1:])),
        ("variables.data-00000-of-00002", Path.unlink),
        ("variables.index", lambda file: file.write_bytes(file.read_bytes()[:-9])),
    ],
    ids=["flipped", "missing", "truncated"],
)
def test_damage_exits_2_and_names_the_file(tmp_path, command, name, damage):
    model = savedmodels.writable_copy(savedmodels.path("chicago_taxi_estimator_sharded"), tmp_path / "m")
    damage(model / "variables" / name)
    done = edge(command, model, *(["-o", tmp_path / "m.tflite"] if command == "convert" else []))
    assert done.returncode == 2 and name in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_verify_passes_a_right_conversion(tmp_path):
    model = savedmodels.path("kws_ref_model")
    done = edge("convert", model, "-o", tmp_path / "m.tflite", "--tensorflow", tensorflow.python(), "--json")
    (check,) = json.loads(done.stdout)["checks"]
    assert (done.returncode, check["verdict"]) == (0, "pass") and check["relative_l2"] < 1e-5


def test_verify_catches_a_wrong_one(tmp_path):
    conversion = convert(savedmodels.write_chain(tmp_path / "m", ["Sin"]), tmp_path / "m.tflite")
    savedmodels.write_chain(tmp_path / "m", ["Tanh"])
    assert [check.verdict for check in verify(conversion, str(tensorflow.python()))] == ["wrong"]


def test_verify_without_tensorflow_says_so_before_writing(tmp_path):
    done = edge(
        "convert", savedmodels.write_chain(tmp_path / "m", ["Neg"]), "-o", tmp_path / "m.tflite", "--verify"
    )
    assert done.returncode == 2 and "needs TensorFlow" in done.stderr and not (tmp_path / "m.tflite").exists()


def test_other_commands_take_a_savedmodel(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))
    done = edge(
        "compare", savedmodels.path("kws_ref_model"), "--device", "local", "--backend", "cpu", "--json"
    )
    assert [result["verdict"] for result in json.loads(done.stdout)["results"]] == ["pass"]
