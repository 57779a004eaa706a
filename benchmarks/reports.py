"""The regression gate's error rates on made-up sweeps, and how time and memory grow with a report's rows.

Usage: python benchmarks/reports.py [rates [TRIES] | growth]
"""

import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from edgehost.report.files import SUFFIXES, render
from edgehost.report.load import parse_report
from edgehost.report.text import render_text, table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.sweeps import Noise, sweep, trip_rates

CASES = {
    "row 1%, phone 2%": {"noise": Noise(row=0.01)},
    "row 2%, phone 3%": {"noise": Noise(row=0.02, phone=0.03)},
    "row 3%, phone 5%": {"noise": Noise(row=0.03, phone=0.05)},
    "row 3%, phone 5%, --drift 3": {"noise": Noise(row=0.03, phone=0.05), "drift_percent": 3},
    "row 1.5%, phone 5%": {"noise": Noise(phone=0.05)},
    "row 2%, phone 3%, 5 baselines": {"noise": Noise(row=0.02, phone=0.03), "baselines": 5},
    "GPU rows drift twice as much": {"noise": Noise(gpu_factor=2)},
    "heavy-tailed drift": {"noise": Noise(heavy_tails=True)},
    "one phone": {"phones": 1},
}


def rates(tries: int) -> list[list[str]]:
    """The first case is the target's, and gets five times the tries."""
    rows = [["drift", "tries", "reruns that trip", "15% slowdowns named"]]
    cases = [("row 1.5%, phone 2%", 5 * tries, {}), *((name, tries, case) for name, case in CASES.items())]
    for name, count, case in cases:
        rows.append([name, str(count), *(f"{rate:.1%}" for rate in trip_rates(count, **case))])
    return rows


def growth() -> list[list[str]]:
    rows = [["step", "rows", "CPU time", "peak memory"]]
    for phones in (12, 120):
        random = np.random.default_rng(0)
        new, old = (sweep(random, phones=phones, keep_samples=True) for _ in range(2))
        steps = {
            "load": partial(parse_report, new.to_json().encode(), "sweep"),
            "gate": partial(new.against, old),
            "text": partial(render_text, new),
            **{suffix: partial(render, new, suffix) for suffix in SUFFIXES},
        }
        for name, step in steps.items():
            if phones == 12:
                step()  # Imports are not what is measured.
            started = time.process_time()
            step()
            seconds = time.process_time() - started
            tracemalloc.start()
            step()
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows.append(
                [name, str(len(new.results)), f"{seconds * 1e3:.0f} ms", f"{peak_bytes / 1e6:.1f} MB"]
            )
    return [rows[0], *sorted(rows[1:], key=lambda row: row[0])]


if __name__ == "__main__":
    if sys.argv[1:2] != ["growth"]:
        print("\n".join(table(rates(int(sys.argv[2]) if sys.argv[2:] else 400))))
    if sys.argv[1:2] != ["rates"]:
        print("\n".join(table(growth())))
