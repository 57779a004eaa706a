import os
import zipfile
from pathlib import Path

import pytest

from edgeagent.errors import DeviceError, InputError, Unsupported
from edgeagent.plan import Config, Cut, Part, Plan
from edgehost.provision import erase
from edgehost.provision.bundle import Bundle, File
from support.devices import connection_to, plan_for

CPU = Config("cpu")


@pytest.fixture
def local(fresh_local):
    with connection_to("local") as connection:
        yield connection


def aar(path, *names, abi="x86_64"):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(f"jni/{abi}/{name}", f"{path.name} {name}")
            archive.writestr(f"jni/armeabi-v7a/{name}", "another ABI")
    return path


def listing(folder):
    return sorted(path.name for path in Path(folder).glob("*.so"))


@pytest.mark.phone
def test_each_plan_gets_its_parts_and_asking_again_is_free(shared_phone):
    cases = [
        (plan_for("gpu:fp16"), {"litert"}),
        (plan_for("cpu", "classic"), {"classic"}),
        (plan_for("gpu:fp32", "classic"), {"classic", "classic-gpu"}),
        (plan_for("nnapi:any"), {"classic"}),
        (plan_for("external:/vendor/lib64/libon_the_phone.so"), {"classic"}),
        (plan_for("numpy"), {"schema", "numpy"}),
        (Plan("", (Part(CPU),), cut=Cut((0,))), {"litert", "schema"}),
        (Plan("", (Part(CPU, (0,)), Part(Config("gpu:fp32")))), {"litert", "schema", "numpy"}),
    ]
    with connection_to() as connection:
        assert [set(connection.folders(plan)) for plan, _ in cases] == [parts for _, parts in cases]
        sent = connection.bytes_sent
        assert [set(connection.folders(plan)) for plan, _ in cases] == [parts for _, parts in cases]
        assert connection.bytes_sent == sent


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (plan_for("nnapi"), "no NNAPI"),
        (plan_for("npu"), "--npu-libraries"),
        (plan_for("cpu", "classic"), "--runtime"),
    ],
)
def test_what_a_computer_lacks_is_unsupported(local, plan, words):
    with pytest.raises(Unsupported, match=words):
        local.folders(plan)


def test_a_computer_holds_litert_by_hash_and_has_its_own_numpy(local):
    folders = local.folders(plan_for("cpu"), ["numpy", "schema"])
    assert list(folders) == ["litert"]
    assert Path(folders["litert"]).parent == Path(os.environ["EDGE_HOME"], "device/parts")
    assert Path(folders["litert"], "VERSION").read_text() == "2.2.0"


def test_clean_leaves_the_users_own_files_and_spares_a_live_agent(local):
    home = Path(os.environ["EDGE_HOME"])
    (home / "notes.txt").touch()
    with pytest.raises(DeviceError, match="Another edge command"):
        erase(local.transport)
    local.erase()
    assert os.listdir(home) == ["notes.txt"]


def test_an_apps_aar_with_the_gpu_aar_beside_it(local, tmp_path):
    runtime = aar(tmp_path / "tensorflow-lite-2.16.1.aar", "libtensorflowlite_jni.so", abi=local.info.abi)
    assert local.supply({"runtime": runtime}) == "classic"
    with pytest.raises(Unsupported, match="beside it"):
        local.folders(plan_for("gpu:fp32", "classic"))

    for version in ("2.9.0", "2.16.1"):
        aar(
            tmp_path / f"tensorflow-lite-gpu-{version}.aar",
            "libtensorflowlite_gpu_jni.so",
            abi=local.info.abi,
        )
    local.supply({"runtime": runtime})
    folders = local.folders(plan_for("gpu:fp32", "classic"))
    assert "gpu-2.16.1" in Path(folders["classic-gpu"], "libtensorflowlite_gpu_jni.so").read_text()

    assert local.supply({}) is None
    with pytest.raises(Unsupported):
        local.folders(plan_for("cpu", "classic"))


def test_a_newer_litert_takes_its_accelerator_from_beside_it(local, tmp_path):
    aar(tmp_path / "litert-gpu-2.3.2.aar", "libLiteRtClGlAccelerator.so", abi=local.info.abi)
    assert (
        local.supply({"runtime": aar(tmp_path / "litert-2.3.2.aar", "libLiteRt.so", abi=local.info.abi)})
        == "litert"
    )
    folder = local.folders(plan_for("cpu"))["litert"]
    assert listing(folder) == ["libLiteRt.so", "libLiteRtClGlAccelerator.so"]
    assert Path(folder, "VERSION").read_text() == "2.3.2"


def test_files_that_are_no_runtime_are_named(local, tmp_path):
    whole = aar(tmp_path / "whole.aar", "libLiteRt.so", abi=local.info.abi).read_bytes()
    (tmp_path / "cut.aar").write_bytes(whole[:50])
    cases = {
        tmp_path / "absent.aar": "is no file",
        tmp_path / "cut.aar": "not a whole zip",
        aar(tmp_path / "other.aar", "libLiteRt.so", abi="riscv64"): "built for riscv64",
        aar(tmp_path / "api.aar"): "holds no runtime",
    }
    for path, words in cases.items():
        with pytest.raises(InputError, match=words):
            local.supply({"runtime": path})


def test_npu_libraries_are_flattened_and_named_by_content(local, tmp_path):
    for path in ("arm64/libLiteRtDispatch_Vendor.so", "dsp/unsigned/libSkel.so", "README.md", "._libSkel.so"):
        (tmp_path / "npu" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "npu" / path).write_text("one")
    local.supply({"npu": tmp_path / "npu"})
    first = local.folders(plan_for("npu"))["npu"]
    assert listing(first) == ["libLiteRtDispatch_Vendor.so", "libSkel.so"]

    (tmp_path / "npu/dsp/unsigned/libSkel.so").write_text("two")
    local.supply({"npu": tmp_path / "npu"})
    assert local.folders(plan_for("npu"))["npu"] != first

    (tmp_path / "npu/libSkel.so").write_text("six")
    with pytest.raises(InputError, match="one vendor and one chip"):
        local.supply({"npu": tmp_path / "npu"})


def test_a_damaged_cache_is_packed_again(local, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))
    bundle = Bundle("flex", "f" * 64, lambda: [File("libx.so", b"sound bytes")], cached=True)
    with bundle.packed() as packed:
        path, content = Path(packed.name), packed.read()
    path.write_bytes(content.replace(b"sound", b"wrong"))
    assert Path(local.install(bundle), "libx.so").read_bytes() == b"sound bytes"
