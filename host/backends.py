"""From `--backend`, `--threads` and their kin to the configurations to try on a device."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.errors import InputError, Unsupported, WorkerError
from edgeagent.plan import Config, Part, Plan
from edgeagent.service.cores import parse_cores
from edgehost.options import Options, split_list, split_pairs, suggest

if TYPE_CHECKING:
    from edgehost.device.connected import Device

NAMES = ("cpu", "builtin", "gpu", "gpu:fp32", "gpu:fp16", "nnapi", "npu", "numpy")
GPU_APIS = ("opencl", "opengl")
MAX_THREADS = 256
FIRST_NNAPI_API = 29  # Before that, NNAPI may run on the CPU without saying so.


@dataclass(frozen=True)
class Candidate:
    config: Config
    required: bool  # Asked for by name.


def backend_names(options: Options) -> list[str]:
    """The backends asked for, with `gpu` spelt out. A mistake is refused here, with no device at hand."""
    names = []
    for given in split_list(options.backend):
        kind, colon, variant = given.partition(":")
        name = kind.lower() + colon + (variant.lower() if kind.lower() == "gpu" else variant)
        if name not in NAMES and not (variant and kind.lower() in ("nnapi", "external")):
            raise InputError(f"There is no backend {given!r}. {suggest(name, (*NAMES, 'external:PATH'))}")
        names += ["gpu:fp32", "gpu:fp16"] if name == "gpu" else [name]
    return list(dict.fromkeys(names))


def thread_counts(options: Options) -> list[int]:
    counts = split_list(options.threads)
    for count in counts:
        if not (count.isdecimal() and 1 <= int(count) <= MAX_THREADS):
            raise InputError(f"--threads has {count!r}. Give numbers from 1 to {MAX_THREADS}, such as 1,2,4.")
    return list(dict.fromkeys(map(int, counts)))


def chosen_cores(options: Options) -> str:
    """`big`, `all` or a list of core numbers, as a plan holds it."""
    text = ",".join(split_list(options.cores)).lower()
    if text not in ("big", "all"):
        parse_cores(text)
    return text


def candidates(device: Device, options: Options, *, try_threads: bool = False) -> list[Candidate]:
    """CPU backends come first. By default they get one thread or, with `try_threads`, several counts."""
    asked = backend_names(options)
    runtime = supply_parts(device, options)
    threads = thread_counts(options) or (_useful_thread_counts(device) if try_threads else [1])
    configs = []
    for name in asked or _offered(device, options):
        config = Config(name, 1, runtime)
        if config.kind in ("cpu", "builtin"):
            configs += [replace(config, threads=count) for count in threads]
        else:
            configs += _variants(
                device, replace(config, threads=max(thread_counts(options), default=1)), options
            )
    ordered = sorted(dict.fromkeys(configs), key=lambda config: config.is_accelerator)
    return [Candidate(config, bool(asked)) for config in ordered]


def single_config(device: Device, options: Options) -> Config:
    """For commands that run one configuration: the first asked for, else `cpu`."""
    if len(split_list(options.backend)) > 1 or len(thread_counts(options)) > 1:
        raise InputError("This runs one configuration. Give one backend and one thread count.")
    return candidates(device, replace(options, backend=options.backend or "cpu"))[0].config


def supply_parts(device: Device, options: Options) -> str:
    """Hand the user's own libraries to the installer, and return the kind of runtime."""
    is_pinned = str(options.runtime).lower() in ("litert", "classic")
    supplied = {
        "runtime": None if is_pinned else options.runtime,
        "npu": options.npu_libraries,
        "flex": options.flex_library,
    }
    runtime = device.connection.supply({part: Path(path) for part, path in supplied.items() if path})
    return runtime or str(options.runtime).lower()


def _offered(device: Device, options: Options) -> list[str]:
    names = ["cpu", "gpu:fp32", "gpu:fp16"]
    if (device.info.api or 0) >= FIRST_NNAPI_API:
        names.append("nnapi")
    return [*names, "npu"] if options.npu_libraries else names


def _useful_thread_counts(device: Device) -> list[int]:
    """Past four, phones' threads land on little cores, and the others wait for them."""
    return [count for count in (1, 2, 4) if count <= device.info.cores]


def _variants(device: Device, config: Config, options: Options) -> list[Config]:
    if config.kind == "gpu":
        apis = [api.lower() for api in split_list(GPU_APIS if options.gpu_api == "both" else options.gpu_api)]
        for api in set(apis) - set(GPU_APIS):
            raise InputError(f"There is no GPU API {api!r}. {suggest(api, GPU_APIS)}")
        return [replace(config, options={"api": api}) for api in apis] or [config]
    if config.is_accelerator:
        config = replace(config, options=split_pairs(options.delegate_option, "--delegate-option"))
    if config.backend == "nnapi":
        return [replace(config, backend=f"nnapi:{name}") for name in _accelerators(device, config)] or [
            config
        ]
    return [config]


def _accelerators(device: Device, config: Config) -> list[str]:
    """NNAPI's accelerators. When there is no list, plain `nnapi` is tried, and its result says why."""
    try:
        key = "accelerators", device.connection.folders(Plan("", (Part(config),)))
        if (names := device.recall(key, [str])) is None:
            with device.worker() as worker:
                listed = worker.describe(config).get("accelerators", [])
            names = [found["name"] for found in listed if found["name"] != "nnapi-reference"]
            device.remember(key, names)
    except Unsupported, WorkerError:
        return []
    return names
