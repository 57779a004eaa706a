import json

from edgeagent.delegates import Event
from edgehost.bench.profile import profile_steps, render_trace
from edgehost.results import Result, Verdict

EVENTS = [
    Event("Delegate", 0, 100),
    Event("Convolution", 0, 60),
    Event("Add", 60, 41),
    Event("SOFTMAX", 102, 5, node=3),
    Event("Delegate", 107, 20),
    Event("Delegate", 127, 30),
]


def test_a_delegates_own_operators_are_told_from_its_partitions():
    kinds = [step["kind"] for step in profile_steps(EVENTS)]
    assert kinds == ["partition", "operator", "operator", "operator", "partition", "partition"]


def test_the_traces_slices_nest():
    result = Result(model="m", device="d", backend="cpu", verdict=Verdict.PASS, profile=profile_steps(EVENTS))
    name, *slices = json.loads(render_trace([result]))["traceEvents"]
    assert name["args"] == {"name": "m on d, cpu"}
    spans = [(event["ts"], event["ts"] + event["dur"]) for event in slices]
    assert spans == [(0, 100), (0, 60), (60, 100), (102, 107), (107, 127), (127, 157)]
