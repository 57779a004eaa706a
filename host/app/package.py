"""Copying a deployment into a debuggable app's own folder, through `run-as`."""

import hashlib
import json
import os
import re
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

from edgeagent.errors import DeviceError, InputError
from edgeagent.plan import Plan
from edgehost.transport.adb.phone import AdbTransport

if TYPE_CHECKING:
    from edgeagent.store.deployments import Record
    from edgehost.device.connected import Device

FOLDER = "edge"  # In the app's `filesDir`.
FORMAT = 1
_COPIED = "edge-copied"
_COPY_TIMEOUT_S = 600.0
_MAX_STEM_LENGTH = 50
_PACKAGE = re.compile(r"[A-Za-z]\w*(\.[A-Za-z]\w*)+", re.ASCII)


def app_transport(device: Device, package: str) -> AdbTransport:
    """Raises InputError unless an app of this name can be on this device."""
    if not _PACKAGE.fullmatch(package) or len(package) > 255:
        raise InputError(f"--package {package!r} is no application id. Give one such as com.example.app.")
    if not isinstance(device.connection.transport, AdbTransport):
        raise InputError(f"--package needs an Android phone, and {device.name} is none. Leave it out.")
    return device.connection.transport


def file_stem(name: str) -> str:
    """A deployment's name as a file's. One that has to be changed is kept apart from all others."""
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[:_MAX_STEM_LENGTH].strip(".-")
    return name if plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def copy_into_app(device: Device, package: str, record: Record) -> str:
    """Copy the model, and its configuration as JSON beside it. Returns the model's path in the app's folder.

    The model goes from the phone's own store, so none of it crosses the link again.
    """
    transport, plan = app_transport(device, package), Plan.from_json(record["plan"])
    if not plan.is_whole:
        raise InputError(
            f"{record['name']!r} runs in parts on several backends, which an app cannot do, so {package} got "
            "nothing. Deploy with --no-repair, or with --backend cpu."
        )
    stem = f"files/{FOLDER}/{file_stem(record['name'])}"
    source = shlex.quote(device.link.ask("model.claim", sha256=plan.model)["path"])
    configuration = json.dumps(_configuration(record, plan), indent=2).encode() + b"\n"

    # The app's user may not read the shell's files, nor on Android 7 use adbd's sockets, so all goes through pipes.
    copy_model = f"cat {source} | {_write_as(package, f'{stem}.tflite')} $(stat -c %s {source})"
    write_configuration = f"cat | {_write_as(package, f'{stem}.json')} {len(configuration)}"
    command = f"{{ {copy_model} && {write_configuration} && echo {_COPIED}; }} 2>&1 | cat"
    said = transport.run(command, [configuration], _COPY_TIMEOUT_S).stdout.strip()
    if not said.endswith(_COPIED):
        raise _explain(package, device.name, said)
    return f"{stem}.tflite"


def _configuration(record: Record, plan: Plan) -> dict[str, object]:
    return {
        "format": FORMAT,
        "name": record["name"],
        "version": record["version"],
        "model_sha256": plan.model,
        "signature": plan.signature,
        **asdict(plan.parts[0].config),
        "verdict": record["result"]["verdict"],
        "build": record["build"],
    }


def _write_as(package: str, path: str) -> str:
    """A command that takes the size as its last argument, and puts its input at `path` if that is whole."""
    staged = f"{path}.{os.urandom(4).hex()}.part"
    script = (
        f'umask 077; mkdir -p files/{FOLDER} && cat > {staged} && [ "$(stat -c %s {staged})" = "$1" ] && '
        f"mv -f {staged} {path} || {{ rm -f {staged}; exit 1; }}"
    )
    return f"run-as {package} sh -c {shlex.quote(script)} sh"


def _explain(package: str, device: str, said: str) -> DeviceError:
    # Up to Android 7 the words are "Package 'x' is unknown" and "Package 'x' is not debuggable".
    if "not debuggable" in said:
        advice = "Install its debug build: only that can be written to."
    elif re.search(r"unknown package|is unknown", said):
        advice = "Install the app, or check its application id with `adb shell pm list packages`."
    else:
        advice = "Check the phone's free space."
    return DeviceError(
        f"The model is deployed on {device}, but could not be copied into {package}: {said}\n{advice}"
    )
