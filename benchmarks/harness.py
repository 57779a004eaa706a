"""What benchmarks share: virtual phones, the timing of whole commands, and tables.

A script in this folder imports it as `harness`. The tests' helpers then import as `support.<topic>`, too.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from edgeemulator import LINK_SPEEDS, PhoneSpec, VirtualPhones
from edgehost.report.text import table

BIN = Path(sys.executable).parent
LINKS = {"unshaped": None, "usb2": LINK_SPEEDS["usb2"]}

sys.path.append(str(Path(__file__).parents[1] / "tests"))


@dataclass(frozen=True)
class Timed:
    wall_s: float
    cpu_s: float  # Of the command and its own children. A virtual phone's processes are not among them.
    stdout: str

    @property
    def json(self) -> dict[str, Any]:
        return json.loads(self.stdout)


def timed(*command: object, expect: int = 0) -> Timed:
    """Run a whole command. Another exit status than `expect` ends the benchmark."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    wall_s, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != expect:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return Timed(wall_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout)


def edge(*arguments: object, expect: int = 0) -> Timed:
    return timed(BIN / "edge", *arguments, expect=expect)


def in_turns(rounds: int, contenders: Mapping[str, Callable[[], Any]]) -> dict[str, list[Any]]:
    """What each gave in each round. The order is mirrored every other round, so that drift favours none."""
    outcomes: dict[str, list[Any]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            outcomes[name].append(contenders[name]())
    return outcomes


def median_wall_s(runs: Sequence[Timed]) -> float:
    return statistics.median(run.wall_s for run in runs)


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. Meanwhile edge keeps its own files there, and not among the user's."""
    with (
        tempfile.TemporaryDirectory(prefix="edge-benchmark-") as folder,
        mock.patch.dict(os.environ, EDGE_HOME=f"{folder}/home", EDGE_CACHE=f"{folder}/cache"),
    ):
        yield Path(folder)


@contextmanager
def phones(*specs: PhoneSpec) -> Iterator[VirtualPhones]:
    """Bare virtual phones, which edge and adb see meanwhile. The first command on one provisions it."""
    with (
        VirtualPhones(specs or [PhoneSpec()]) as lab,
        mock.patch.dict(os.environ, lab.environment(), clear=True),
    ):
        yield lab


def corpus_model(stem: str) -> Path:
    from support import corpus

    if corpus.ROOT is None:
        sys.exit(f"{corpus.MISSING}.")
    return corpus.model(stem)


def saved_dense_model(folder: Path, megabytes: int, seed: int = 0) -> Path:
    """Float layers of 4 MB each, with random weights."""
    from edgeagent.model.write import save_model
    from support.models import dense_model

    path = folder / f"dense{megabytes}.tflite"
    save_model(dense_model(seed, width=1000, layers=megabytes // 4), path)
    return path


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    print(f"\n{title} (load {os.getloadavg()[0]:.1f})", *table([heading, *cells]), sep="\n", flush=True)


def run_parts(parts: Mapping[str, Callable[[], bool]]) -> None:
    """Run the parts that the command line names, or all. Exits with 1 if one says that it missed its target."""
    names = sys.argv[1:] or list(parts)
    if set(names) - set(parts):
        sys.exit(f"Name some of: {', '.join(parts)}.")
    missed = [name for name in names if not parts[name]()]
    print(f"\nMissed: {', '.join(missed)}." if missed else "\nEvery target was met.")
    sys.exit(bool(missed))
