"""The form that a saved report must have, so that no view or gate meets a value it cannot use."""

from edgehost.forms import COUNT, DATE, READING, REAL, SIZE, TIME, Number, Record, record_of
from edgehost.results import Report, Result

_READINGS = dict.fromkeys(("temperature_c", "thermal_status", "battery_percent"), READING)
_MEASURES = ("max_abs", "cosine", "snr_db", "top1_agreement", "accuracy", "reference_accuracy")
_ERRORS = {"relative_l2": SIZE, **dict.fromkeys(_MEASURES, REAL)}
RESULT = record_of(
    Result,
    **dict.fromkeys(("threads", "delegated_nodes", "total_nodes", "peak_memory_bytes"), COUNT),
    **dict.fromkeys(("init_ms", "warm_init_ms", "first_inference_ms"), TIME),
    error=Record(optional=_ERRORS),
    latency_ms=Record(
        optional={
            **dict.fromkeys(("median", "ci_low", "ci_high", "p90", "p99", "min", "max", "cool_median"), TIME),
            "runs": COUNT,
            "conditions": [str],
            "samples": [TIME],
        }
    ),
    culprits=[Record(optional={"node": COUNT, "op": str, "reason": str})],
    layers=[Record({"node": COUNT}, {"op": str, "tensor": str, **_ERRORS})],
    refused=[Record({"op": str, "nodes": [COUNT], "reason": str})],
    partitions=[Record({"first": COUNT, "count": COUNT, "delegated": bool, "ops": {str: COUNT}})],
    state=Record(optional=dict.fromkeys(("before", "after"), Record(optional=_READINGS))),
    timeline=[Record({"time_s": TIME}, {"median_ms": TIME, "p90_ms": TIME, **_READINGS})],
    deadlines=Record({"rate_hz": TIME, "frames": COUNT, "missed": COUNT}),
    profile=[Record({"name": str, "elapsed_us": TIME}, {"kind": str})],
)
_CHANGE = Record(
    {**dict.fromkeys(("kind", "model", "device", "configuration", "message"), str), "fails": bool}
)
_FACTS = {**dict.fromkeys(("hardware_serial", "model", "soc", "abi", "build"), str), "api": COUNT}
REPORT = record_of(
    Report,
    results=[RESULT],
    devices={str: Record(optional=_FACTS)},
    errors=[Record({"message": str, "exit_status": Number(0, 255, is_whole=True)}, {"device": str})],
    comparison=Record({"summary": str, "exit_status": COUNT, "notes": [str], "changes": [_CHANGE]}),
    created=DATE,
)
REPORT.optional["command"] = REPORT.required.pop("command")
