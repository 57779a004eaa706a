"""A deployment's life: versions, its script, and what can go wrong on the way."""

import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import edgehost
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model
from edgeemulator import PhoneSpec
from support.devices import run_edge
from support.models import constant, dense_model
from support.phones import attached_phones
from support.stock import assert_same_outputs, stock_outputs

SHAPES = Path(__file__).parents[3] / "examples/shapes/shapes.tflite"
CPU = {"backend": "cpu", "threads": 1}
CPU_FLAGS = ("--backend", "cpu", "--threads", "1")


@pytest.fixture
def saved(tmp_path):
    def save(seed=0, width=8, name="model.tflite"):
        (tmp_path / str(seed)).mkdir(exist_ok=True)
        save_model(dense_model(seed, width), tmp_path / str(seed) / name)
        return tmp_path / str(seed) / name

    return save


def assert_runs(phone, name, model, width=8):
    sample = np.ones((1, width), np.float32)
    assert_same_outputs(phone.run(name, sample).outputs[0], stock_outputs(model, [sample]))


def test_versions_follow_content(any_device, saved):
    first, retrained = saved(1, 256), saved(2, 256)
    assert first.stat().st_size == retrained.stat().st_size
    with any_device.connect() as phone:
        assert phone.deploy(first, name="versions").deployments[0]["version"] == 1
        again = phone.deploy(first, name="versions")
        assert (again.deployments[0]["version"], again.deployments[0]["is_new"]) == (1, False)
        assert again.bytes_sent < 20_000
        assert all(row.remembered for row in again.results if row.backend == "cpu")
        assert not phone.deploy(retrained, name="versions", fresh=True, **CPU).results[0].remembered
        assert_runs(phone, "versions", retrained, 256)

        assert phone.rollback("versions")["version"] == 1
        assert_runs(phone, "versions", first, 256)
        with pytest.raises(edgehost.InputError, match="no earlier version"):
            phone.rollback("versions")
        with pytest.raises(edgehost.InputError, match="Did you mean 'versions'"):
            phone.remove("version")
        phone.remove("versions")
        assert "versions" not in [found["name"] for found in phone.status()]


def test_a_damaged_record_is_replaced_but_a_newer_one_is_not(fresh_local, saved):
    with fresh_local.connect() as phone:
        home = Path(phone.deploy(saved(), **CPU).deployments[0]["script"]).parent
        (home / "1.json").write_text("{")
        with pytest.raises(edgehost.DeviceError, match="Deploy the model again"):
            phone.status()
        assert phone.deploy(saved(), **CPU).deployments[0]["version"] == 2
        assert_runs(phone, "model", saved())

        (home / "2.json").write_text('{"format": 2}')
        with pytest.raises(edgehost.DeviceError, match="Upgrade edge"):
            phone.deploy(saved(), **CPU)
        assert (home / "2.json").read_text() == '{"format": 2}'


def test_only_the_last_versions_are_kept(fresh_local, saved):
    with fresh_local.connect() as phone:
        for seed in range(7):
            found = phone.deploy(saved(seed), **CPU).deployments[0]
    assert (found["version"], found["earlier_versions"]) == (7, [6, 5, 4, 3])


@pytest.mark.phone
@pytest.mark.gpu
def test_a_gpu_deployment_runs_with_and_without_a_host(shared_phone, tmp_path):
    sample = np.random.default_rng(0).random((1, 32, 32, 1), np.float32)
    np.save(tmp_path / "it's.npy", sample)
    report = shared_phone.edge("deploy", SHAPES, "--name", "on-gpu", "--backend", "gpu", "--json").json
    ran = shared_phone.edge("run", "on-gpu", "--inputs", tmp_path / "it's.npy", "--out", tmp_path / "out")
    assert "gpu:fp" in ran.stdout
    assert "6 of 6 nodes" in ran.stdout
    script = report["deployments"][0]["script"]
    assert script in shared_phone.edge("status").stdout

    phone = shared_phone.phone
    phone.adb("push", tmp_path / "it's.npy", "/data/local/tmp/")
    done = phone.shell(shlex.join([script, "/data/local/tmp/it's.npy", "/data/local/tmp/alone"]))
    assert done.returncode == 0, done.stderr
    hosted = dict(np.load(tmp_path / "out/it's.npz"))
    assert_same_outputs(dict(np.load(phone.path("/data/local/tmp/alone/it's.npz"))), hosted)
    assert_same_outputs(hosted, stock_outputs(SHAPES, [sample]), tolerance=0.03)


@pytest.mark.parametrize("stem", ["a b", 'it\'s "q"', "$(touch pwned); `id`", "модель", "..", "-n"])
def test_names_stay_text(any_device, saved, tmp_path, stem):
    model = saved(name=f"{stem}.tflite")
    with any_device.connect() as phone:
        found = phone.deploy(model, name=stem, **CPU).deployments[0]
        assert_runs(phone, stem, model)
    assert found["name"] == stem
    assert Path(found["script"]).parent.parent.name == "deployments"
    command = shlex.join([found["script"], "missing", "out"])
    if any_device.phone:
        done = any_device.phone.shell(command)
    else:
        done = subprocess.run(command, shell=True, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "run: The input missing does not exist. Check the path.\n")


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "is empty"), (5, "not a LiteRT model"), (100, "truncated"), (-100, "truncated")]
)
def test_a_bad_file_exits_2_before_any_device_is_sought(saved, size, cause):
    model = saved()
    model.write_bytes(model.read_bytes()[:size])
    ran = run_edge("deploy", model, "--json", expect=2)
    assert cause in ran.stderr
    assert cause in ran.json["errors"][0]["message"]


def test_a_mistyped_backend_gets_a_suggestion(saved):
    assert "Did you mean 'gpu:fp16'?" in run_edge("deploy", saved(), "--backend", "gpu:f16", expect=2).stderr


def test_a_model_that_cannot_be_checked_goes_on_the_cpu_unverified(shared_local, tmp_path):
    tensors = [Tensor("x", "float32", (1, 8)), constant("zero", np.zeros((1, 8), np.float32))]
    graph = Subgraph([*tensors, Tensor("y", "float32", (1, 8))], inputs=(0,), outputs=(2,))
    graph.nodes.append(Node("MUL", (0, 1), (2,), schema.MulOptionsT()))
    save_model(Model([graph]), tmp_path / "dead.tflite")
    with shared_local.connect() as phone:
        assert phone.deploy(tmp_path / "dead.tflite", backend="gpu").exit_status == 1
        report = phone.deploy(tmp_path / "dead.tflite")
    assert (report.exit_status, report.chosen.backend, report.chosen.verdict) == (0, "cpu", "inconclusive")
    assert not report.deployments[0]["verified"]
    assert "unverified" in shared_local.edge("status").stdout


def test_deleting_needs_consent(fresh_local, saved):
    fresh_local.edge("deploy", saved(), *CPU_FLAGS)
    script = Path(fresh_local.edge("status", "--json").json["deployments"][0]["script"])
    assert "--yes" in fresh_local.edge("remove", "model", expect=2).stderr
    assert "--yes" in fresh_local.edge("clean", expect=2).stderr
    with fresh_local.connect():
        assert "Another edge command" in fresh_local.edge("clean", "--yes", expect=3).stderr
    assert script.exists()
    fresh_local.edge("clean", "--yes")
    assert not script.parents[2].exists()


def test_two_commands_at_once_leave_one_whole_deployment(fresh_local, saved):
    models = [saved(1), saved(2)]
    with ThreadPoolExecutor() as pool:
        reports = list(
            pool.map(lambda model: fresh_local.edge("deploy", model, *CPU_FLAGS, "--json").json, models)
        )
    versions = [report["deployments"][0]["version"] for report in reports]
    assert sorted(versions) == [1, 2]
    with fresh_local.connect() as phone:
        assert_runs(phone, "model", models[versions.index(2)])


@pytest.mark.phone
def test_a_phone_that_misbehaves(saved):
    old, large = saved(1), saved(2, width=1024)
    with attached_phones(PhoneSpec(storage_bytes=400 << 20)) as lab:
        (device,) = lab.phones
        run_edge("deploy", old, *CPU_FLAGS)

        device.drop_link(after_bytes=6 << 20)
        started = time.monotonic()
        assert "link to emulator-5554 was lost" in run_edge("deploy", large, *CPU_FLAGS, expect=3).stderr
        assert time.monotonic() - started < 20
        device.plug()
        resumed = run_edge("deploy", large, "--name", "large", *CPU_FLAGS, "--json").json
        assert resumed["bytes_sent"] < 0.7 * large.stat().st_size

        device.set_free_space(35 << 20)
        assert "MB to spare" in run_edge("deploy", saved(3, width=1024), *CPU_FLAGS, expect=3).stderr

        device.update_system()
        with edgehost.connect() as phone:
            assert not device.path("/data/local/tmp/edge/cache").exists()
            assert_runs(phone, "model", old)
            assert [found["verified"] for found in phone.status()] == [False, False]
            again = phone.deploy(old, **CPU)
        assert not again.results[0].remembered
        assert (again.deployments[0]["version"], again.deployments[0]["verified"]) == (1, True)
        assert not list(device.path("/data/local/tmp/edge/staging").iterdir())
