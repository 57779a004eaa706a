"""The plugin as users meet it: pytest in another process, on a folder of tests."""

import inspect
import itertools
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest

from edgeagent.model.write import save_model
from edgehost import pytest_plugin
from support.android_sdk import stand_in_sdk
from support.classic import conv_model
from support.install import PROJECT
from support.models import dense_model
from support.phones import require_phones
from support.stock import stock_outputs

PLAIN = "def test_plain(edge_device): pass"


@dataclass
class Case:
    outcome: str
    text: str
    properties: dict


class Project:
    def __init__(self, folder):
        self.folder = folder
        save_model(dense_model(), folder / "dense.tflite")
        save_model(conv_model(), folder / "conv.tflite")

    def pytest(self, source, *flags):
        """Each test's case in the JUnit file, by its name."""
        (self.folder / "test_it.py").write_text("import pytest\n" + textwrap.dedent(source))
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:hypothesispytest",
            "--junitxml",
            "junit.xml",
            *flags,
        ]
        self.done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        cases = {}
        for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase"):
            ending = next((item for item in case if item.tag in ("failure", "error", "skipped")), None)
            properties = {item.get("name"): item.get("value") for item in case.iter("property")}
            outcome = (
                ("passed", "")
                if ending is None
                else (ending.tag, ending.get("message") + (ending.text or ""))
            )
            cases[case.get("name")] = Case(*outcome, properties)
        return cases


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def outcomes(cases):
    return {name: case.outcome for name, case in cases.items()}


def test_it_imports_nothing_more_until_a_test_needs_a_device(project):
    source = """
        import sys
        def test_light():
            loaded = {name for name in sys.modules if name.startswith(("edge", "numpy", "typer", "rich"))}
            assert loaded == {"edgeagent", "edgeagent.errors", "edgehost", "edgehost.pytest_plugin"}
    """
    assert outcomes(project.pytest(source, "--edge-device", "virtual")) == {"test_light": "passed"}


def test_a_missing_device_fails_unless_skipping_is_asked_for(project):
    (case,) = project.pytest(PLAIN, "--edge-device", "R58M").values()
    assert (case.outcome, project.done.returncode) == ("error", 1)
    assert "--edge-skip-missing" in case.text
    cases = project.pytest(PLAIN, "--edge-device", "R58M", "--edge-device", "local", "--edge-skip-missing")
    assert outcomes(cases) == {"test_plain[R58M]": "skipped", "test_plain[local]": "passed"}


def test_a_mistyped_device_is_explained(project):
    project.pytest(PLAIN, "--edge-device", "virtual:phone=2")
    assert project.done.returncode not in (0, 5)
    assert "give some of api=N,phones=N" in project.done.stdout + project.done.stderr


def test_expected_outputs_are_stored_on_request_and_catch_a_changed_model(project):
    source = "def test_it(edge_device): edge_device.assert_outputs('dense.tflite', 'one.npy', 'expected')"
    sample = np.ones((1, 8), np.float32)
    np.save(project.folder / "one.npy", sample)

    def run(*flags):
        return project.pytest(source, "--edge-device", "local", *flags)["test_it[local]"]

    assert "--edge-update" in run().text
    assert run("--edge-update").outcome == "passed"
    with np.load(project.folder / "expected/one.npz") as stored:
        np.testing.assert_allclose(
            stored["output"], stock_outputs(project.folder / "dense.tflite", [sample])["output"], 1e-5
        )
    save_model(dense_model(seed=1), project.folder / "dense.tflite")
    changed = run()
    assert changed.outcome == "failure"
    assert "from the expected outputs" in changed.text


@pytest.fixture(scope="module")
def on_phones(tmp_path_factory):
    require_phones()
    source = """
        @pytest.mark.edge_api(min=29)
        @pytest.mark.edge_backends("cpu", "nnapi")
        def test_outputs(edge_device): edge_device.assert_outputs("conv.tflite")

        @pytest.mark.edge_api(max=28)
        class TestOld:
            @pytest.mark.edge_backends("nnapi", optional=True)
            def test_optional(self, edge_device): edge_device.assert_outputs("conv.tflite")

            @pytest.mark.edge_backends("nnapi")
            def test_required(self, edge_device): edge_device.assert_outputs("conv.tflite")

            def test_closing(self, edge_device): edge_device.close()

            def test_within_limits(self, edge_device):
                edge_device.assert_latency("conv.tflite", p90_ms=1000, runs=10)
                edge_device.assert_memory("conv.tflite", 1000)
                edge_device.assert_delegated("conv.tflite")
                edge_device.compare("dense.tflite", backend="builtin")

            def test_slow(self, edge_device): edge_device.assert_latency("conv.tflite", median_ms=1e-6, runs=10)

            def test_large(self, edge_device): edge_device.assert_memory("conv.tflite", 0.001)

        @pytest.mark.edge_api(34, 34)
        def test_delegation(edge_device): edge_device.assert_delegated("conv.tflite", backend="nnapi")

        @pytest.mark.edge_api(min=35)
        def test_fast_but_wrong(edge_device):
            edge_device.assert_latency("conv.tflite", median_ms=1000, backend="nnapi", runs=10)
    """
    phones = "virtual:api=28,no-gpu", "virtual:api=34,nnapi=sound", "virtual:nnapi=miscompute"
    return Project(tmp_path_factory.mktemp("project")).pytest(
        source, *(f"--edge-device={name}" for name in phones)
    )


@pytest.mark.phone
def test_markers_choose_phones_and_backends(on_phones):
    ran = {name: case.outcome for name, case in on_phones.items() if "has API" not in case.text}
    assert ran == {
        "test_outputs[virtual2-api34-cpu]": "passed",
        "test_outputs[virtual2-api34-nnapi]": "passed",
        "test_outputs[virtual3-api35-cpu]": "passed",
        "test_outputs[virtual3-api35-nnapi]": "failure",
        "test_optional[virtual1-api28-nnapi]": "skipped",
        "test_required[virtual1-api28-nnapi]": "failure",
        "test_closing[virtual1-api28]": "passed",
        "test_within_limits[virtual1-api28]": "passed",
        "test_slow[virtual1-api28]": "failure",
        "test_large[virtual1-api28]": "failure",
        "test_delegation[virtual2-api34]": "failure",
        "test_fast_but_wrong[virtual3-api35]": "failure",
    }


@pytest.mark.phone
@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("test_outputs[virtual3-api35-nnapi]", ["node 0 (CONV_2D) is off by 0.5", "takes no other node"]),
        ("test_fast_but_wrong[virtual3-api35]", ["wrong", "node 4 (FULLY_CONNECTED)"]),
        ("test_delegation[virtual2-api34]", ["took 3 of 5 nodes", "MAX_POOL_2D"]),
        ("test_slow[virtual1-api28]", ["is over 1e-06 ms", "Convolution"]),
        ("test_large[virtual1-api28]", ["is over 0.001 MB"]),
    ],
)
def test_a_failure_reads_like_a_diagnosis(on_phones, name, phrases):
    for phrase in phrases:
        assert phrase in on_phones[name].text


@pytest.mark.phone
def test_results_are_attached_to_junit(on_phones):
    found = on_phones["test_within_limits[virtual1-api28]"].properties
    assert [found[f"edge.{number}.backend"] for number in (1, 2, 3, 4)] == ["cpu", "cpu", "cpu", "builtin"]
    assert float(found["edge.1.median_ms"]) > 0
    assert on_phones["test_outputs[virtual3-api35-nnapi]"].properties["edge.1.verdict"] == "wrong"


@pytest.mark.phone
def test_under_xdist_a_phone_has_one_test_at_a_time(project):
    require_phones()
    source = """
        import os, time
        @pytest.mark.parametrize("number", range(8))
        def test_it(edge_device, number):
            start = time.time()
            time.sleep(0.15)
            with open("spans", "a") as spans:
                print(start, time.time(), os.getpid(), file=spans)
    """
    assert set(outcomes(project.pytest(source, "-n", "2", "--edge-device", "virtual")).values()) == {"passed"}
    spans = sorted(np.loadtxt(project.folder / "spans").tolist())
    assert len({pid for _, _, pid in spans}) == 2
    assert all(first[1] <= second[0] for first, second in itertools.pairwise(spans))


@pytest.mark.phone
def test_an_sdk_emulator_is_booted_and_stopped(project, tmp_path):
    with stand_in_sdk(tmp_path / "sdk"):
        source = "def test_it(edge_device): assert edge_device.info.api == 28"
        assert outcomes(project.pytest(source, "--edge-device", "sdk:api=28")) == {
            "test_it[sdk-api28]": "passed"
        }
    assert not list((tmp_path / "sdk").glob("emulator-*"))


@pytest.mark.phone
def test_the_device_tests_of_our_own_workflow_pass_on_a_virtual_phone(project, shared_phone):
    cases = project.pytest(
        "", "-c", "/dev/null", "-p", "no:cacheprovider", str(PROJECT / ".ci/test_device.py")
    )
    assert list(outcomes(cases).values()) == ["passed"] * 5, project.done.stdout


def test_an_older_pytest_can_read_the_fixtures_signature():
    """pytest 8.3 reads it so, in every run, and Python 3.14 then evaluates the annotations."""
    assert "edge_backend" in inspect.signature(pytest_plugin.edge_device).parameters
