"""What the GPU V2 delegate is passed, as a recording stand-in decodes it."""

import ctypes
import json

import pytest

from edgeagent.errors import InputError, Unsupported
from edgeagent.model.write import write_model
from edgeemulator.drivers import install_gpu
from support import classic
from support.classic import assert_right, delegate, run_once, sample
from support.models import dense_model


@pytest.fixture
def run_on_gpu(tmp_path, model):
    def run(backend="gpu:fp32", *, has_opencl=True, cache=None, **options):
        library = install_gpu(tmp_path / "gpu", has_opencl=has_opencl)
        environment = classic.environment(tmp_path, cache, classic_gpu=library.parent)
        outputs, evidence = run_once(delegate(environment, backend, **options), model, sample(model))
        assert_right(outputs, model, sample(model))
        record = ctypes.CDLL(str(library)).StandInGpuRecord
        record.restype = ctypes.c_char_p
        return json.loads(record()), evidence

    return run


@pytest.mark.parametrize(("backend", "priorities"), [("gpu:fp32", [1, 0, 0]), ("gpu:fp16", [2, 3, 1])])
def test_precision(run_on_gpu, backend, priorities):
    options, evidence = run_on_gpu(backend)
    assert options == {
        "is_precision_loss_allowed": -1,
        "inference_preference": 0,
        "priorities": priorities,
        "experimental_flags": 1,
        "max_delegated_partitions": 1,
        "serialization_dir": "",
        "model_token": "",
    }
    assert (evidence.nodes, evidence.delegated_nodes) == ([1], 1)


@pytest.mark.parametrize(
    ("options", "flags", "api"),
    [
        ({}, 1, "OpenCL"),
        ({"api": "opencl"}, 3, "OpenCL"),
        ({"api": "opengl"}, 5, "OpenGL"),
        ({"has_opencl": False}, 1, "OpenGL"),
    ],
)
def test_the_api_is_chosen_and_recorded(run_on_gpu, options, flags, api):
    recorded, evidence = run_on_gpu(**options)
    assert (recorded["experimental_flags"], evidence.api) == (flags, api)


def test_opencl_alone_does_not_fall_back(run_on_gpu):
    with pytest.raises(Unsupported, match="Can not open OpenCL"):
        run_on_gpu(api="opencl", has_opencl=False)


def test_serialization_is_guarded(run_on_gpu, tmp_path):
    cache = tmp_path / "cache"
    options, evidence = run_on_gpu(cache=cache)
    (programs,) = cache.glob("*/*.bin")
    assert (options["experimental_flags"], evidence.cache) == (9, "miss")
    assert (options["serialization_dir"], options["model_token"]) == (
        str(programs.parent),
        programs.parent.name,
    )
    assert run_on_gpu(cache=cache)[1].cache == "hit"
    assert run_on_gpu("gpu:fp16", cache=cache)[1].cache == "miss"
    programs.write_bytes(b"damaged!")
    assert run_on_gpu(cache=cache)[1].cache == "read error"
    assert programs.read_bytes() == b"programs"
    assert run_on_gpu(cache=cache, api="opengl")[0]["model_token"] == ""


@pytest.mark.parametrize(("backend", "options"), [("gpu:fp8", {}), ("gpu:fp16", {"api": "vulkan"})])
def test_bad_choices(run_on_gpu, backend, options):
    with pytest.raises(InputError, match="Use"):
        run_on_gpu(backend, **options)


def test_a_gpu_that_is_missing_or_idle_is_unsupported(environment, tmp_path, model):
    with pytest.raises(Unsupported, match=r"libtensorflowlite_gpu_jni\.so is not installed"):
        delegate(environment, "gpu:fp32").prepare(model)
    with_gpu = classic.environment(tmp_path, classic_gpu=install_gpu(tmp_path / "gpu").parent)
    with pytest.raises(Unsupported, match="The GPU took none"):
        delegate(with_gpu, "gpu:fp32").prepare(write_model(dense_model()))
    assert delegate(with_gpu, "gpu:fp32").supported_nodes(write_model(dense_model())) == set()
