"""The fault campaign: does edge come through all that a phone lab does to it?

    python benchmarks/mishaps.py [--faults 1000] [--phones 4] [--seed 0]

Each virtual phone has a process of its own, which runs real `edge` commands and strikes them at random moments.
tests/support/mishaps has the faults, and what must hold after each command. Exits 1 if anything did not.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "tests")])

from support.mishaps.campaign import Campaign, Tally
from support.mishaps.rig import Rig

API_LEVELS = (35, 29, 35, 28)


def lane(seed: str, api: int, faults: int) -> Tally:
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), api) as rig:
        campaign = Campaign(rig, seed)
        campaign.play("provision")
        while campaign.tally.faults.total() < faults:
            if problems := campaign.play():
                print(*campaign.tally.violations[-len(problems) :], sep="\n", flush=True)
            print(f"phone {seed}: {campaign.tally.faults.total()} of {faults}", file=sys.stderr)
        return campaign.tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--phones", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on ignoring it.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    started, share = time.monotonic(), -(-arguments.faults // arguments.phones)
    with ProcessPoolExecutor(arguments.phones) as pool:
        lanes = [
            pool.submit(lane, f"{arguments.seed}.{number}", API_LEVELS[number % len(API_LEVELS)], share)
            for number in range(arguments.phones)
        ]
        tallies = [future.result() for future in lanes]
    totals = {
        name: sum((getattr(tally, name) for tally in tallies), Counter())
        for name in ("faults", "tasks", "statuses")
    }
    for name, counts in totals.items():
        print(f"{name}: {', '.join(f'{key} x{count}' for key, count in counts.most_common())}")
    violations = sum(len(tally.violations) for tally in tallies)
    print(
        f"{totals['faults'].total()} faults in {totals['statuses'].total()} commands and "
        f"{time.monotonic() - started:.0f} s: {violations} violations"
    )
    return int(violations > 0)


if __name__ == "__main__":
    sys.exit(main())
