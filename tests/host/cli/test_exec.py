import subprocess
import sys
import textwrap

import numpy as np
import pytest

from edgeemulator.drivers import build_library
from support.devices import run_edge
from support.graphs import assert_close, chain, infer, rows, stock


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "my script.py").write_text(textwrap.dedent(text))
        return tmp_path / "my script.py"

    return write


def test_a_script_gets_its_arguments_and_files_and_gives_its_status(any_device, script, tmp_path):
    file = chain("dense", "TANH")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/m.tflite").write_bytes(file.data)
    (tmp_path / "helper.py").write_text("STATUS = 7")
    np.save(tmp_path / "x.npy", rows(1))
    path = script("""
        import sys, numpy, edgeagent, helper
        print(sys.argv[1:])
        for backend in ("cpu", "numpy"):
            interpreter = edgeagent.Interpreter("models/m.tflite", backend=backend)
            interpreter.allocate_tensors()
            interpreter.set_tensor(0, numpy.load("x.npy"))
            interpreter.invoke()
            numpy.save(backend, interpreter.get_tensor(3))
        print("done", file=sys.stderr)
        sys.exit(helper.STATUS)
    """)
    pushed = ["--push", "models", "--push", "helper.py", "--push", tmp_path / "x.npy"]
    arguments = ["a b", "$HOME;'", "--out", ""]
    ran = run_edge(
        "exec",
        path,
        *pushed,
        "-d",
        any_device.name,
        "--out",
        "results",
        "--",
        *arguments,
        cwd=tmp_path,
        expect=7,
    )
    assert ran.stdout == f"{arguments}\n"
    assert "done" in ran.stderr.splitlines()
    results = sorted((tmp_path / "results").iterdir())
    assert [result.name for result in results] == ["cpu.npy", "numpy.npy"]
    assert_close(map(np.load, results), infer(stock(file), [rows(1)]) * 2)


@pytest.mark.gpu
@pytest.mark.phone
def test_a_script_can_use_the_phones_accelerators_and_a_plugin(shared_phone, script, tmp_path):
    (tmp_path / "dynamic.tflite").write_bytes(chain("ADD", "TANH", "where", shape=(2, 4)).data)
    (tmp_path / "static.tflite").write_bytes(chain("ADD", "TANH", shape=(2, 4)).data)
    path = script("""
        import sys, numpy, edgeagent
        plugin = edgeagent.load_delegate("./" + sys.argv[1])
        for name, keywords in (
            ("dynamic", {"backend": "gpu:fp32"}),
            ("static", {"backend": "nnapi:standin-npu"}),
            ("static", {"experimental_delegates": [plugin]}),
        ):
            interpreter = edgeagent.Interpreter(name + ".tflite", **keywords)
            interpreter.allocate_tensors()
            interpreter.set_tensor(0, numpy.ones((2, 4), "float32"))
            interpreter.invoke()
            output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
            print("result", interpreter.evidence.nodes, f"{output[0, 0]:.3f}")
    """)
    plugin = build_library("plugin")
    pushed = ["--push", tmp_path / "dynamic.tflite", "--push", tmp_path / "static.tflite", "--push", plugin]
    printed = shared_phone.edge("exec", path, plugin.name, *pushed, "--runtime", "classic").stdout
    results = [line for line in printed.splitlines() if line.startswith("result")]
    assert results == ["result [0, 1, 2] 1.160", "result [0] 0.964", "result [0] 0.964"]


def test_output_arrives_while_the_script_runs(shared_local, script, tmp_path):
    path = script("""
        import os, sys, time
        print("waiting")
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
        sys.stdout.buffer.write(bytes(range(256)) * 20_000)
    """)
    command = [sys.executable, "-m", "edgehost", "exec", path, tmp_path / "go", "-d", "local"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"waiting"
        (tmp_path / "go").touch()
        assert process.stdout.read() == bytes(range(256)) * 20_000
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ("1 / 0", 1, 'Traceback (most recent call last):\n  File "my script.py", line 1'),
        ("import os; os.abort()", 134, "died of signal 6"),
        ("import time; time.sleep(60)", 124, "was stopped"),
        ("open('kept', 'w')", 0, "Give --out"),
    ],
)
def test_each_way_to_end_is_told(shared_local, script, text, status, said):
    timeout = 0.5 if status == 124 else 60
    assert said in shared_local.edge("exec", script(text), "--timeout", timeout, expect=status).stderr


def test_a_missing_file_is_refused_before_a_device_is_sought(script):
    assert "no script" in run_edge("exec", "absent.py", expect=2).stderr
    assert "absent.npy" in run_edge("exec", script(""), "--push", "absent.npy", expect=2).stderr
