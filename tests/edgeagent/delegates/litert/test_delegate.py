import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from edgeagent.arrays import to_value
from edgeagent.delegates import create_delegate
from edgeagent.delegates.litert import api, runtime
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.graph import Node
from edgeagent.model.write import save_model, write_model
from edgeagent.plan import Config
from support.child import in_child
from support.classic import assert_right, conv_model, run_once, sample
from support.litert import add, delegate, floats, graph_file, numbers, where_file

HERE = Path(__file__).parent


def mixed_file():
    """XNNPACK has no SIGN."""
    tensors = [floats(name, 4) for name in "abcd"]
    return graph_file(tensors, [add(0, 0, 1), Node("SIGN", (1,), (2,)), add(2, 0, 3)], (0,), (3,))


@pytest.mark.parametrize(("backend", "nodes"), [("cpu", [0, 2]), ("builtin", [0, 1, 2])])
def test_evidence_lists_the_nodes(backend, nodes):
    _, evidence = run_once(delegate(backend), mixed_file(), [numbers(4)])
    assert (evidence.nodes, evidence.delegated_nodes, evidence.total_nodes) == (nodes, len(nodes), 3)
    assert evidence.runtime == "LiteRT 2.2.0"


def test_a_profile_has_partitions_their_operators_and_plain_nodes():
    events = delegate().profile(mixed_file(), None, [to_value(numbers(4))])
    assert [event.name for event in events].count("TfLiteXNNPackDelegate") == 2
    assert [(event.name, event.node) for event in events if event.node is not None] == [("SIGN", 1)]
    assert sum("Add" in event.name or "Binary" in event.name for event in events) == 2
    assert [event.start_us for event in events] == sorted(event.start_us for event in events)
    events = delegate("builtin").profile(mixed_file(), None, [to_value(numbers(4))])
    assert [(event.name, event.node) for event in events] == [("ADD", 0), ("SIGN", 1), ("ADD", 2)]


@pytest.mark.parametrize(
    "config",
    [Config("gpu"), Config("cpu:fast"), Config("cpu", 0), Config("gpu:fp16", options={"api": "metal"})],
)
def test_a_setting_that_litert_would_ignore_is_refused(config):
    with pytest.raises(InputError):
        create_delegate(config)


def test_a_missing_library_is_unsupported(tmp_path):
    with pytest.raises(Unsupported, match="libLiteRt"):
        delegate(folders={"litert": tmp_path})
    (tmp_path / api.LIBRARY_NAME).symlink_to(runtime.wheel_folder() / api.LIBRARY_NAME)
    with pytest.raises(Unsupported, match="GPU library is missing"):
        in_child(lambda: delegate("gpu:fp32", folders={"litert": tmp_path}))


def test_works_without_the_calls_that_windows_does_not_export(monkeypatch):
    def child():
        monkeypatch.setattr(api, "_LISTING", (*api._LISTING, "GetNothing"))
        runtime.open_runtime.cache_clear()
        model = write_model(conv_model())
        backend = delegate()
        assert backend.describe()["accelerators"] == []
        assert_right(run_once(backend, model, sample(model))[0], model, sample(model))

    in_child(child)


def test_needs_only_the_standard_library_and_prints_nothing_on_android(tmp_path):
    save_model(conv_model(), tmp_path / "ordinary.tflite")
    (tmp_path / "dynamic.tflite").write_bytes(where_file().data)
    script = """if True:
        import ctypes, pathlib, sys
        sys.platform = "android"
        from edgeagent.delegates import Environment, create_delegate
        from edgeagent.model.file import ModelFile
        from edgeagent.plan import Config
        backend = create_delegate(Config("cpu"), Environment(cache=pathlib.Path("cache")))
        for name in ("ordinary.tflite", "dynamic.tflite"):
            with backend.prepare(ModelFile.open(name)) as kernel:
                kernel.invoke()
                print(kernel.read(0).shape, end="")
        print({"numpy", "flatbuffers", "ai_edge_litert", "edgeagent.model.schema"} & set(sys.modules))
    """
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("(1, 10)(0, 1)set()\n", "")


def test_the_newest_wheel_passes_the_same_tests():
    folder = platformdirs.user_cache_path("edge-tests") / f"newest-litert-{sys.implementation.cache_tag}"
    if not (folder / "ai_edge_litert").exists():
        command = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--upgrade",
            "--target",
            folder,
            "ai-edge-litert",
        ]
        subprocess.run(command, check=True, capture_output=True)
    assert runtime._name(folder / "ai_edge_litert") not in ("LiteRT", "LiteRT 2.2.0")
    files = [HERE / name for name in ("test_kernel.py", "test_operators.py", "test_gpu.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not corpus", *files]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
