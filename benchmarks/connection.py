"""Reaching a provisioned phone's agent, and the stream's speed, beside adb and adbutils. Medians of wall time.

edge emulator run -- python benchmarks/connection.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from edgehost.provision import Connection
from edgehost.transport import find_transports

MEGABYTES = 100


def median_ms(work: Callable[[], object], runs: int = 11) -> float:
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 1e3


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True)


def main() -> None:
    timings = {
        "find the phone, greet the agent, leave": lambda: Connection(find_transports()[0]).close(),
        "edge devices": command(sys.executable, "-m", "edgehost", "devices"),
        "a program that only imports typer and adbutils": command(
            sys.executable, "-c", "import typer, adbutils"
        ),
        "a program that only imports typer": command(sys.executable, "-c", "import typer"),
    }
    for name, work in timings.items():
        print(f"{median_ms(work):8.1f} ms    {name}")

    connection = Connection(find_transports()[0])
    link, megabyte = connection.link, os.urandom(1_000_000)
    print(f"{median_ms(lambda: link.call('agent.ping', [bytes(64)]), 1000):8.3f} ms    an echo of 64 bytes")

    def send() -> None:
        for _ in range(MEGABYTES):  # With no installation under way, the agent drops these.
            link.send({"op": "parts.data", "more": True}, [megabyte])
        link.ask("agent.ping")

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "data").write_bytes(megabyte * MEGABYTES)
        pushed = f"{connection.info.root}/pushed"
        transfers = {
            "to the agent": send,
            "to the agent and back": lambda: link.call("agent.ping", [megabyte] * MEGABYTES),
            "adb push, which also writes the file": command("adb", "push", Path(scratch, "data"), pushed),
        }
        for name, work in transfers.items():
            print(f"{MEGABYTES * 1e3 / median_ms(work, 5):8.0f} MB/s  {name}")
        command("adb", "shell", "rm", pushed)()
    connection.close()


if __name__ == "__main__":
    main()
