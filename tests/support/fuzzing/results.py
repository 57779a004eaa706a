"""Result files, every view of them, and the gate. The first byte picks raw text, or edits of a sound file."""

import json
from contextlib import suppress
from xml.etree import ElementTree

from edgeagent.errors import InputError
from edgehost.report.files import SUFFIXES, render
from edgehost.report.load import merge, parse_report
from edgehost.report.text import render_text
from edgehost.results import Report, Result, Verdict
from support.fuzzing.edits import edited

_COMMANDS = ("bench", "deploy", "diagnose")


class Target:
    def __init__(self, folder):
        self._baseline = sound_report("bench")
        self._documents = [json.loads(sound_report(command).to_json()) for command in _COMMANDS]

    def seeds(self):
        edits = [bytes([number + 1, 0, 0, 0]) for number in range(len(_COMMANDS))]
        return [b"\0" + self._baseline.to_json().encode(), *edits]

    def run(self, data):
        kind, text = data[0] % (len(_COMMANDS) + 1) if data else 0, data[1:]
        if kind:
            text = json.dumps(edited(self._documents[kind - 1], text)).encode()
        with suppress(InputError):
            report = parse_report(text, "fuzzed.json")
            views = {suffix: render(report, suffix).encode() for suffix in SUFFIXES}
            ElementTree.fromstring(views[".xml"])
            json.loads(views[".json"])
            for shown in (report, merge([report, self._baseline]), report.against(self._baseline)):
                render_text(shown).encode()


def sound_report(command):
    """Has every field that a view shows."""
    readings = {"temperature_c": 31.0, "thermal_status": 0, "battery_percent": 80, "charging": True}
    readings["clocks_mhz"] = {"0": 1800}
    row = {"model": "m.tflite", "device": "phone", "total_nodes": 2, "model_sha256": "0" * 64, "init_ms": 2.0}
    latency = {"median": 1.0, "p90": 1.2, "ci_low": 0.9, "ci_high": 1.1, "runs": 8, "conditions": ["steady"]}
    timed = Result(
        **row,
        backend="cpu",
        threads=2,
        verdict=Verdict.PASS,
        delegated_nodes=2,
        error={"relative_l2": 1e-7, "outputs": {"y": {"relative_l2": 1e-7}}},
        latency_ms={**latency, "samples": [0.9, 1.0, 1.1, 1.0] * 2},
        chosen=True,
        rank=1,
        peak_memory_bytes=10**6,
        input_shapes={"x": [1, 4]},
        state={"before": readings, "after": readings},
        timeline=[{"time_s": float(second), "median_ms": 1.0, **readings} for second in range(2)],
        deadlines={"rate_hz": 30.0, "frames": 60, "missed": 1},
        profile=[{"name": "ADD", "kind": "operator", "node": 0, "start_us": 0.0, "elapsed_us": 5.0}],
    )
    faulty = Result(
        **row,
        backend="gpu:fp16",
        verdict=Verdict.WRONG,
        reason="node 1 (ADD) is wrong",
        options={"api": "opencl"},
        culprits=[{"node": 1, "op": "ADD", "reason": "halved"}],
        layers=[{"node": node, "op": "ADD", "relative_l2": node / 2} for node in range(2)],
        partitions=[{"first": 0, "count": 2, "delegated": True, "ops": {"ADD": 2}}],
        refused=[{"op": "SIN", "nodes": [0], "reason": "no kernel"}],
        refusals=["SIN: no kernel"],
        trials=3,
    )
    facts = {"hardware_serial": "A1", "model": "Phone", "soc": "Chip", "api": 35, "build": "one"}
    report = Report(command=command, results=[timed, faulty], devices={"phone": facts}, notes=["A note."])
    report.deployments = [{"device": "phone", "name": "m", "version": 1}] * (command == "deploy")
    report.errors = [{"device": "other", "message": "The link was lost.", "exit_status": 3}]
    report.fail_on_verdicts()
    return report
