"""The agent as on a phone: Python 3.14, with a real libpython under the runner."""

import json
import shlex
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator
from edgeemulator.runtime.cpython import Python
from edgehost.provision.sources import package_folder
from support.devices import run_edge
from support.phones import attached_phones

TESTS = Path(__file__).parents[2]
SUITE = "/data/local/tmp/suite"

# The others need a compiler, the corpus or the host's code, or are slow.
AGENT_TESTS = [
    *("test_protocol.py", "test_npy.py", "model", "kernels/test_precision.py", "service/test_process.py"),
    *(f"interpreter/test_{name}.py" for name in ("delegation", "executor", "memory", "interpreter", "mixed")),
    *("delegates/test_log.py", "delegates/litert/test_kernel.py", "delegates/litert/test_operators.py"),
]

# What those tests and their helpers import.
DISTRIBUTIONS = (
    *("ai-edge-litert", "flatbuffers", "numpy", "platformdirs", "hypothesis", "sortedcontainers"),
    *("pytest", "iniconfig", "packaging", "pluggy", "pygments"),
)

pytestmark = pytest.mark.phone


@pytest.fixture(scope="module")
def phone():
    if not Python.of(Path(sys.executable)).shared_library:
        pytest.skip("This Python has no shared libpython")
    with attached_phones(PhoneSpec(nnapi=[Accelerator()])) as lab:
        yield lab.phones[0]


def copy_distribution(name, folder):
    for file in distribution(name).files:
        if not {"..", "vendors", "tests"} & set(file.parts) and file.suffix != ".pyi":
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), folder / file)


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
    for name in DISTRIBUTIONS:
        copy_distribution(name, suite / "packages")
    for folder in ("edgeagent", "support"):
        shutil.copytree(
            TESTS / folder, suite / "tests" / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copytree(package_folder("edgeemulator"), suite / "packages/edgeemulator")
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
