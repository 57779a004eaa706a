"""What only phones have, against stand-ins: the options passed to LiteRT, and an NPU behind its real dispatcher."""

import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from edgeagent.delegates import Environment, create_delegate
from edgeagent.delegates.litert.runtime import wheel_folder
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, Subgraph
from edgeagent.model.write import save_model, write_model
from edgeagent.plan import Config
from support.child import in_child
from support.classic import run_once
from support.litert import add, delegate, floats, numbers, on_gpu
from support.models import dense_model

HERE = Path(__file__).parent


def build(source, library, *flags):
    library.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", HERE / source, "-o", library, *flags], check=True)
    return library.parent


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    return build("dispatch.c", tmp_path_factory.mktemp("npu é") / "libLiteRtDispatch_StandIn.so")


@pytest.fixture
def record(tmp_path):
    """Prepares a model on the recording library, and gives the lines that it wrote."""
    path, real = tmp_path / "record.txt", wheel_folder()
    flags = [f'-DRECORD_PATH="{path}"', "-Wl,--no-as-needed", f"-L{real}", "-lLiteRt", f"-Wl,-rpath,{real}"]
    folder = build("recorder.c", tmp_path / "litert/libLiteRt.so", *flags)
    (folder / "libLiteRtWebGpuAccelerator.so").symlink_to(real / "libLiteRtWebGpuAccelerator.so")

    def prepare(config, cache=None, **folders):
        def child():
            with suppress(Unsupported):
                backend = create_delegate(config, Environment({"litert": folder, **folders}, cache))
                backend.prepare(write_model(dense_model()))

        on_gpu(child)
        return path.read_text().splitlines()

    return prepare


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("backend", "api", "expected"),
    [
        ("gpu:fp16", "opencl", ["precision = 1", "backend = 1"]),
        ("gpu:fp32", "opengl", ["precision = 2", "backend = 3"]),
    ],
)
def test_the_gpu_is_told_its_precision_and_api(record, tmp_path, backend, api, expected):
    lines = record(Config(backend, threads=3, options={"api": api}))
    environment = [f"tag 22: text {tmp_path / 'litert'}", "tag 24: integer 3", "tag 25: integer 2"]
    assert lines[:9] == [
        *environment,
        "hardware 3",
        "[xnnpack]",
        "num_threads = 3",
        "[gpu_options]",
        *expected,
    ]


@pytest.mark.gpu
def test_the_npu_is_told_its_folders(record, tmp_path, vendor):
    lines = record(Config("npu"), tmp_path / "cache", npu=vendor)
    assert {f"tag 0: text {vendor}", f"tag 1: text {vendor}", "tag 24: integer 5", "hardware 5"} <= set(lines)
    assert any(line.startswith(f"tag 18: text {tmp_path / 'cache'}/") for line in lines)


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_precompiled_model_runs_on_the_npu(tmp_path, vendor, is_whole):
    options = flexbuffers.Dumps({"bytecode_size": 4, "bytecode_offset": 4, "name": "triple"})
    nodes = [Node("CUSTOM:DISPATCH_OP", (0,), (1,), custom_options=options), add(1, 1, 2)][
        : 1 if is_whole else 2
    ]
    graph = Subgraph([floats(name, 4) for name in "xyz"], nodes, (0,), nodes[-1].outputs)
    save_model(Model([graph]), tmp_path / "m.tflite")
    model = ModelFile.open(tmp_path / "m.tflite")
    outputs, evidence = in_child(
        lambda: run_once(delegate("npu", folders={"npu": vendor}), model, [numbers(4)])
    )
    np.testing.assert_array_equal(outputs[0], numbers(4) * (3 if is_whole else 6))
    assert evidence.delegated_nodes == (1 if is_whole else None)
    with pytest.raises(Unsupported, match="DISPATCH_OP"):
        delegate("cpu").prepare(model)


def test_an_npu_that_takes_nothing_or_has_no_libraries_is_unsupported(tmp_path, vendor):
    with pytest.raises(Unsupported, match="NPU took none"):
        in_child(lambda: delegate("npu", folders={"npu": vendor}).prepare(write_model(dense_model())))
    with pytest.raises(Unsupported, match="no libLiteRtDispatch"):
        delegate("npu", folders={"npu": tmp_path})
    with pytest.raises(Unsupported, match="vendor's libraries"):
        delegate("npu")
