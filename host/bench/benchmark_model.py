"""The flags of Google's `benchmark_model`, so that scripts written for it carry over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edgeagent.errors import InputError
from edgehost.options import suggest

_SWITCHES = {
    "use_gpu", "use_nnapi", "use_xnnpack", "gpu_precision_loss_allowed", "nnapi_allow_fp16", "enable_op_profiling",
    "require_full_delegation",
}  # fmt: skip
_VALUES = {
    "graph", "num_threads", "num_runs", "min_secs", "run_frequency", "signature_to_run_for", "gpu_backend",
    "nnapi_accelerator_name", "external_delegate_path", "external_delegate_options", "input_layer",
    "input_layer_shape",
}  # fmt: skip
# What these ask for is always done, or is only about that tool's own output.
_NEEDLESS_SWITCHES = {"verbose", "report_peak_memory_footprint", "allow_dynamic_profiling_buffer_increase"}
_NEEDLESS_VALUES = {
    "warmup_runs", "warmup_min_secs", "max_secs", "benchmark_name", "output_prefix", "max_profiling_buffer_entries",
    "memory_footprint_check_interval_ms",
}  # fmt: skip
_ALL_SWITCHES = _SWITCHES | _NEEDLESS_SWITCHES
_FLAGS = _ALL_SWITCHES | _VALUES | _NEEDLESS_VALUES
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_GPU_APIS = {"cl": "opencl", "gl": "opengl"}


@dataclass
class Translation:
    models: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def translate(arguments: Sequence[str], own_flags: Sequence[str] = ()) -> Translation:
    """The arguments that `edge bench` itself does not know: paths, and that tool's flags."""
    translation, flags = Translation(), {}
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            translation.models.append(word)
            continue
        name, equals, value = word.removeprefix("--").partition("=")
        if name not in _FLAGS:
            known = [*own_flags, *(f"--{flag}" for flag in sorted(_FLAGS))]
            raise InputError(f"There is no option {word.partition('=')[0]}. {suggest('--' + name, known)}")
        if not equals:
            value = "true" if name in _ALL_SWITCHES else next(words, "")
        if name in _ALL_SWITCHES and value.lower() not in _TRUTHS:
            raise InputError(f"--{name} is {value!r}. Give true or false.")
        flags[name] = _TRUTHS[value.lower()] if name in _ALL_SWITCHES else value
    if needless := sorted(flags.keys() & (_NEEDLESS_SWITCHES | _NEEDLESS_VALUES)):
        translation.notes.append(f"edge has no need of --{', --'.join(needless)}, and went on without.")
    if flags:
        translation.models += filter(None, [str(flags.get("graph", ""))])
        translation.options = {name: value for name, value in _options(flags).items() if value}
    return translation


def _options(flags: dict[str, Any]) -> dict[str, Any]:
    def number(name: str, kind: type) -> Any:
        """That tool takes zero and below to mean its default."""
        try:
            return max(kind(flags.get(name, 0)), 0)
        except ValueError:
            raise InputError(f"--{name} is {flags[name]!r}. Give a number.") from None

    delegate_options = [
        pair.replace(":", "=", 1) for pair in flags.get("external_delegate_options", "").split(";")
    ]
    if flags.get("nnapi_allow_fp16"):
        delegate_options.append("fp16=true")
    return {
        "backend": _backends(flags),
        "threads": number("num_threads", int),
        "runs": number("num_runs", int),
        "seconds": number("min_secs", float),
        "rate": number("run_frequency", float),
        "signature": flags.get("signature_to_run_for"),
        "gpu_api": _GPU_APIS.get(flags.get("gpu_backend", ""), flags.get("gpu_backend")),
        "delegate_option": list(filter(None, delegate_options)),
        "input_shape": _shapes(flags.get("input_layer", ""), flags.get("input_layer_shape", "")),
        "profile": flags.get("enable_op_profiling"),
        "require_full_delegation": flags.get("require_full_delegation"),
    }


def _backends(flags: dict[str, Any]) -> list[str]:
    """With that tool's defaults: the CPU alone, and a GPU in float16."""
    backends = []
    if flags.get("use_gpu"):
        backends.append("gpu:fp16" if flags.get("gpu_precision_loss_allowed", True) else "gpu:fp32")
    if flags.get("use_nnapi"):
        backends.append(f"nnapi:{flags.get('nnapi_accelerator_name', '')}".removesuffix(":"))
    if path := flags.get("external_delegate_path"):
        backends.append(f"external:{path}")
    return backends or ["cpu" if flags.get("use_xnnpack", True) else "builtin"]


def _shapes(names: str, shapes: str) -> list[str]:
    if not names or not shapes:
        return [shapes] if shapes else []
    if names.count(",") != shapes.count(":"):
        raise InputError(
            "--input_layer and --input_layer_shape differ in length. Give one shape for each name."
        )
    return [f"{name}={shape}" for name, shape in zip(names.split(","), shapes.split(":"), strict=True)]
