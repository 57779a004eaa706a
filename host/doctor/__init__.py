"""`doctor`: each link of the chain from this computer to a backend, with what was found and how to fix it."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

from edgeagent.errors import DeviceError, EdgeError
from edgehost.device.connected import Device
from edgehost.device.fleet import on_transports
from edgehost.doctor.backends import check_backends
from edgehost.doctor.chain import check_agent, check_phone
from edgehost.doctor.steps import Status, Step, Steps
from edgehost.options import Options
from edgehost.progress import Progress
from edgehost.transport import Transport, find_transports
from edgehost.transport.adb.phone import AdbTransport


@dataclass
class Checkup:
    steps: list[Step] = field(default_factory=list)
    devices: dict[str, dict[str, Any]] = field(default_factory=dict)
    bytes_sent: int = 0

    @property
    def exit_status(self) -> int:
        """1 if only a backend misbehaves. One that the device lacks is no failure."""
        failed = [step for step in self.steps if step.status == Status.FAILED]
        return max((1 if step.step == "inference" else DeviceError.exit_status for step in failed), default=0)

    def to_json(self) -> dict[str, Any]:
        host = {"edge": version("edge"), "python": platform.python_version(), "system": platform.platform()}
        return {"command": "doctor", "host": host, **asdict(self)}


def examine(selectors: Sequence[str], options: Options, progress: Progress) -> Checkup:
    checkup, steps = Checkup(), Steps(None)
    try:
        transports = find_transports(selectors)
    except DeviceError as error:
        steps.failed("adb", error)
        return Checkup(steps.all)
    for found in on_transports(
        transports, lambda transport: _examine_one(transport, options, progress)
    ).values():
        if isinstance(found, EdgeError):
            raise found
        checkup.steps += found.steps
        checkup.devices |= found.devices
        checkup.bytes_sent += found.bytes_sent
    return checkup


def _examine_one(transport: Transport, options: Options, progress: Progress) -> Checkup:
    steps = Steps(transport.name)
    checkup = Checkup(steps.all)
    try:
        if isinstance(transport, AdbTransport):
            check_phone(steps, transport)
        steps.begin("python")
        with Device(transport, progress) as device:
            checkup.devices[device.name] = asdict(device.info)
            check_agent(steps, device)
        checkup.bytes_sent += device.connection.bytes_sent
        # A new agent, since the first may have found its own files damaged, and removed them.
        with Device(transport, progress) as device:
            check_backends(steps, device, options)
        checkup.bytes_sent += device.connection.bytes_sent
    except DeviceError as error:
        steps.failed(steps.current, error)
    return checkup
