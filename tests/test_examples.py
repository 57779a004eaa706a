"""The sample project, installed as its README says, and the workflows."""

import shutil
import subprocess

import pytest

from support.install import PROJECT, CleanEnvironment, check, copy_project
from support.phones import require_phones

needs_micromamba = (lambda test: test) if shutil.which("micromamba") else pytest.mark.optin


@pytest.mark.phone
def test_the_sample_project_passes_on_two_phones_and_names_a_faulty_node(tmp_path):
    require_phones()
    project = copy_project(tmp_path / "source") / "examples/model-tests"
    environment = CleanEnvironment(tmp_path / "environment")
    environment.install(f"{project}/../..[virtual-nnapi]", project)
    place = {"cwd": project, "env": environment.variables}

    printed = check("pytest", "-n", "2", "-v", **place)
    assert "12 passed" in printed
    passes = [line for line in printed.splitlines() if "PASSED" in line]
    assert len({(line.split()[0], "virtual1" in line) for line in passes}) == 2, (
        "Each phone has its own worker."
    )
    assert {line.split()[0] for line in passes} == {"[gw0]", "[gw1]"}

    command = "pytest", "--edge-device", "virtual:nnapi=miscompute", "-k", "stored and nnapi"
    done = subprocess.run(command, capture_output=True, text=True, **place)
    assert done.returncode == 1
    assert "wrong. node 0 (CONV_2D) is off by 0.5" in done.stdout


@needs_micromamba
def test_the_workflows_pass_actionlint():
    program = shutil.which("actionlint", path=PROJECT / ".venv/actionlint/bin") or shutil.which("actionlint")
    if program is None:
        pytest.skip("actionlint is not installed. `make test-tools` fetches it.")
    workflows = [*PROJECT.glob("examples/workflows/*.yml"), *PROJECT.glob(".github/workflows/*.yml")]
    assert len(workflows) == 3
    check(program, *workflows)
