from pathlib import Path

import pytest

from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator
from support.devices import run_edge
from support.phones import attached_phones
from support.servers import scripted_adb


def with_status(report, status):
    return [step for step in report["steps"] if step["status"] == status]


@pytest.mark.phone
def test_a_sound_phone_passes_every_step(shared_phone):
    report = shared_phone.edge("doctor", "--json").json
    assert with_status(report, "ok") == report["steps"]
    assert list(dict.fromkeys(step["step"] for step in report["steps"])) == [
        *("adb", "authorisation", "api level", "abi", "page size", "space", "runner", "python", "files"),
        *("library", "accelerator", "inference"),
    ]
    inferences = [step["found"].partition(": ")[0] for step in report["steps"] if step["step"] == "inference"]
    assert {"cpu", "gpu:fp16", "nnapi:standin-npu", "cpu, classic runtime", "numpy"} <= set(inferences)
    assert report["devices"][shared_phone.name]["api"] == 35


@pytest.mark.phone
def test_a_faulty_driver_fails_and_a_broken_trampoline_only_warns():
    with attached_phones(PhoneSpec(broken_trampoline=True, nnapi=[Accelerator(fault="miscompute")])):
        report = run_edge("doctor", "--backend", "nnapi", "--json", expect=1).json
    assert [step["step"] for step in with_status(report, "warning")] == ["runner"]
    (failed,) = with_status(report, "failed")
    assert "wrong" in failed["found"] and failed["fix"]


@pytest.mark.phone
def test_a_runner_that_cannot_start_leaves_the_earlier_findings():
    with attached_phones(PhoneSpec(files={"/system/bin/linker64": b"#!/system/bin/sh\nexit 0\n"})):
        report = run_edge("doctor", "--json", expect=3).json
    assert "space" in [step["step"] for step in with_status(report, "ok")]
    assert [(step["step"], "did not start" in step["found"]) for step in with_status(report, "failed")] == [
        ("python", True)
    ]


def test_a_damaged_agent_is_found_and_replaced(fresh_local):
    with fresh_local.connect() as computer:
        (source,) = Path(computer.info.root).glob("parts/*/edgeagent/service/worker.py")
    source.write_bytes(bytes(source.stat().st_size))
    report = fresh_local.edge("doctor", "--backend", "cpu", "--json").json
    assert [step["found"] for step in with_status(report, "warning")] == ["damaged runtime parts: agent"]


def test_an_unauthorised_phone_and_no_phone(monkeypatch):
    with scripted_adb(monkeypatch, "A unauthorized\n", refusals={"host:transport:A": "device unauthorized."}):
        text = run_edge("doctor", expect=3).stdout
    assert "failed   authorisation" in text and "Fix: Unlock it" in text
    with scripted_adb(monkeypatch):
        (step,) = run_edge("doctor", "--json", expect=3).json["steps"]
    assert step["step"] == "adb" and "Plug one in" in step["fix"]
