"""Flex models through the commands, on a phone and a host that have no TensorFlow."""

import shlex
import zipfile

import numpy as np
import pytest

from edgeagent.model.file import ModelFile
from edgeemulator.drivers import build_library
from support import classic, corpus
from support.flex import flex_chain

pytestmark = pytest.mark.phone

ON_CPU = ("--backend", "cpu", "--threads", "1")
X = np.linspace(-2, 2, 8, dtype=np.float32)[None]


def deployed(phone, stem, **options):
    report = phone.deploy(corpus.model(stem), backend="cpu", threads=1, **options)
    assert report.chosen, report.results[0].reason
    return report


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "flex_mixed.tflite").write_bytes(flex_chain("ADD", "AddV2", "ADD").data)
    return tmp_path / "flex_mixed.tflite"


def test_the_corpus_models_deploy_unverified_and_run(shared_phone):
    terms = {f"Placeholder{suffix}": np.float32([10**n]) for n, suffix in enumerate(["", "_1", "_2", "_3"])}
    values = np.linspace(-3, 3, 24, dtype=np.float32).reshape(4, 2, 3)
    with shared_phone.connect() as phone:
        for stem in (
            "multi_add_flex",
            "softplus_flex",
            "planestrike_tf_agents",
            "whitespace_tokenizer_flex_delegate",
        ):
            report = deployed(phone, stem)
            assert (report.chosen.verdict, report.chosen.backend) == ("inconclusive", "cpu")
            assert "tensorflow-lite-select-tf-ops" in "".join(report.notes)
        (sums,) = phone.run("multi_add_flex", terms).outputs
        (soft,) = phone.run("softplus_flex", values).outputs
    assert sorted(array.item() for array in sums.values()) == [111, 1110]
    np.testing.assert_allclose(*soft.values(), np.log1p(np.exp(values)), 1e-6)


def test_a_random_operator_is_no_fault(shared_phone):
    ports = ModelFile.open(corpus.model("planestrike_tf_agents")).signature().inputs
    inputs = {port.name: np.zeros(port.shape, port.dtype) for port in ports}
    with shared_phone.connect() as phone:
        report = deployed(phone, "planestrike_tf_agents", inputs=inputs, expected=np.int32([5]))
        moves = [
            next(iter(found.values())).item()
            for found in phone.run("planestrike_tf_agents", [inputs] * 20).outputs
        ]
    assert report.chosen.verdict == "inconclusive"
    assert all(0 <= move < 64 for move in moves)


def test_expected_outputs_give_a_verdict_that_can_fail(shared_phone, mixed):
    with shared_phone.connect() as phone:
        right, wrong = (
            phone.compare(mixed, backend="cpu", inputs=X, expected=factor * X).results[0] for factor in (8, 9)
        )
    assert (right.verdict, right.delegated_nodes, right.total_nodes) == ("pass", 2, 3)
    assert wrong.verdict == "wrong"


def test_a_deployments_own_script_runs_it(shared_phone, mixed, tmp_path):
    np.save(tmp_path / "x.npy", X)
    (deployment,) = shared_phone.edge("deploy", mixed, *ON_CPU, "--json").json["deployments"]
    phone = shared_phone.phone
    phone.adb("push", tmp_path / "x.npy", "/data/local/tmp/flex_x.npy")
    done = phone.shell(
        shlex.join([deployment["script"], "/data/local/tmp/flex_x.npy", "/data/local/tmp/flex_out"])
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(
        np.load(phone.path("/data/local/tmp/flex_out/flex_x.npz"))["after_2"], 8 * X
    )


def test_bench_profiles_the_flex_nodes(shared_phone, mixed):
    ran = shared_phone.edge("bench", mixed, *ON_CPU, "--profile", "--runs", "5", "--json", expect=None)
    assert "FlexAddV2" in ran.stdout


def test_a_missing_operator_ends_with_its_remedies(shared_phone, tmp_path):
    (tmp_path / "rare.tflite").write_bytes(flex_chain("ADD", "Digamma").data)
    (row, *_) = shared_phone.edge("deploy", tmp_path / "rare.tflite", *ON_CPU, "--json", expect=1).json[
        "results"
    ]
    assert row["verdict"] == "unsupported"
    assert all(words in row["reason"] for words in ("Digamma", "node 1", "--flex-library"))


def test_the_select_ops_library_is_taken_as_an_aar(shared_phone, mixed, tmp_path):
    classic.library()
    with zipfile.ZipFile(tmp_path / "select.aar", "w") as aar:
        aar.write(build_library("flex"), "jni/x86_64/libtensorflowlite_flex_jni.so")
    with shared_phone.connect() as phone:
        options = {
            "runtime": "classic",
            "flex_library": tmp_path / "select.aar",
            "inputs": X,
            "expected": 8 * X,
        }
        report = phone.deploy(mixed, name="flex_library", backend="cpu", threads=1, **options)
    assert report.chosen.verdict == "pass"
    assert "numpy" not in str(report.chosen.refusals)
    assert "in place of edge's kernels" not in "".join(report.notes)
