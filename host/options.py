"""The options of a job, declared once: `--max-error` on the command line is `max_error=` in Python."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from edgeagent.errors import InputError

PathLike = str | os.PathLike[str]

# Each command takes some of these groups.
BACKENDS, MODEL, INPUTS = "Backends", "Model", "Inputs"
CHECKS, DEPLOY, BUDGET, TIMING = "Checks", "Deploy", "Budget", "Timing"

# The options whose text is a path on this computer, or starts with one.
PATH_OPTIONS = (
    "runtime", "npu_libraries", "flex_library", "inputs", "preprocess", "labels", "expected", "reference", "truth",
)  # fmt: skip
MAX_RUNS = 1_000_000
MAX_DURATION_S = 24 * 3600
RATES_HZ = (0.1, 10_000)
# How files become tensors, with each option's type. These belong to the model, so a deployment keeps them.
PREPROCESSING = {"normalize": str, "layout": str, "bgr": bool, "fit": str, "sample_rate": int}

_SECONDS_IN = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600}
_PLAIN_UNITS = {"seconds": "s", "sustain": "s", "cool": "s", "wait": "s", "max_p90": "ms", "max_init": "ms"}


def option(group: str, kind: Any, metavar: str | None, text: str, default: Any = None) -> Any:
    """`kind` is the type on the command line. Python callers may pass richer values."""
    return field(default=default, metadata={"group": group, "kind": kind, "metavar": metavar, "help": text})


@dataclass(frozen=True, kw_only=True)
class Options:
    backend: str | Sequence[str] | None = option(
        BACKENDS,
        str,
        "LIST",
        "cpu, builtin, gpu, gpu:fp32, gpu:fp16, nnapi[:NAME], npu, external:PATH or numpy, with commas "
        "between. Default: all that the device offers, except builtin and numpy.",
    )
    threads: int | str | Sequence[int] | None = option(
        BACKENDS, str, "LIST", "CPU thread counts, such as 1,2,4."
    )
    cores: str | Sequence[int] = option(
        BACKENDS, str, "LIST", "big (the default), all, or core numbers such as 4-7.", "big"
    )
    runtime: PathLike = option(
        BACKENDS, str, "NAME", "litert, classic, or your app's own .aar file.", "litert"
    )
    gpu_api: str | None = option(
        BACKENDS, str, "LIST", "opencl, opengl or both. Default: the runtime's choice."
    )
    npu_libraries: PathLike | None = option(BACKENDS, str, "DIR", "The vendor's libraries, for npu.")
    flex_library: PathLike | None = option(
        BACKENDS, str, "AAR", "Google's select-ops library, for Flex operators."
    )
    delegate_option: Sequence[str] | dict[str, str] = option(
        BACKENDS,
        list[str],
        "KEY=VALUE",
        "An option for NNAPI or a plug-in, such as fp16=true. May be repeated.",
        (),
    )

    signature: str | None = option(MODEL, str, "KEY", "The signature to run. Default: the main subgraph.")
    timeout: float | None = option(
        MODEL, float, "SECONDS", "The limit on each phase. Default: 300 to compile, 60 for an inference."
    )

    inputs: Any = option(
        INPUTS, str, "PATH", "A file or a folder of .npy, .npz, image, WAV or raw inputs. Default: synthetic."
    )
    input_shape: Sequence[str] | dict[str, Sequence[int]] = option(
        INPUTS, list[str], "[NAME=]1,224,224,3", "The shape of a resizable input. May be repeated.", ()
    )
    normalize: str | None = option(
        INPUTS,
        str,
        "RANGE",
        "What pixels become: 0..1, -1..1, 0..255, imagenet, or MEAN/STD on the 0..255 scale, such as "
        "127.5/127.5 or 124,116,104/58,57,57. Default: from the model's metadata.",
    )
    layout: str | None = option(INPUTS, str, "ORDER", "nhwc or nchw, where the input's shape allows both.")
    bgr: bool = option(INPUTS, bool, None, "The model takes blue first.", False)
    fit: str | None = option(INPUTS, str, "HOW", "stretch (the default), letterbox or crop.")
    sample_rate: int | None = option(
        INPUTS, int, "HZ", "The model's sample rate. Default: from its metadata."
    )
    hop: int | None = option(INPUTS, int, "SAMPLES", "Cut audio into windows that start this far apart.")
    preprocess: Any = option(
        INPUTS, str, "FILE.py:FUNC", "Your function from an input's path to an array, or to arrays by name."
    )
    state: Sequence[str] | dict[str, str] = option(
        INPUTS, list[str], "OUT=IN", "Feed an output back as the next sample's input. May be repeated.", ()
    )
    keep_state: bool = option(INPUTS, bool, None, "Do not reset a stateful model between input files.", False)
    labels: PathLike | None = option(
        INPUTS, str, "FILE", "Class names. Default: those attached to the model."
    )
    seed: int = option(INPUTS, int, "N", "Seeds the synthetic inputs.", 0)

    max_samples: int = option(
        CHECKS, int, "N", "Check at most this many inputs, spread evenly. Default: 100.", 100
    )
    max_error: float | None = option(
        CHECKS, float, "L2", "Accept a relative L2 error up to this in each output, and no more."
    )
    max_abs_error: float | None = option(CHECKS, float, "X", "Ignore differences up to this in each value.")
    max_steps: int | None = option(
        CHECKS, int, "N", "The steps that a quantised node may be off. Default: 2, or 3 in float16."
    )
    expected: Any = option(
        CHECKS,
        str,
        "PATH",
        "The right outputs for --inputs: an .npz for each, named as `edge run` names them.",
    )
    reference: PathLike | None = option(
        CHECKS, str, "MODEL", "Judge against this model, such as the float original of a quantised one."
    )
    truth: Any = option(CHECKS, str, "FILE", "CSV lines of an input's name and its class, for accuracy.")
    fresh: bool = option(
        CHECKS, bool, None, "Ignore the verdicts and crashes that the device remembers.", False
    )
    no_repair: bool = option(DEPLOY, bool, None, "Do not try to mend an accelerator that fails.", False)

    rate: float | None = option(
        BUDGET, float, "HZ", "Pace runs as a camera would, and accept at most 5% of missed frames."
    )
    max_p90: float | str | None = option(BUDGET, str, "MS", "Nine runs in ten must be this fast.")
    max_init: float | str | None = option(BUDGET, str, "MS", "The limit on a cold start, such as 500 or 2s.")
    require_full_delegation: bool = option(BUDGET, bool, None, "The backend must take every node.", False)

    runs: int | None = option(
        TIMING, int, "N", "Time this many runs. Default: until the median is known to 2%."
    )
    seconds: float | str | None = option(TIMING, str, "TIME", "Time each configuration for this long.")
    sustain: float | str | None = option(
        TIMING, str, "TIME", "Run each configuration alone for this long, such as 5m, and keep a timeline."
    )
    cool: float | str = option(TIMING, str, "TIME", "The longest wait for a hot phone. Default: 120 s.", 120)
    wait: float | str = option(TIMING, str, "TIME", "The longest wait for another user. Default: 15m.", "15m")
    profile: bool = option(
        TIMING, bool, None, "Also time each operator and partition, in a run apart.", False
    )

    def __post_init__(self) -> None:
        self._check_timing()
        if self.timeout is not None and not 0 < self.timeout < float("inf"):
            raise InputError(f"--timeout is {self.timeout}. Give a number of seconds above zero.")
        for name in ("sample_rate", "hop", "max_samples"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise InputError(f"--{name.replace('_', '-')} is {count}. Give a number above zero.")
        for name in ("seed", "max_error", "max_abs_error", "max_steps"):
            if (number := getattr(self, name)) is not None and not 0 <= number < float("inf"):
                raise InputError(f"--{name.replace('_', '-')} is {number}. Give a number from 0 up.")
        for name in ("expected", "truth"):
            if getattr(self, name) is not None and self.inputs is None:
                raise InputError(f"--{name} belongs to particular inputs. Give them with --inputs.")
        if self.expected is not None and self.reference is not None:
            raise InputError("--expected and --reference both say what is right. Give one of them.")

    def duration_s(self, name: str) -> float | None:
        """An option that is a time: a number in its own unit, or text such as 250ms, 90s or 5m."""
        if (given := getattr(self, name)) is None:
            return None
        found = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e-[0-9]+)?) ?(ms|s|m|min|h)?", str(given).strip().lower())
        seconds = float(found[1]) * _SECONDS_IN[found[2] or _PLAIN_UNITS[name]] if found else -1
        if not 0 <= seconds <= MAX_DURATION_S or (seconds == 0 and name not in ("cool", "wait")):
            raise InputError(
                f"--{name.replace('_', '-')} is {given!r}. Give a time above zero and up to 24h, such as 30, "
                f"which means 30{_PLAIN_UNITS[name]}, or 250ms, 1.5s or 5m."
            )
        return seconds

    @property
    def preprocessing(self) -> dict[str, Any]:
        """Those of `PREPROCESSING` that were given."""
        return {name: value for name in PREPROCESSING if (value := getattr(self, name))}

    def _check_timing(self) -> None:
        for name in _PLAIN_UNITS:
            self.duration_s(name)
        if self.runs is not None and not 1 <= self.runs <= MAX_RUNS:
            raise InputError(f"--runs is {self.runs}. Give a number from 1 to {MAX_RUNS:,}.")
        if self.rate is not None and not RATES_HZ[0] <= self.rate <= RATES_HZ[1]:
            raise InputError(
                f"--rate is {self.rate}. Give frames a second, from {RATES_HZ[0]} to {RATES_HZ[1]:,}."
            )
        if self.sustain and (self.runs or self.seconds):
            raise InputError("--sustain says how long to run. Leave out --runs and --seconds.")

    @classmethod
    def of(cls, given: dict[str, Any]) -> Options:
        names = [known.name for known in fields(cls)]
        for name in given.keys() - set(names):
            raise InputError(f"There is no option {name!r}. {suggest(name, names)}")
        return cls(**given)


def suggest(name: str, known: Sequence[str]) -> str:
    """What to do about a name that is not among the known ones."""
    import difflib

    close = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def split_list(given: object) -> list[str]:
    """The items of a comma list, or of a sequence that Python callers give in its place."""
    items = given if isinstance(given, list | tuple | range) else [] if given is None else [given]
    return list(
        dict.fromkeys(word.strip() for item in items for word in str(item).split(",") if word.strip())
    )


def split_pairs(given: Sequence[str] | dict[str, str], flag: str) -> dict[str, str]:
    if isinstance(given, dict):
        return {str(key): str(value) for key, value in given.items()}
    pairs = [item.partition("=") for item in ([given] if isinstance(given, str) else given)]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"{flag} {key!r} has no '='. Write it as two names or values with '=' between.")
    return {key.strip(): value.strip() for key, _, value in pairs}
