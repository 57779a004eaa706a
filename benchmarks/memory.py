"""Whether 100,000 inferences on a virtual phone leave the memory of host, agent and worker flat.

    python benchmarks/memory.py [run] [json] [interpreter]

Flat means that no process's resident memory grows by 1 MB from the 10,000th inference to the last.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from harness import BIN, phones, print_table, run_parts, scratch

import edgehost
from edgeagent.service.memory import memory_bytes
from support.fuzzing.model import labelled_model
from support.mishaps.processes import descendants

COUNT, WARM = 100_000, 10_000
MAX_GROWTH_MB = 1.0
SAMPLE = np.ones((1, 4), np.float32)


@contextmanager
def prepared(files: int = 0) -> Iterator[Path]:
    with scratch() as folder, phones():
        (folder / "model.tflite").write_bytes(labelled_model().data)
        (folder / "inputs").mkdir()
        for number in range(files):
            (folder / f"inputs/{number}.raw").write_bytes(SAMPLE.tobytes())
        with edgehost.connect() as phone:
            phone.run(folder / "model.tflite", SAMPLE)
        yield folder


def resident_mb(host: int) -> dict[str, float]:
    processes = {"host": host}
    for pid, line in descendants(os.getpid()).items():
        processes |= {name: pid for name in ("agent", "worker") if f"-m edgeagent.service.{name} " in line}
    return {
        name: (memory_bytes("VmRSS", f"/proc/{pid}/status") or 0) / 1e6 for name, pid in processes.items()
    }


def is_flat(title: str, early: dict[str, float], late: dict[str, float]) -> bool:
    rows = [(name, early[name], late[name], late[name] - early[name]) for name in ("host", "agent", "worker")]
    print_table(title, ["process", f"MB at {WARM:,}", "MB at the end", "growth"], rows)
    return all(late_mb and growth < MAX_GROWTH_MB for _, _, late_mb, growth in rows)


def command(*flags: str) -> bool:
    """The last reading is taken with 2,000 further samples to go, while all three processes still live."""
    with prepared(COUNT + 2000) as folder:
        arguments = [
            "run",
            folder / "model.tflite",
            "--inputs",
            folder / "inputs",
            "--out",
            folder / "out",
            *flags,
        ]
        with subprocess.Popen([BIN / "edge", *arguments], stdout=subprocess.DEVNULL) as process:
            readings = []
            for number in (WARM, COUNT):
                while not (folder / f"out/{number}.npz").exists():
                    if process.poll() is not None:
                        sys.exit(f"edge run ended with {process.returncode}.")
                    time.sleep(0.02)
                readings.append(resident_mb(process.pid))
    return is_flat(" ".join(["edge run --out", *flags]), *readings) and not process.returncode


def interpreter() -> bool:
    with prepared() as folder, edgehost.connect() as phone:
        remote = phone.interpreter(folder / "model.tflite")
        remote.allocate_tensors()
        source, target = remote.get_input_details()[0]["index"], remote.get_output_details()[0]["index"]
        readings = []
        for number in range(1, COUNT + 1):
            remote.set_tensor(source, SAMPLE * number)
            remote.invoke()
            remote.get_tensor(target)
            if number in (WARM, COUNT):
                readings.append(resident_mb(os.getpid()))
    return is_flat("phone.interpreter", *readings)


if __name__ == "__main__":
    run_parts({"run": command, "json": lambda: command("--json"), "interpreter": interpreter})
