"""Whole sweeps. The machine may be busy, so times are only ever bounded from below."""

import json
import os
import threading
from contextlib import contextmanager

import pytest

import edgehost
from edgeagent.model.write import save_model
from edgeemulator import Conditions, PhoneSpec
from edgeemulator.drivers import Accelerator, Latency
from edgehost.bench import heat, session
from edgehost.bench.entries import entries_of
from edgehost.bench.sweep import Sweep
from edgehost.progress import Progress
from edgehost.report.load import parse_report
from edgehost.transport import find_transports
from support.classic import conv_model
from support.models import dense_model
from support.phones import attached, virtual_phones

ACCELERATORS = [
    Accelerator("slow", latency=Latency(wait_ms=30)),
    Accelerator("wrong", fault="miscompute"),
    Accelerator("crashing", fault="crash"),
]


class Watcher(Progress):
    """Calls `react` with each note, and with the title of each task as it begins."""

    def __init__(self, react):
        self.note = react

    @contextmanager
    def task(self, text, total=None, *, in_bytes=False):
        self.note(text)
        yield lambda amount: None


@pytest.fixture(scope="module")
def running_lab():
    with virtual_phones(PhoneSpec(nnapi=ACCELERATORS), PhoneSpec(api=28)) as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    with attached(running_lab):
        yield running_lab
    running_lab.phones[0].set_conditions(**vars(Conditions()))


def sweep_all(models, progress=None, **options):
    with Sweep(entries_of(models, {"backend": "cpu", "runs": 5, **options})) as sweep:
        return sweep.on_devices(find_transports(["all"]), progress or Progress())


def test_the_command_reports_each_figure_and_saves_a_trace(shared_local, tmp_path):
    save_model(conv_model(), tmp_path / "conv.tflite")
    flags = ("--backend", "cpu,builtin", "--runs", 12, "--trace", tmp_path / "trace.json", "--json")
    ran = shared_local.edge("bench", tmp_path / "conv.tflite", *flags)
    cpu, builtin = ran.json["results"]
    assert {cpu["rank"], builtin["rank"]} == {1, 2}
    latency = cpu["latency_ms"]
    assert len(latency["samples"]) == latency["runs"] == 12
    assert latency["ci_low"] <= latency["median"] <= latency["ci_high"]
    assert min(cpu[key] for key in ("init_ms", "warm_init_ms", "first_inference_ms", "peak_memory_bytes")) > 0
    assert builtin["warm_init_ms"] is None
    assert [step["node"] for step in builtin["profile"]] == [0, 1, 2, 3, 4]
    partition, *inner = cpu["profile"]
    assert (partition["kind"], {step["kind"] for step in inner}) == ("partition", {"operator"})
    slices = [
        event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if "dur" in event
    ]
    assert len(slices) == len(cpu["profile"]) + 5
    assert len(parse_report(ran.stdout.encode(), "saved").results) == 2


def test_benchmark_models_flags_and_a_budget_that_nothing_fits(shared_local, model):
    flags = (
        f"--graph={model}",
        "--num_threads",
        2,
        "--num_runs=7",
        "--warmup_runs=1",
        "--max-p90",
        "0.00001",
    )
    report = shared_local.edge("bench", *flags, "--json", expect=1).json
    (row,) = report["results"]
    assert (row["backend"], row["threads"], row["latency_ms"]["runs"]) == ("cpu", 2, 7)
    assert (row["verdict"], row["rank"]) == ("pass", None)
    assert "p90" in row["over_budget"]
    assert "--warmup_runs" in report["notes"][-1]


def test_shapes_are_swept_and_ranked_apart(shared_local, model):
    with shared_local.connect() as device:
        results = device.bench(model, backend="cpu", input_shape=["1,8", "64,8"], runs=3).results
    assert [(row.input_shapes, row.rank) for row in results] == [
        ({"input": [1, 8]}, 1),
        ({"input": [64, 8]}, 1),
    ]


def test_kernels_are_timed_one_by_one_when_memory_is_short(shared_local, model, monkeypatch):
    monkeypatch.setattr(session, "SPARE_MEMORY_BYTES", 1 << 60)
    steps = []
    with edgehost.connect("local", Watcher(steps.append)) as device:
        device.bench(model, backend="cpu", threads=[1, 2], runs=3)
    assert [step.split()[0] for step in steps if "ing cpu" in step or "Timing" in step] == [
        "Checking",
        "Timing",
    ] * 2


@pytest.mark.phone
def test_only_what_passes_is_ranked_and_a_crash_costs_one_row(lab, model):
    with edgehost.connect(lab.serials[0]) as phone:
        report = phone.bench(model, backend="cpu,nnapi", runs=6)
    rows = {row.backend: row for row in report.results}
    assert {name: (row.verdict, row.rank) for name, row in rows.items()} == {
        "cpu": ("pass", 1),
        "nnapi:slow": ("pass", 2),
        "nnapi:wrong": ("wrong", None),
        "nnapi:crashing": ("crash", None),
    }
    assert rows["nnapi:slow"].latency_ms["min"] >= 30
    assert rows["nnapi:wrong"].latency_ms["runs"] == 6
    assert rows["nnapi:crashing"].latency_ms is None
    before = rows["cpu"].state["before"]
    assert (before["temperature_c"], before["battery_percent"], before["screen_on"]) == (30, 80, True)
    assert report.exit_status == 0


@pytest.mark.phone
@pytest.mark.gpu
def test_gpu_times_include_the_wait_for_the_result(lab, tmp_path):
    """A software GPU is far slower than XNNPACK, yet its call alone returns sooner."""
    save_model(dense_model(width=512, layers=1), tmp_path / "wide.tflite")
    with edgehost.connect(lab.serials[0]) as phone:
        cpu, gpu = phone.bench(
            tmp_path / "wide.tflite", backend="cpu,gpu:fp32", input_shape="256,512", runs=3
        ).results
    assert gpu.verdict == "pass"
    assert gpu.latency_ms["min"] > 3 * cpu.latency_ms["min"]


@pytest.mark.phone
def test_a_pace_that_cannot_be_kept_fails_bench_and_deploy(lab, model):
    with edgehost.connect(lab.serials[0]) as phone:
        report = phone.bench(model, backend="nnapi:slow", rate=50, runs=5)
        refused = phone.deploy(model, backend="nnapi:slow", rate=50)
        assert phone.status() == []
        assert phone.deploy(model, backend="nnapi:slow", max_p90="10s").chosen
        too_slow = phone.deploy(model, backend="nnapi:slow", max_p90=29)
    deadlines = report.results[0].deadlines
    assert deadlines["missed"] == deadlines["frames"] >= 10
    assert (report.exit_status, refused.exit_status, too_slow.exit_status) == (1, 1, 1)
    assert too_slow.results[0].remembered
    assert "budget" in refused.failures[0]


@pytest.mark.phone
def test_a_hot_phone_is_waited_for(lab, model, monkeypatch):
    monkeypatch.setattr(heat, "POLL_S", 0.01)
    virtual = lab.phones[0]
    virtual.set_conditions(temperature_c=47, thermal_status=3)

    def react(text):
        if text.startswith("Cooling"):
            virtual.set_conditions(temperature_c=35, thermal_status=0)

    with edgehost.connect(virtual.serial, Watcher(react)) as phone:
        (row,) = phone.bench(model, backend="cpu", runs=3).results
    assert (row.state["before"]["temperature_c"], row.throttled) == (35, False)


@pytest.mark.phone
def test_the_wait_is_bounded_and_the_timeline_shows_the_heat(lab, model):
    lab.phones[0].set_conditions(temperature_c=47, thermal_status=3)
    with edgehost.connect(lab.serials[0]) as phone:
        report = phone.bench(model, backend="cpu", cool=0.1, sustain="0.3s")
    (row,) = report.results
    assert row.throttled
    assert "timed while hot" in report.notes[-1]
    assert {point["temperature_c"] for point in row.timeline} == {47}
    assert row.timeline[-1]["time_s"] >= 0.3


@pytest.mark.phone
def test_a_second_user_waits_and_is_told_for_whom(lab, model):
    is_waiting, notes, reports = threading.Event(), [], []

    def react(text):
        notes.append(text)
        if text.startswith("Waiting for"):
            is_waiting.set()

    with (
        edgehost.connect(lab.serials[0]) as first,
        edgehost.connect(lab.serials[0], Watcher(react)) as second,
    ):
        thread = threading.Thread(target=lambda: reports.append(second.bench(model, backend="cpu", runs=3)))
        with first.turn():
            with pytest.raises(edgehost.DeviceError, match="busy for over"):
                second.bench(model, backend="cpu", wait=0.05)
            is_waiting.clear()
            thread.start()
            assert is_waiting.wait(60)
            assert f"process {os.getpid()}" in notes[-1]
        thread.join()
    assert reports[0].chosen


@pytest.mark.phone
def test_an_unplugged_phone_costs_only_its_rows_and_the_sweep_resumes(lab, model, other_model):
    kept, lost = lab.phones

    def react(text):
        if text == f"Timing {other_model.name} on {lost.serial}":
            lost.unplug()

    broken = sweep_all([model, other_model], Watcher(react))
    assert [row.device for row in broken.results] == [kept.serial] * 2
    assert ([error["device"] for error in broken.errors], broken.exit_status) == ([lost.serial], 3)

    lost.plug()
    resumed = sweep_all([model, other_model])
    assert [row.remembered for row in resumed.results] == [True, True, True, False]
    assert resumed.results[0].latency_ms == broken.results[0].latency_ms
    assert not any(row.remembered for row in sweep_all([model, other_model]).results)


def test_ctrl_c_keeps_finished_rows_unless_fresh(shared_local, model, other_model):
    def react(text):
        if text.startswith(f"Timing {other_model.name}"):
            raise KeyboardInterrupt

    for is_fresh in (False, True):
        with edgehost.connect("local", Watcher(react)) as device, pytest.raises(KeyboardInterrupt):
            device.bench(model, other_model, backend="cpu", runs=3)
        with shared_local.connect() as device:
            report = device.bench([model, other_model], backend="cpu", runs=3, fresh=is_fresh)
        assert [row.remembered for row in report.results] == [not is_fresh, False]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="This system cannot pin a process.")
def test_cores_are_pinned_and_a_deployment_keeps_them(fresh_local, model):
    *others, core = sorted(os.sched_getaffinity(0))
    with fresh_local.connect() as device:
        assert device.bench(model, backend="cpu", cores=[core], runs=3).chosen.cores == (
            [core] if others else None
        )
        device.deploy(model, backend="cpu", threads=1, cores=core)
        assert device.link.ask("deployment.get", name="dense", required=True)["record"]["plan"][
            "cores"
        ] == str(core)
        with pytest.raises(edgehost.InputError, match="offers only"):
            device.bench(model, backend="cpu", cores="5000")
