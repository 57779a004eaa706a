"""Which processor cores a model runs on, and how fast they are clocked."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from edgeagent.errors import InputError
from edgeagent.plan import Plan

CPU_FOLDER = Path("/sys/devices/system/cpu")
# Cores within this factor of the slowest are little too. A desktop's best cores are within it.
_LITTLE = 1.08
_MIN_BIG_CORES = 2  # Phones park a lone prime core, and drivers have threads of their own.
_CLOCK_RANGE_MHZ = range(50, 10_000)


def parse_cores(text: str) -> set[int]:
    """A list such as `0,4-7`."""
    cores: set[int] = set()
    for item in text.split(","):
        ends = [end.strip() for end in item.split("-", 1)]
        if not all(end.isdecimal() and len(end) < 5 for end in ends) or int(ends[0]) > int(ends[-1]):
            raise InputError(f"--cores is {text!r}. Give big, all, or core numbers such as 4-7 or 6,7.")
        cores.update(range(int(ends[0]), int(ends[-1]) + 1))
    return cores


def big_cores(speeds: Mapping[int, int], threads: int) -> set[int]:
    """All but the little cores, unless that leaves too few for the threads."""
    big = {core for core, speed in speeds.items() if speed > _LITTLE * min(speeds.values())}
    return big if len(big) >= max(threads, _MIN_BIG_CORES) else set(speeds)


def core_speeds(cores: set[int], folder: Path = CPU_FOLDER) -> dict[int, int]:
    """Relative speeds. They are all alike unless the system tells them for every core."""
    for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        if len(speeds := _per_core(cores, name, folder)) == len(cores):
            return speeds
    return dict.fromkeys(cores, 1)


def confine(plan: Plan) -> None:
    """Keep this thread, and those that it starts from now on, on the plan's cores."""
    is_list = plan.cores not in ("big", "all")
    if not hasattr(os, "sched_setaffinity"):
        if is_list:
            raise InputError("This system cannot keep a process on chosen cores. Leave --cores out.")
        return
    cores = _allowed_cores()
    if plan.cores == "big":
        cores = big_cores(core_speeds(cores), max(part.config.threads for part in plan.parts))
    elif is_list:
        cores = parse_cores(plan.cores)
        if not cores <= _allowed_cores():
            usable = ",".join(map(str, sorted(_allowed_cores())))
            raise InputError(
                f"--cores is {plan.cores}, but the device offers only {usable}. Choose from those."
            )
    if cores != os.sched_getaffinity(0):
        os.sched_setaffinity(0, cores)


def confined_cores() -> list[int] | None:
    """None when this thread may run on any core."""
    if hasattr(os, "sched_getaffinity") and (cores := os.sched_getaffinity(0)) != _allowed_cores():
        return sorted(cores)
    return None


def clocks(folder: Path = CPU_FOLDER) -> dict[str, dict[str, int]]:
    """Each core's present clock and its limit, where they can be read."""
    cores = set(range(os.cpu_count() or 0))
    found = {}
    for key, name in (("clocks_mhz", "scaling_cur_freq"), ("clock_limits_mhz", "scaling_max_freq")):
        read_khz = _per_core(cores, f"cpufreq/{name}", folder)
        found[key] = {
            str(core): khz // 1000 for core, khz in read_khz.items() if khz // 1000 in _CLOCK_RANGE_MHZ
        }
    return {key: by_core for key, by_core in found.items() if by_core}


def read_number(path: Path) -> int | None:
    """A system file's one integer. Phones forbid reading many of these, each phone other ones."""
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return None


def _per_core(cores: set[int], name: str, folder: Path) -> dict[int, int]:
    numbers = {core: read_number(folder / f"cpu{core}" / name) for core in sorted(cores)}
    return {core: number for core, number in numbers.items() if number}


@cache
def _allowed_cores() -> set[int]:
    """As they were before any confining."""
    return os.sched_getaffinity(0)
