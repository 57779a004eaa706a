"""`edge compare` with the classic runtime's backends, from the command line to a virtual phone's drivers."""

import zipfile

import pytest

from edgeagent.model.write import save_model
from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator, build_library
from support import classic
from support.devices import Target
from support.phones import attached_phones

pytestmark = pytest.mark.phone

VERDICTS = {None: "pass", "refuse": "unsupported", "crash": "crash", "hang": "timeout", "miscompute": "wrong"}


@pytest.fixture
def model_path(tmp_path):
    save_model(classic.conv_model(), tmp_path / "conv.tflite")
    return tmp_path / "conv.tflite"


def compare(phone, model_path, *arguments, expect=0):
    rows = phone.edge("compare", model_path, "--json", *arguments, expect=expect).json["results"]
    return {row["backend"]: row for row in rows}


def test_each_nnapi_accelerator_gets_its_verdict(model_path):
    accelerators = [Accelerator(fault or "sound", fault=fault) for fault in VERDICTS]
    with attached_phones(PhoneSpec(nnapi=accelerators)) as lab:
        rows = compare(Target(lab.serials[0]), model_path, "--backend", "nnapi", "--timeout", "4", expect=1)
    expected = {f"nnapi:{fault or 'sound'}": verdict for fault, verdict in VERDICTS.items()}
    assert {backend: row["verdict"] for backend, row in rows.items()} == expected
    sound = rows["nnapi:sound"]
    assert (sound["delegated_nodes"], sound["total_nodes"], sound["api"]) == (3, 5, "NNAPI")
    assert "SIGSEGV" in rows["nnapi:crash"]["reason"]
    assert "crashing, as configured" in rows["nnapi:crash"]["reason"]


def test_a_phone_without_nnapi(model_path):
    with attached_phones(PhoneSpec()) as lab:
        row = compare(Target(lab.serials[0]), model_path, "--backend", "nnapi", expect=1)["nnapi"]
    assert row["verdict"] == "unsupported"
    assert "libneuralnetworks.so" in row["reason"]


def test_the_classic_runtime(shared_phone, model_path):
    arguments = ("--runtime", "classic", "--backend", "cpu,gpu:fp32,nnapi", "--gpu-api", "opengl")
    rows = compare(shared_phone, model_path, *arguments)
    counts = {backend: (row["verdict"], row["delegated_nodes"]) for backend, row in rows.items()}
    assert counts == {"cpu": ("pass", 5), "gpu:fp32": ("pass", 1), "nnapi:standin-npu": ("pass", 3)}
    assert {row["runtime"] for row in rows.values()} == {f"classic TFLite {classic.VERSION}"}
    assert rows["gpu:fp32"]["api"] == "OpenGL"


def test_an_apps_own_aar(shared_phone, model_path, tmp_path):
    with zipfile.ZipFile(tmp_path / "app.aar", "w") as aar:
        aar.write(classic.library(), "jni/x86_64/libtensorflowlite_jni.so")
    row = compare(shared_phone, model_path, "--runtime", tmp_path / "app.aar", "--backend", "cpu")["cpu"]
    assert (row["verdict"], row["runtime"]) == ("pass", f"classic TFLite {classic.VERSION}")


@pytest.mark.parametrize(("offset", "verdict", "status"), [("0", "pass", 0), ("0.5", "wrong", 1)])
def test_a_plugin_is_pushed_and_gets_its_options(shared_phone, model_path, offset, verdict, status):
    arguments = ("--backend", f"external:{build_library('plugin')}", "--delegate-option", f"offset={offset}")
    (row,) = compare(shared_phone, model_path, *arguments, expect=status).values()
    assert (row["verdict"], row["delegated_nodes"]) == (verdict, 1)
