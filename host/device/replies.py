"""The form of the reply to each request. Nothing that a device sends is used before it has been checked."""

from typing import Any

from edgeagent.delegates.base import Event, Evidence
from edgeagent.model.file import Port, Signature
from edgeagent.plan import Config, Cut, Part, Plan
from edgeagent.protocol import Header, garbled
from edgehost.forms import (
    COUNT,
    DATE,
    READING,
    TIME,
    WHOLE,
    Misfit,
    Number,
    OrNull,
    Record,
    Row,
    Some,
    arguments_of,
    check,
)
from edgehost.options import PREPROCESSING
from edgehost.report.form import RESULT

HELLO = "hello"  # Stands for the request that the agent's first frame answers.
UNANSWERED = ("model.data", "parts.data")

PLAN = arguments_of(
    Plan,
    parts=Some(arguments_of(Part, config=arguments_of(Config))),
    cut=arguments_of(Cut, shapes=[Row((COUNT, [WHOLE]))]),
)
_DEPLOYMENT = Record(
    {
        **dict.fromkeys(("name", "build", "script", "interface"), str),
        "version": COUNT,
        "history": [COUNT],
        "created": DATE,
        "cache": bool,
        "folders": {str: str},
        "plan": PLAN,
        "preprocessing": Record(unless_absent=PREPROCESSING | {"sample_rate": COUNT}),
        "result": RESULT,
    }
)
_PORTS = [arguments_of(Port, scales=[float])]
_SIGNATURE = arguments_of(Signature, inputs=_PORTS, outputs=_PORTS)
_EVIDENCE = arguments_of(Evidence, total_nodes=COUNT, delegated_nodes=COUNT, nodes=[COUNT])
_STORED = Record({"present": bool, "path": str})
_DURATION = Number(0, 1e9)
_CLOCKS = {"clocks_mhz": {str: READING}, "clock_limits_mhz": {str: READING}}
_SENSORS = ("temperature_c", "skin_temperature_c", "battery_temperature_c", "chip_temperature_c")
_READINGS = dict.fromkeys((*_SENSORS, "thermal_status", "battery_percent"), READING)

# Replies of which the host reads nothing are not listed.
_FORMS = {
    HELLO: Record({"python": str}),
    "parts.start": Record({"root": str, "cores": Number(1, 2**16, is_whole=True), "page_bytes": COUNT}),
    "parts.machine": Record(dict.fromkeys(("hostname", "processor", "build", "model", "serial"), str)),
    "parts.has_module": Record({"found": bool}),
    "parts.has_library": Record({"found": bool}),
    "parts.hold_litert": Record({"path": str}),
    "parts.claim": _STORED,
    "parts.check": Record({"removed": [str]}),
    "device.open": Record({"cache": str, "free_bytes": COUNT, "boot_id": str}),
    "device.take_turn": Record({"taken": bool, "holder": str}),
    "device.recall": Record({"value": Any}),
    "state.read": Record({"readings": Record(unless_absent=_READINGS | _CLOCKS)}),
    "model.claim": _STORED,
    "model.begin": Record({"missing": OrNull([COUNT])}),
    "model.finish": Record({"intact": bool}),
    "deployment.list": Record({"records": [_DEPLOYMENT]}),
    "deployment.get": Record({"record": OrNull(_DEPLOYMENT)}),
    "deployment.install": Record({"record": _DEPLOYMENT, "is_new": bool}),
    "deployment.rollback": Record({"record": _DEPLOYMENT}),
    "script.poll": Record(unless_absent={"stream": str, "exit_code": WHOLE, "written": [str]}),
    "prepare": Record({"init_ms": _DURATION, "evidence": _EVIDENCE, "signature": _SIGNATURE}),
    "select": Record({"signature": _SIGNATURE}),
    "run": Record({"values": object, "elapsed_ms": _DURATION}),  # `unpack_values` checks the values.
    "time": Record(
        {"samples_ms": Some(_DURATION), "elapsed_s": _DURATION, "clocks": Record(unless_absent=_CLOCKS)}
    ),
    "usage": Record(
        {
            "first_inference_ms": OrNull(_DURATION),
            "peak_memory_bytes": OrNull(WHOLE),
            "free_memory_bytes": OrNull(COUNT),
            "cores": OrNull([COUNT]),
        }
    ),
    "describe": Record(unless_absent={"accelerators": [Record({"name": str})]}),
    "supported": Record({"nodes": [COUNT]}),
    "profile": Record({"events": [arguments_of(Event, start_us=Number(-1e15, 1e15), elapsed_us=TIME)]}),
}


def check_reply(op: str, header: Header) -> None:
    """Raises LinkError."""
    try:
        check(header, _FORMS.get(op, object))
    except Misfit as misfit:
        raise garbled(f"in its reply to `{op}`, {misfit.path.lstrip('.')[:200] or 'it'} {misfit}") from None
