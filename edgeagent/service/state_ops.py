"""The agent's request for the device's heat, battery, screen and clocks. It changes no setting."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.protocol import Header, Reply
from edgeagent.service.cores import clocks, read_number
from edgeagent.service.dumpsys import Readings, is_plausible, parse_battery, parse_power, parse_thermal

if TYPE_CHECKING:
    from edgeagent.service.agent import Agent

_DUMPSYS = "/system/bin/dumpsys"
_DUMPSYS_TIMEOUT_S = 5
_PARSERS: dict[str, Callable[[str], Readings]] = {
    "thermalservice": parse_thermal,
    "battery": parse_battery,
    "power": parse_power,
}
_THERMAL_ZONES = Path("/sys/class/thermal")


class StateOps:
    def __init__(self, agent: "Agent") -> None:
        self._services = dict(_PARSERS) if os.path.exists(_DUMPSYS) else None

    def op_read(self, header: Header, payload: memoryview) -> Reply:
        """`temperature_c` is the skin's, else the battery's, else the chip's."""
        readings = zone_readings() if self._services is None else _dump(self._services)
        for sensor in ("chip", "battery", "skin"):
            if f"{sensor}_temperature_c" in readings:
                readings["temperature_c"] = readings[f"{sensor}_temperature_c"]
        return {"readings": readings | clocks()}, ()


def zone_readings(folder: Path = _THERMAL_ZONES) -> Readings:
    """A Linux board's hottest zone. Phones forbid these files, or fill them in units of their own."""
    read_mc = [read_number(path) for path in folder.glob("thermal_zone*/temp")]
    temperatures_c = [round(number / 1000, 1) for number in read_mc if number]
    plausible = [value for value in temperatures_c if is_plausible(value)]
    return {"chip_temperature_c": max(plausible)} if plausible else {}


def _dump(services: dict[str, Callable[[str], Readings]]) -> Readings:
    """A service that hangs or cannot be run is taken off the list, so that it delays only one reading."""
    # Python's own libraries, such as its libcrypto, must not replace the system's.
    env = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    readings: Readings = {}
    for service, parse in list(services.items()):
        del services[service]
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                [_DUMPSYS, service],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=env,
                timeout=_DUMPSYS_TIMEOUT_S,
            )
            readings |= parse(done.stdout.decode(errors="replace"))
            services[service] = parse
    return readings
