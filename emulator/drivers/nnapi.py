"""The stand-in for libneuralnetworks.so, and the file beside it that lists its devices."""

import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from edgeemulator.drivers.build import install_library

MAX_ACCELERATORS = 16
FAULTS = ("refuse", "crash", "hang", "miscompute")
# Numbered as in the NDK's NeuralNetworks.h.
TYPES = {"other": 1, "cpu": 2, "gpu": 3, "accelerator": 4}
OPERATORS = {"ADD": 0, "CONV_2D": 3, "DEPTHWISE_CONV_2D": 4, "FULLY_CONNECTED": 9}
_ANY_OPERATOR = -1


def _check_choice(what: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"The stand-in driver has no {what} {value!r}. Choose from {', '.join(choices)}.")


@dataclass(frozen=True)
class Latency:
    """How long each partition takes to run, computing included. Runs are counted from each compilation."""

    wait_ms: float = 0
    noise_ms: float = 0  # Uniform, either way, with a fixed seed.
    warmup_runs: int = 0
    warmup_factor: float = 3
    throttle_after_runs: int = 0  # 0: never.
    throttle_factor: float = 2

    def __post_init__(self) -> None:
        if not all(0 <= number < math.inf for number in astuple(self)):
            raise ValueError(f"{self} has a number that is negative or not finite.")
        if not isinstance(self.warmup_runs + self.throttle_after_runs, int):
            raise ValueError(f"{self} must count runs in whole numbers.")


@dataclass(frozen=True)
class Accelerator:
    """An NNAPI device. A fault strikes one kind of `operator`, or all; `miscompute` halves the results."""

    name: str = "standin-npu"
    type: str = "accelerator"
    fault: str | None = None
    operator: str | None = None
    latency: Latency = Latency()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]{1,127}", self.name):
            raise ValueError(f"{self.name!r} cannot name an accelerator. Use ASCII with no spaces.")
        _check_choice("type", self.type, TYPES)
        _check_choice("fault", self.fault, FAULTS)
        _check_choice("operator", self.operator, OPERATORS)


def install_nnapi(folder: Path, accelerators: Sequence[Accelerator] = (Accelerator(),)) -> Path:
    """Put the driver in a folder that the loader searches. It lists `nnapi-reference` after the accelerators.

    Call it again to change them: a process reads the list once, when it loads the library.
    """
    if len(accelerators) > MAX_ACCELERATORS:
        raise ValueError(f"The stand-in driver lists at most {MAX_ACCELERATORS} accelerators.")
    library = install_library("nnapi", folder)
    staged = folder / f".{library.name}.conf.{os.getpid()}"
    staged.write_text("".join(map(_line, accelerators)), encoding="ascii")
    staged.replace(folder / f"{library.name}.conf")
    return library


def _line(accelerator: Accelerator) -> str:
    operator = OPERATORS[accelerator.operator] if accelerator.operator else _ANY_OPERATOR
    fields = (accelerator.name, TYPES[accelerator.type], accelerator.fault or "none", operator)
    return " ".join(map(str, fields + astuple(accelerator.latency))) + "\n"
