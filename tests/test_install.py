"""The built wheel and a git URL each give a product that does the main job."""

import json
import sys
import zipfile

import pytest

from support import corpus
from support.install import CleanEnvironment, check, copy_project
from support.phones import require_phones


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def wheel(source):
    check(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    (built,) = (source / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return CleanEnvironment(tmp_path_factory.mktemp("environment"))


def test_the_wheel_holds_three_packages_and_the_runners(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    packages = {name.split("/")[0] for name in names if ".dist-info" not in name}
    assert packages == {"edgeagent", "edgehost", "edgeemulator"}
    assert wheel.name.endswith("py3-none-any.whl")
    assert {f"edgehost/payload/runners/{abi}/runner" for abi in ("arm64-v8a", "x86_64")} <= set(names)


@pytest.mark.phone
@pytest.mark.corpus
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_edge_does_the_main_job(environment, source, wheel, tmp_path, origin):
    model = corpus.model("mobilenet_v2_1.0_224_quant")
    require_phones()
    environment.install(wheel if origin == "wheel" else f"git+{source.as_uri()}")
    command = "edge", "emulator", "run", "--", "edge", "deploy", model, "--device", "all", "--json"
    report = json.loads(check(*command, cwd=tmp_path, env=environment.variables))
    assert [row["verdict"] for row in report["results"] if row["chosen"]] == ["pass"]
    assert any(row["backend"] == "gpu:fp32" and row["delegated_nodes"] for row in report["results"])
    check(sys.executable, "-m", "pip", "--python", environment.bin / "python", "uninstall", "--yes", "edge")
