"""Time and memory at ten times the usual size: a model of 1 GB, one of 10,000 nodes, 10,000 inputs.

python benchmarks/scale.py [weights] [nodes] [inputs] [idle]
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from harness import BIN, edge, phones, print_table, run_parts, saved_dense_model, scratch

import edgehost
from edgeagent.model.write import save_model
from support.models import dense_model

CPU = ("--backend", "cpu", "--threads", "1")
MAX_GROWTH = 12  # For ten times the job. The fifth above ten is for noise.


def watched(*arguments: object) -> tuple[float, float]:
    """An edge command's seconds, and its peak MB with its children's. Pages that they share count once."""
    started, peak_bytes = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        command = psutil.Popen([BIN / "edge", *map(str, arguments)], stdout=log, stderr=subprocess.STDOUT)
        while command.poll() is None:
            try:
                family = [command, *command.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(process.memory_full_info().pss for process in family))
            except psutil.Error:
                continue  # One has just ended.
            time.sleep(0.05)
        if command.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - started, peak_bytes / 1e6


def grows_with_the_job(title: str, unit: str, rows: list[tuple[float, float, float]]) -> bool:
    print_table(title, (unit, "s", "host peak MB"), rows)
    return all(large <= MAX_GROWTH * small for small, large in zip(*rows, strict=True))


def weights() -> bool:
    with scratch() as folder, phones():
        edge("deploy", saved_dense_model(folder, 4), *CPU)
        models = (saved_dense_model(folder, megabytes, seed=megabytes) for megabytes in (100, 1000))
        rows = [(model.stat().st_size / 1e6, *watched("deploy", model, *CPU)) for model in models]
    title = "The first deploy of a model. The target is 2.5 times its size in memory, reference included"
    return grows_with_the_job(title, "model MB", rows) and rows[1][2] <= 2.5 * rows[1][0]


def nodes() -> bool:
    rows = []
    with scratch() as folder, phones():
        for count in (10, 1000, 10_000):
            save_model(dense_model(layers=count), folder / "deep.tflite")
            rows.append((count, *watched("deploy", folder / "deep.tflite", *CPU)))
    return grows_with_the_job("The first deploy of a deep model", "nodes", rows[1:])


def inputs() -> bool:
    rows = []
    with scratch() as folder, phones():
        save_model(dense_model(width=1024), folder / "model.tflite")
        edge("deploy", folder / "model.tflite", *CPU)
        (folder / "in").mkdir()
        for count in (1000, 10_000):
            for number in range(count):
                np.save(folder / f"in/{number}.npy", np.full((1, 1024), number, np.float32))
            rows.append(
                (count, *watched("run", "model", "--inputs", folder / "in", "--out", folder / f"{count}"))
            )
    return grows_with_the_job("edge run over a folder", "inputs", rows)


def idle() -> bool:
    rows = []
    with scratch() as folder, phones() as lab:
        for case in ("is bare at first", "has numpy"):
            with edgehost.connect() as phone:
                phone.compare(saved_dense_model(folder, 4), backend="cpu,numpy").assert_passed()
                status = lab.phones[0].shell(f"cat /proc/{phone.link.hello['pid']}/status").stdout
            rows.append((case, int(status.partition("VmRSS:")[2].split()[0]) * 1024 / 1e6))
    title = "The idle agent, after a job on numpy. The target is 25 MB on a phone that has numpy"
    print_table(title, ("the phone", "MB"), rows)
    return rows[1][1] <= 25


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (weights, nodes, inputs, idle)})
