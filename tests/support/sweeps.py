"""Made-up results of a rack, with seeded noise and drift."""

from dataclasses import dataclass

import numpy as np

from edgehost.results import Report, Result, Verdict

# Backend, threads, and time relative to the first.
CONFIGURATIONS = [("cpu", 1, 1), ("cpu", 2, 0.6), ("cpu", 4, 0.4), ("gpu:fp32", 1, 0.3), ("gpu:fp16", 1, 0.2)]
GPUS = ["Adreno 740", "Mali-G715", "PowerVR GE8320"]


@dataclass(frozen=True)
class Noise:
    """Standard deviations of logarithms. Each drift is drawn anew for each run of the sweep."""

    run: float = 0.05  # Of one inference. One in twenty also takes up to twice as long.
    row: float = 0.015
    phone: float = 0.02
    rack: float = 0.005  # The room's temperature.
    runs: int = 60
    gpu_factor: float = 1  # How much more a GPU's rows drift.
    heavy_tails: bool = False  # Rows drift by Student's t with 5 degrees of freedom.


USUAL = Noise()


def row(model="m.tflite", device="A", backend="cpu", verdict="pass", median=None, **fields):
    """One result. A median comes with a tight interval."""
    if median is not None:
        interval = {"ci_low": 0.995 * median, "ci_high": 1.005 * median}
        fields["latency_ms"] = {"median": median, "p90": 1.03 * median, "runs": 100, **interval}
    return Result(model=model, device=device, backend=backend, verdict=Verdict(verdict), **fields)


def report(*rows, **fields):
    return Report(command="bench", results=list(rows), **fields)


def sweep(random, noise=USUAL, *, phones=12, models=4, slowed=None, keep_samples=False):
    """`slowed(phone, model, configuration)` gives the factor on a row's true time, by their numbers."""
    shape = (phones, models, len(CONFIGURATIONS))
    own = random.standard_t(5, shape) * 0.6**0.5 if noise.heavy_tails else random.standard_normal(shape)
    own *= [noise.row * (noise.gpu_factor if backend != "cpu" else 1) for backend, _, _ in CONFIGURATIONS]
    drift = own + random.normal(0, noise.phone, (phones, 1, 1)) + random.normal(0, noise.rack)
    runs = (*shape, noise.runs)
    times = np.exp(drift[..., None] + random.normal(0, noise.run, runs))
    times *= 1 + (random.random(runs) < 0.05) * random.random(runs)
    low = max(0, int(noise.runs / 2 - 0.98 * noise.runs**0.5) - 1)  # The median's 95% interval, by rank.
    ordered = np.sort(times)
    columns = ordered[..., [low, -1 - low, int(0.9 * noise.runs)]]
    figures = np.concatenate([np.median(times, -1, keepdims=True), columns], -1)

    made = report(created=0)
    for phone, model, configuration in np.ndindex(shape):
        at = phone, model, configuration
        backend, threads, share = CONFIGURATIONS[configuration]
        true_ms = (5 + phone % 12) * (1 + model) * share * (slowed(*at) if slowed else 1)
        latency = dict(
            zip(("median", "ci_low", "ci_high", "p90"), (figures[at] * true_ms).tolist(), strict=True)
        )
        latency |= {"runs": noise.runs, "conditions": ["steady"]}
        if keep_samples:
            latency["samples"] = (times[at] * true_ms).tolist()
        fields = {"threads": threads, "latency_ms": latency, "init_ms": 20, "error": {"relative_l2": 1e-6}}
        fields |= {
            "delegated_nodes": 30,
            "total_nodes": 30,
            "driver": None if backend == "cpu" else GPUS[phone % 3],
        }
        made.results.append(row(f"model{model}.tflite", f"phone{phone}", backend, **fields))
        made.devices[f"phone{phone}"] = {
            "hardware_serial": f"SERIAL{phone}",
            "build": "AP1A",
            "soc": f"chip{phone % 3}",
        }
    return made


def trip_rates(tries, noise=USUAL, *, seed=0, baselines=1, drift_percent=None, **size):
    """The shares of tries in which the gate trips on a plain rerun, and names one row slowed by 15%."""
    random = np.random.default_rng(seed)
    false_alarms = caught = 0
    for _ in range(tries):
        past = [sweep(random, noise, **size) for _ in range(baselines)]
        new = sweep(random, noise, **size)
        false_alarms += not new.against(*past, drift_percent=drift_percent).passed
        victim = new.results[random.integers(len(new.results))]
        for key in ("median", "ci_low", "ci_high", "p90"):
            victim.latency_ms[key] *= 1.15
        named = {
            (found["model"], found["device"], found["configuration"])
            for found in new.against(*past, drift_percent=drift_percent).comparison["changes"]
        }
        caught += (victim.model, victim.device, victim.label) in named
    return false_alarms / tries, caught / tries


def full_row(text="x", **fields):
    """A result with everything that a view shows, and `text` wherever a user, a file or a device supplies one."""
    readings = {"temperature_c": 41.0, "thermal_status": 2, "battery_percent": 80}
    latency = {
        "median": 4.0,
        "ci_low": 3.9,
        "ci_high": 4.1,
        "p90": 4.5,
        "p99": 5.0,
        "runs": 5,
        "cool_median": 3.0,
    }
    filled = {
        "reason": text,
        "threads": 2,
        "options": {"key": text},
        "inputs": text,
        "driver": text,
        "repair": text,
        "refusals": [f"ADD: {text}."],
        "delegated_nodes": 3,
        "total_nodes": 5,
        "error": {"relative_l2": 0.25, "cosine": 0.9, "accuracy": 0.5, "reference_accuracy": 0.75},
        "init_ms": 210.4,
        "warm_init_ms": 20.0,
        "first_inference_ms": 9.0,
        "peak_memory_bytes": 12_300_000,
        "latency_ms": {**latency, "conditions": ["throttling"], "samples": [3.9, 4.0, 4.0, 4.1, 5.0]},
        "culprits": [{"node": 1, "op": text, "reason": f"node 1 ({text}) is all zeros"}],
        "trials": 9,
        "refused": [{"op": text, "nodes": [3, 4], "reason": text}],
        "layers": [{"node": node, "op": text, "tensor": text, "relative_l2": node / 8} for node in range(3)],
        "partitions": [
            {"first": 0, "count": 3, "delegated": True, "ops": {text: 3}},
            {"first": 3, "count": 2, "delegated": False, "ops": {text: 2}},
        ],
        "state": {"before": readings, "after": readings},
        "timeline": [{"time_s": at, "median_ms": 2.0 + at, "p90_ms": 3.0 + at, **readings} for at in (1, 2)],
        "deadlines": {"rate_hz": 30, "frames": 90, "missed": 4},
        "profile": [
            {"name": text, "kind": "partition", "elapsed_us": 3000},
            *({"name": op, "kind": "operator", "elapsed_us": 250} for op in ("ADD", "ADD", "ADD", "MUL")),
        ],
    }
    return row(f"{text}.tflite", text, "gpu:fp16", "wrong", **filled | fields)
