"""What can strike a command. Each fault takes the round, and returns False if it has no target just now."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from edgeemulator.drivers import Accelerator
from edgeemulator.spec import HOT, LOW_BATTERY

ACCELERATOR = "npu"
_LINK = r"link to .* was lost|stopped answering|is not ready|adb cannot reach|There is no device|No phone is attached"


@dataclass(frozen=True)
class Fault:
    name: str
    weight: float
    strike: Any
    cause: str | None = None  # What an error must then say. None: the command must succeed.
    # It is there from the start: one that turns bad after its check cannot be caught.
    is_driver: bool = False
    ends_host: bool = False


def _drop(round_):
    after_bytes = round_.random.choice([0, 0, round_.random.randrange(300_000)])
    round_.phone.drop_link(after_bytes, round_.random.choice([0.05, 0.5, None]))


def _stall(round_):
    round_.phone.stall_link(for_s=round_.random.choice([0.2, 0.5, 1, 2, None]))


def _fill_disk(round_):
    round_.phone.set_free_space(round_.random.choice([0, 0, 4096, 100_000, 5_000_000]))


def _kill(module):
    def strike(round_):
        victims = [pid for pid, line in round_.rig.phone_processes().items() if f"-m {module} " in line]
        for pid in victims[-1:]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                return True
        return False

    return strike


def _driver(kind, cause):
    def strike(round_):
        round_.phone.set_nnapi([Accelerator(ACCELERATOR, fault=kind)])

    return Fault(f"driver: {kind}", 1.5, strike, cause, is_driver=True)


def _signal(name, number, weight):
    def strike(round_):
        round_.command.signal(number, group=number == signal.SIGINT)

    return Fault(name, weight, strike, ends_host=True)


FAULTS = (
    Fault("link drop", 8, _drop, _LINK),
    Fault("link stall", 5, _stall, _LINK),
    Fault("reboot", 6, lambda round_: round_.phone.reboot(), f"{_LINK}|device restarted"),
    Fault("full disk", 7, _fill_disk, r"No space left|MB (to spare|free)"),
    Fault("heat", 3, lambda round_: round_.phone.set_conditions(**HOT)),
    Fault("low battery", 1, lambda round_: round_.phone.set_conditions(**LOW_BATTERY)),
    Fault("agent killed", 6, _kill("edgeagent.service.agent"), f"{_LINK}|SIGKILL"),
    Fault("worker killed", 6, _kill("edgeagent.service.worker"), "SIGKILL"),
    Fault("competing command", 5, lambda round_: round_.start_rival()),
    _signal("host killed", signal.SIGKILL, 4),
    _signal("host terminated", signal.SIGTERM, 1),
    _signal("Ctrl-C", signal.SIGINT, 5),
    _driver("miscompute", "is off by"),
    _driver("crash", "SIGSEGV"),
    _driver("hang", "gave no answer"),
    _driver("refuse", "took no|takes no"),
)
