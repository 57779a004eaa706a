"""What a deployment's script runs, with no host: `run INPUT OUT_DIR`."""

import os
import sys
from pathlib import Path

from edgeagent.delegates import prepare_plan
from edgeagent.errors import EdgeError, InputError
from edgeagent.model.file import ModelFile, Port
from edgeagent.npy import read_arrays, write_npz
from edgeagent.plan import Plan
from edgeagent.samples import (
    ARRAY_SUFFIXES,
    RAW_SUFFIXES,
    by_position,
    check_output_names,
    describe_ports,
    fitted_shape,
    list_inputs,
    raw_value,
)
from edgeagent.service.cores import confine
from edgeagent.service.lifetime import offer_self_to_oom_killer
from edgeagent.service.worker import load_environment
from edgeagent.store.deployments import read_record
from edgeagent.store.folder import Folder
from edgeagent.store.models import Models
from edgeagent.values import Value


def run_deployment(record_path: Path, source: Path, out: Path) -> None:
    record = read_record(record_path)
    files, _ = list_inputs(source, ARRAY_SUFFIXES + RAW_SUFFIXES)
    check_output_names(files, out)
    folder, plan = Folder(record_path.parents[2]), Plan.from_json(record["plan"])
    is_same_system = _system_build() in (None, record["build"])
    if not is_same_system:
        print("The system was updated, so this deployment is unverified. Deploy it again.", file=sys.stderr)
    cache = str(folder.cache) if is_same_system and record["cache"] else None
    environment = load_environment({"folders": record["folders"], "cache": cache, "build": record["build"]})
    model = ModelFile.open(Models(folder).path(plan.model))
    model.sha256 = plan.model
    confine(plan)
    with prepare_plan(plan, model, environment) as kernel:
        out.mkdir(parents=True, exist_ok=True)
        for file in files:
            try:
                inputs = _read_sample(file, kernel.signature.inputs)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            kernel.reset()
            names = (port.name for port in kernel.signature.outputs)
            write_npz(out / f"{file.stem}.npz", dict(zip(names, kernel.run(inputs), strict=True)))


def _read_sample(file: Path, ports: tuple[Port, ...]) -> list[Value]:
    is_raw = file.suffix.lower() not in ARRAY_SUFFIXES and len(ports) == 1
    named = {"": raw_value(file.read_bytes(), ports[0])} if is_raw else read_arrays(file)
    values = []
    for position, value in sorted(by_position(named, ports, range(len(ports))).items()):
        if value.dtype != ports[position].dtype:
            raise InputError(f"It holds {value.dtype}, but the input is {describe_ports([ports[position]])}.")
        values.append(value._replace(shape=fitted_shape(value.shape, ports[position])))
    return values


def _system_build() -> str | None:
    """Android's build fingerprint, or None on other systems."""
    if not os.path.exists("/system/bin/getprop"):
        return None
    import subprocess

    command = ["/system/bin/getprop", "ro.build.fingerprint"]
    return subprocess.run(command, env={"PATH": "/system/bin"}, capture_output=True, text=True).stdout.strip()


def main(record_path: str, *arguments: str) -> int:
    if len(arguments) != 2:
        print("Usage: run INPUT OUT_DIR\nINPUT is an .npy, .npz or raw file, or a folder.", file=sys.stderr)
        return 2
    offer_self_to_oom_killer()
    try:
        run_deployment(Path(record_path), Path(arguments[0]), Path(arguments[1]))
    except (EdgeError, OSError) as error:
        print(f"run: {error}", file=sys.stderr)
        return error.exit_status if isinstance(error, EdgeError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
