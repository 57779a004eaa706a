"""A result as flat, named values: a line of CSV, or the properties of a JUnit test case."""

from typing import Any

from edgehost.report.outline import conditions
from edgehost.results import Result

_LATENCIES = ("median", "ci_low", "ci_high", "p90", "p99", "min", "max")
_ERRORS = ("relative_l2", "max_abs", "cosine", "snr_db", "top1_agreement", "accuracy", "reference_accuracy")
_READINGS = ("temperature_c", "thermal_status", "battery_percent")
_AS_THEY_ARE = (
    "init_ms", "warm_init_ms", "first_inference_ms", "peak_memory_bytes", "delegated_nodes", "total_nodes",
    "over_budget", "trials", "repair", "inputs", "signature", "runtime", "api", "driver", "model_sha256", "reason",
)  # fmt: skip


def flatten(result: Result, facts: dict[str, Any]) -> dict[str, Any]:
    """The keys are the same for every result. `facts` are the device's."""
    latency, error = result.latency_ms or {}, result.error or {}
    after = (result.state or {}).get("after") or {}
    culprits = (f"node {culprit.get('node')} ({culprit.get('op')})" for culprit in result.culprits or ())
    return {
        "model": result.model,
        "device": result.device,
        "configuration": result.label,
        "backend": result.backend,
        "threads": result.threads,
        "verdict": result.verdict.value,
        "rank": result.rank,
        "chosen": result.chosen,
        **{f"{key}_ms": latency.get(key) for key in _LATENCIES},
        "runs": latency.get("runs"),
        "conditions": ", ".join(conditions(result)) or None,
        "missed_deadlines": (result.deadlines or {}).get("missed"),
        **{key: error.get(key) for key in _ERRORS},
        **{key: after.get(key) for key in _READINGS},
        "device_model": facts.get("model"),
        **{key: facts.get(key) for key in ("hardware_serial", "soc", "build")},
        "culprits": ", ".join(culprits) or None,
        **{key: getattr(result, key) for key in _AS_THEY_ARE},
    }
