"""From a configuration to the blocks of TOML through which LiteRT takes its options."""

import os
from dataclasses import dataclass
from pathlib import Path

from edgeagent.delegates.litert import api
from edgeagent.errors import InputError
from edgeagent.plan import Config

HARDWARE = {"cpu": api.CPU, "builtin": api.CPU, "gpu": api.GPU, "npu": api.NPU}

Block = dict[str, bool | int | str | Path]


@dataclass(frozen=True)
class Options:
    hardware: int
    blocks: dict[str, Block]  # By identifier.


def check_config(config: Config) -> None:
    """LiteRT ignores what it does not understand, so nothing doubtful may reach it."""
    if config.variant not in (api.PRECISIONS if config.kind == "gpu" else ("",)):
        raise InputError(
            f"There is no backend {config.backend!r}. Use cpu, builtin, gpu:fp32, gpu:fp16 or npu."
        )
    if config.kind == "gpu" and config.options.get("api", "opencl") not in api.GPU_APIS:
        raise InputError(f"There is no GPU API {config.options['api']!r}. Use opencl or opengl.")
    if config.threads < 1:
        raise InputError(f"A backend cannot run on {config.threads} threads. Give 1 or more.")


def make_options(config: Config, cache: Path | None = None, *, profiling: bool = False) -> Options:
    cpu: Block = {"num_threads": config.threads}
    blocks = {"xnnpack": cpu}
    if config.kind == "builtin":
        cpu["kernel_mode"] = "builtin"
    if config.kind == "cpu" and cache:
        cpu["weight_cache_file_path"] = cache / "xnnpack_weights.bin"
    if config.kind == "gpu":
        gpu = blocks["gpu_options"] = {"precision": api.PRECISIONS[config.variant]}
        if "api" in config.options:
            gpu["backend"] = api.GPU_APIS[config.options["api"]]
        if cache:
            gpu.update(serialization_dir=cache, model_cache_key="gpu", serialize_program_cache=True)
    if profiling:
        # Any block of this name also has composite nodes inlined, which an app does not get by default.
        blocks["runtime_options_string"] = {"enable_profiling": True}
    return Options(HARDWARE[config.kind] | api.CPU, blocks)


def to_toml(block: Block) -> bytes:
    """LiteRT's parser takes what lies between the quotes as it is, so a backslash must not be escaped."""
    lines = []
    for key, value in block.items():
        text = str(value).lower() if isinstance(value, int) else f'"{value}"'
        lines.append(f"{key} = {text}\n")
    return os.fsencode("".join(lines))
