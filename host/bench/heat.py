"""A device's temperature, battery and clocks, and waiting for it to cool."""

import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgehost.device.connected import Device

Readings = dict[str, Any]

# From these readings up, phones slow themselves down. Status 1 is Android's "light throttling".
HOT_FROM = {
    "thermal_status": 1,
    "skin_temperature_c": 43,
    "battery_temperature_c": 42,
    "chip_temperature_c": 85,
}
AS_COOL_AS_C = 2.0  # Within this of an earlier temperature, a device is as cool as it was.
POLL_S = 1.0


def is_hot(readings: Readings) -> bool:
    return any(readings.get(key, 0) >= limit for key, limit in HOT_FROM.items())


def is_throttled(course: list[Readings]) -> bool:
    """Whether Android said so at any of these moments, or a core's limit fell after the first."""
    first_limits = course[0].get("clock_limits_mhz", {})
    return any(
        readings.get("thermal_status", 0) >= HOT_FROM["thermal_status"]
        or any(mhz < first_limits.get(core, 0) for core, mhz in readings.get("clock_limits_mhz", {}).items())
        for readings in course
    )


class Thermometer:
    """Of one device, through one sweep. `notes` say what the user should know of its state."""

    def __init__(self, device: Device, patience_s: float) -> None:
        self.notes: list[str] = []
        self._device = device
        self._patience_s = patience_s

    def read(self) -> Readings:
        return self._device.link.ask("state.read")["readings"]

    def cool_down(self, like: Readings | None = None) -> Readings:
        """The readings once the device is not hot, nor warmer than it was at `like`, or patience has ended."""
        ceiling_c = (like or {}).get("temperature_c", float("inf")) + AS_COOL_AS_C

        def is_too_warm(readings: Readings) -> bool:
            return is_hot(readings) or readings.get("temperature_c", 0) > ceiling_c

        name, readings = self._device.name, self.read()
        if is_too_warm(readings) and self._patience_s:
            self._device.progress.note(
                f"Waiting up to {self._patience_s:g} s for {name} to cool{_heat(readings)}."
            )
            deadline = time.monotonic() + self._patience_s
            with self._device.progress.task(f"Cooling {name}"):
                while is_too_warm(readings) and (left_s := deadline - time.monotonic()) > 0:
                    time.sleep(min(POLL_S, left_s))
                    readings = self.read()
        if is_hot(readings):
            self._patience_s = 0  # One that did not cool now will not between the next models either.
            self._note(f"{name} was timed while hot. Let it cool, or give a longer --cool.")
        if readings.get("battery_saver"):
            self._note(f"{name} has its battery saver on, which may slow it. Switch that off.")
        return readings

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def _heat(readings: Readings) -> str:
    return f" from {readings['temperature_c']:g} °C" if "temperature_c" in readings else ""
