"""Python 3.14, the version on phones, with a real libpython under the runner."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator
from edgeemulator.runtime import installed_sources, runtime_lock
from edgeemulator.runtime.cpython import Python
from edgehost.provision.sources import package_folder
from support.devices import run_edge
from support.phones import attached_phones

ENVIRONMENT = Path(sys.prefix, "python3.14")
PACKAGES = ENVIRONMENT / "lib/python3.14/site-packages"
TESTS = Path(__file__).parents[2]
SUITE = "/data/local/tmp/suite"

# The others need a compiler, the corpus or the host's code, or are slow.
AGENT_TESTS = [
    *("test_protocol.py", "test_npy.py", "model", "kernels/test_precision.py", "service/test_process.py"),
    *(f"interpreter/test_{name}.py" for name in ("delegation", "executor", "memory", "interpreter", "mixed")),
    *("delegates/test_log.py", "delegates/litert/test_kernel.py", "delegates/litert/test_operators.py"),
]

can_be_had = shutil.which("micromamba") or shutil.which("python3.14")
pytestmark = [pytest.mark.phone, *([] if can_be_had else [pytest.mark.optin])]


@pytest.fixture(scope="module")
def phone():
    if not (ENVIRONMENT / "ready").exists():
        pytest.skip("There is no Python 3.14 to test with: run `make test-tools`")
    python = (ENVIRONMENT / "bin/python").resolve()
    assert Python.of(python).shared_library
    lock = runtime_lock(installed_sources()._replace(python=python, numpy=PACKAGES / "numpy"))
    with attached_phones(PhoneSpec(nnapi=[Accelerator()])) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_RUNTIME_LOCK", str(lock))
        yield lab.phones[0]


@pytest.fixture(scope="module")
def deployed(phone, small_model):
    backends = "cpu,gpu:fp32,nnapi,numpy"
    return run_edge("deploy", small_model, "--backend", backends, "--threads", "1", "--json").json


def test_every_kind_of_backend_passes(phone, deployed):
    assert deployed["devices"][phone.serial]["python"].startswith("3.14.")
    assert [result["verdict"] for result in deployed["results"]] == ["pass"] * 4


def test_the_script_needs_no_host(phone, deployed):
    np.save(phone.path("/data/local/tmp/x.npy"), np.ones((1, 8), np.float32))
    done = phone.shell(f"{deployed['deployments'][0]['script']} /data/local/tmp/x.npy /data/local/tmp/out")
    assert done.returncode == 0, done.stderr
    assert np.load(phone.path("/data/local/tmp/out/x.npz"))["output"].shape == (1, 8)


def test_the_agents_own_tests_pass_on_the_phone(phone, deployed):
    """They start as a deployment does, on the agent that was installed. pytest and stock LiteRT are added."""
    suite = phone.path(SUITE)
    shutil.copytree(
        PACKAGES, suite / "packages", ignore=shutil.ignore_patterns("pip", "vendors", "tests", "*.pyi")
    )
    for folder in ("edgeagent", "support"):
        shutil.copytree(
            TESTS / folder, suite / "tests" / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for package in ("edgeemulator", "platformdirs"):  # Helpers of the tests import them.
        shutil.copytree(package_folder(package), suite / "packages" / package)
    shutil.copy(TESTS.parent / "pyproject.toml", suite)

    record = json.loads(phone.path(deployed["deployments"][0]["script"]).with_name("1.json").read_bytes())
    variables = {**record["variables"], "TMPDIR": SUITE, "PYTHON_SCRIPT": f"{SUITE}/python"}
    variables["PYTHONPATH"] += f":{SUITE}/packages:{SUITE}/tests"
    launcher = shlex.join(
        ["env", *(f"{name}={value}" for name, value in variables.items()), *record["launcher"]]
    )
    (suite / "python").write_text(f'#!/system/bin/sh\nexec {launcher} "$@"\n')
    (suite / "python").chmod(0o700)
    probe = "import os, sys; print(sys.version_info[:2], sys.platform, hasattr(os, 'posix_spawn'))"
    assert phone.shell(shlex.join([f"{SUITE}/python", "-c", probe])).stdout == "(3, 14) android False\n"

    options = ["-q", "--tb=short", "-p", "support.on_phone", "--hypothesis-profile=ci"]
    options += ["-m", "not (corpus or gpu or phone)", "-k", "not need_no_numpy"]
    files = [f"tests/edgeagent/{name}" for name in AGENT_TESTS]
    done = phone.shell(f"cd {SUITE} && ./python -m pytest {shlex.join([*options, *files])}")
    assert done.returncode == 0, done.stdout + done.stderr
