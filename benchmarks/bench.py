"""How true and how quick `edge bench` is, and how well `edge deploy` chooses. Needs a quiet machine.

EDGE_CORPUS=FOLDER python benchmarks/bench.py [known] [stock] [sweep] [rack] [ray] [deploy]
"""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    BIN,
    corpus_model,
    edge,
    in_turns,
    median_wall_s,
    phones,
    print_table,
    run_parts,
    scratch,
    timed,
)

import edgehost
from edgeagent.arrays import to_array
from edgeagent.model.write import save_model
from edgeagent.plan import Config
from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator, Latency
from edgehost.bench.measure import ON_CPU, series_on
from edgehost.job import Job
from edgehost.options import Options

SWEPT_MODELS = (
    "mobilenet_v2_1.0_224_quant",
    "movenet_single_pose_lightning_ptq",
    "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29",
)
ROUNDS = 7
STRETCHES, STRETCH_RUNS = 60, ON_CPU.min_runs // 4  # As short as those of `edge bench`.
# Each condition's driver, and the median that it really has.
KNOWN = {
    "steady": (Latency(wait_ms=20), 20),
    "noisy": (Latency(wait_ms=20, noise_ms=3), 20),
    "slow to warm": (Latency(wait_ms=20, warmup_runs=30), 20),
    "throttling": (Latency(wait_ms=20, throttle_after_runs=40), 40),
}


def small_model(folder: Path) -> Path:
    from support.models import dense_model

    save_model(dense_model(), folder / "dense.tflite")
    return folder / "dense.tflite"


def real_models() -> list[Path]:
    """Those that stock LiteRT runs in 1 ms or more."""
    from support import corpus

    corpus_model(SWEPT_MODELS[0])
    rows = [row for row in corpus.table("MANIFEST.tsv") if row["kind"] != "unit" and row["runs"] == "yes"]
    paths = [corpus.path(row["path"]) for row in rows if row["path"].endswith(".tflite")]
    return [path for path in paths if statistics.median(stock_timer(Job.load(path, Options()))()) >= 1]


def stock_timer(job: Job) -> Callable[[], list[float]]:
    """Times a stretch on the stock interpreter, in ms, from writing the same inputs to readable outputs."""
    from ai_edge_litert.interpreter import Interpreter

    inputs = [
        (port.index, to_array(value))
        for port, value in zip(job.signature.inputs, job.samples.items[0].values, strict=True)
    ]
    interpreter = Interpreter(model_content=bytes(job.model.data), num_threads=1)
    interpreter.allocate_tensors()

    def run_ms() -> float:
        started = time.perf_counter()
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for port in job.signature.outputs:
            interpreter.get_tensor(port.index)
        return 1e3 * (time.perf_counter() - started)

    return lambda: [run_ms() for _ in range(STRETCH_RUNS)]


def known() -> bool:
    rows = []
    with scratch() as folder, phones(PhoneSpec(nnapi=[Accelerator()])) as lab:
        for condition, (latency, true_ms) in KNOWN.items():
            lab.phones[0].set_nnapi([Accelerator(latency=latency)])
            ran = edge("bench", small_model(folder), "--backend", "nnapi", "--json")
            found = ran.json["results"][0]["latency_ms"]
            off = 100 * (found["median"] / true_ms - 1)
            rows.append(
                (condition, true_ms, found["median"], off, found["runs"], ran.wall_s, found["conditions"])
            )
    heading = ("driver", "true ms", "median ms", "off %", "runs", "took s", "named")
    print_table("A driver of known latency; the target is 2%", heading, rows)
    return all(abs(row[3]) <= 2 and row[0] in row[-1] for row in rows)


def stock() -> bool:
    """A shared computer's cores change speed many times a second, so both take short turns on the same core."""
    rows, cores = [], os.sched_getaffinity(0)
    with scratch(), phones(), edgehost.connect() as phone, ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, {min(cores)})
        for model in real_models():
            job = Job.load(model, Options(cores=str(min(cores))))
            with phone.worker(None) as worker:
                kernel = worker.prepare(job.model, job.plan(Config("cpu")))
                series = series_on(kernel, job.samples.items[0].values, ON_CPU)
                stretch = {"runs": STRETCH_RUNS, "max_runs": STRETCH_RUNS, "seconds": 60}
                contenders = {"edge": partial(series.add, stretch), "stock": stock_timer(job)}
                ours, theirs = np.median(list(in_turns(STRETCHES, contenders).values()), axis=2)
            off = 100 * (np.median(ours / theirs) - 1)
            rows.append((model.stem, np.median(ours), np.median(theirs), off))
    print_table(
        "cpu beside the stock interpreter; the target is 3%", ("model", "edge ms", "stock ms", "off %"), rows
    )
    return all(abs(row[3]) <= 3 for row in rows)


def sweep() -> bool:
    models = [corpus_model(stem) for stem in SWEPT_MODELS]

    def ours() -> tuple[float, list[float]]:
        """The phone is provisioned, but has to be sent the models, as it is by hand."""
        lab.phones[0].shell("rm -rf /data/local/tmp/edge/models/* /data/local/tmp/edge/cache")
        ran = edge("bench", *models, "--backend", "cpu", "--threads", "1,2", "--json")
        return ran.wall_s, [
            row["latency_ms"]["median"] for row in ran.json["results"] if row["verdict"] == "pass"
        ]

    def by_hand() -> tuple[float, list[float]]:
        """litert-benchmark needs numpy and the wheel, so it runs on the host, which has the phone's cores."""
        wall_s, medians = 0.0, []
        for model in models:
            wall_s += timed("adb", "push", model, "/data/local/tmp/").wall_s
            for threads in (1, 2):
                ran = timed(BIN / "litert-benchmark", "--model", model, "--num_threads", threads)
                wall_s += ran.wall_s
                medians += map(float, re.findall(r"\(median\): +([\d.]+)", ran.stdout))
        return wall_s, medians

    with scratch(), phones() as lab:
        ours()
        outcomes = in_turns(ROUNDS, {"edge bench": ours, "adb push and litert-benchmark": by_hand})
    rows = []
    for name, runs in outcomes.items():
        medians = np.array([medians for _, medians in runs])
        deviation = np.abs(medians / np.median(medians, axis=0) - 1).mean()
        rows.append((name, statistics.median(wall_s for wall_s, _ in runs), float(100 * deviation)))
    ratio = rows[1][1] / rows[0][1]
    heading = ("", "wall s", "medians' mean deviation between runs, %")
    print_table(f"Three models at two thread counts: {ratio:.2f}x sooner; the target is 2x", heading, rows)
    return ratio >= 2 and rows[0][2] <= rows[1][2]


def rack() -> bool:
    spec = PhoneSpec(nnapi=[Accelerator(latency=Latency(wait_ms=20))])
    with scratch() as folder, phones(*[spec] * 16) as lab:
        command = ("bench", small_model(folder), "--backend", "nnapi", "--json", "--device")
        edge(*command, "all", "--runs", 5)
        contenders = {
            "1": lambda: edge(*command, lab.serials[0], "--runs", 250),
            "16": lambda: edge(*command, "all", "--runs", 250),
        }
        outcomes = in_turns(3, contenders)
    rows = [
        (name, median_wall_s(runs), max(row["latency_ms"]["median"] for row in runs[-1].json["results"]))
        for name, runs in outcomes.items()
    ]
    ratio = rows[1][1] / rows[0][1]
    title = f"250 runs of 20 ms: 16 phones take {ratio:.2f}x as long as one; the target is 1.5x"
    print_table(title, ("phones", "wall s", "worst median ms"), rows)
    return ratio <= 1.5


def ray() -> bool:
    from support.ray_cluster import edge_on_cluster, rows_by_device

    command = (
        "bench",
        *map(corpus_model, SWEPT_MODELS),
        "--backend",
        "cpu",
        "--threads",
        "1,2",
        "--runs",
        20,
        "--json",
    )
    with scratch(), phones() as first:
        direct = edge(*command).json
        with phones() as second:
            clustered = json.loads(edge_on_cluster([first, second], *command).stdout)
    (expected,) = rows_by_device(direct).values()
    rows = [(device, len(own), own == expected) for device, own in rows_by_device(clustered).items()]
    print_table("A Ray cluster of two nodes", ("device", "rows", "the same as a direct run's"), rows)
    return [row[2] for row in rows] == [True, True]


def deploy() -> bool:
    """The phone has no GPU, since the software one never comes near."""
    rows = []
    with scratch(), phones(PhoneSpec(gpu=False)), edgehost.connect() as phone:
        for model in real_models():
            started = time.perf_counter()
            chosen = phone.deploy(model).chosen
            took_s = time.perf_counter() - started
            swept = phone.bench(model, threads=range(1, phone.info.cores + 1), seconds=2)
            medians = {row.label: row.latency_ms["median"] for row in swept.results if row.rank}
            if chosen and chosen.label in medians:
                behind = 100 * (medians[chosen.label] / min(medians.values()) - 1)
                rows.append((model.stem, chosen.label, swept.chosen.label, behind, took_s))
    heading = ("model", "deployed", "best of the sweep", "behind %", "deploy s")
    print_table("The deployed configuration; the target is 5%", heading, rows)
    return all(row[3] <= 5 for row in rows)


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (known, stock, sweep, rack, ray, deploy)})
