"""The main jobs, on any Android device. `.ci/device-tests` runs this; the suite runs it on a virtual phone."""

import io
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgehost.device.script import Script, run_script
from edgehost.options import Options

MODEL = Path(__file__).parents[1] / "examples/shapes/shapes.tflite"
PICTURE = np.random.default_rng(0).random((1, 32, 32, 1), np.float32)
NAME = "edge-device-test"


def scores(interpreter):
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], PICTURE)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.fixture(scope="module")
def stock():
    return pytest.approx(scores(Interpreter(str(MODEL))), abs=1e-4)


def test_a_deployment_runs_with_and_without_a_host_and_rolls_back(edge_device, stock):
    for backend in ("builtin", "cpu"):
        edge_device.deploy(MODEL, NAME, backend=backend, threads=1).assert_passed()
    assert edge_device.run(NAME, PICTURE).outputs[0]["scores"] == stock
    deployment = edge_device.rollback(NAME)
    assert deployment["backend"] == "builtin"
    command = (
        f"mkdir /data/local/tmp/{NAME} && cd /data/local/tmp/{NAME} && cat >picture.raw && "
        f"{deployment['script']} picture.raw out && ls out; rm -r /data/local/tmp/{NAME}"
    )
    done = edge_device.connection.transport.run(command, [PICTURE.tobytes()])
    edge_device.remove(NAME)
    assert done.stdout.split() == ["picture.npz"], done.stderr


@pytest.mark.parametrize("backend", ["cpu", "numpy"])
def test_the_interpreter_agrees_with_stock_litert(edge_device, stock, backend):
    assert scores(edge_device.interpreter(MODEL, backend=backend)) == stock


def test_the_classic_runtime_is_right(edge_device):
    edge_device.assert_outputs(MODEL, runtime="classic")


def test_a_script_has_numpy(edge_device, tmp_path):
    (tmp_path / "add.py").write_text("import numpy; print(numpy.arange(5).sum())")
    printed = io.BytesIO()
    status = run_script(edge_device, Script.gather(tmp_path / "add.py"), Options(), None, printed, printed)
    assert (status, printed.getvalue()) == (0, b"10\n")
