"""Readings out of the text that Android's `dumpsys` prints. One that is missing or absurd is left out."""

import re
from typing import Any

Readings = dict[str, Any]

_CHARGING, _DISCHARGING, _NOT_CHARGING, _FULL = 2, 3, 4, 5
_THERMAL_STATUSES = range(7)
# By android.os.Temperature's type: CPU, GPU, battery, skin and NPU. Some other types are volts and amperes.
_SENSOR_KEYS = {
    0: "chip_temperature_c",
    1: "chip_temperature_c",
    2: "battery_temperature_c",
    3: "skin_temperature_c",
    9: "chip_temperature_c",
}
_SENSOR = re.compile(r"Temperature\{mValue=(-?\d{1,9}(?:\.\d+)?), mType=(-?\d{1,9}),")


def is_plausible(temperature_c: float) -> bool:
    """Sensors that are switched off read zero, below it, or their highest value."""
    return 0 < temperature_c < 125


def parse_battery(text: str) -> Readings:
    if "UPDATES STOPPED" in text:  # The values are frozen, or were set by hand.
        return {}
    if _value(text, "present: ") == "false":
        return {}
    readings: Readings = {}
    level, scale = _number(text, "level: "), _number(text, "scale: ")
    if level is not None and scale and 0 <= level <= scale:
        readings["battery_percent"] = round(100 * level / scale)
    tenths_c = _number(text, "temperature: ")
    if tenths_c is not None and is_plausible(tenths_c / 10):
        readings["battery_temperature_c"] = tenths_c / 10
    if (status := _number(text, "status: ")) in (_CHARGING, _DISCHARGING, _NOT_CHARGING, _FULL):
        readings["charging"] = status == _CHARGING
    sources = [_value(text, f"{source} powered: ") for source in ("AC", "USB", "Wireless", "Dock")]
    if {"true", "false"} & set(sources):
        readings["plugged_in"] = "true" in sources
    return readings


def parse_thermal(text: str) -> Readings:
    """The hottest sensor of each kind. The cached list is stale, so only the current one is read."""
    readings: Readings = {}
    status = _number(text, "Thermal Status: ")
    if status in _THERMAL_STATUSES and _value(text, "IsStatusOverride: ") != "true":
        readings["thermal_status"] = status
    for line in text.partition("Current temperatures from HAL:")[2].strip().splitlines():
        if not line.strip().startswith("Temperature{") and line.strip():
            break
        found = _SENSOR.search(line)
        if found and (key := _SENSOR_KEYS.get(int(found[2]))) and is_plausible(float(found[1])):
            readings[key] = max(round(float(found[1]), 1), readings.get(key, 0))
    return readings


def parse_power(text: str) -> Readings:
    readings: Readings = {}
    if (wakefulness := _value(text, "mWakefulness=")) in ("Awake", "Dreaming", "Dozing", "Asleep"):
        readings["screen_on"] = wakefulness in ("Awake", "Dreaming")
    saver = _value(text, "Battery Saver is currently: ") or _value(text, "mLowPowerModeEnabled=")
    if saver in ("ON", "OFF", "true", "false"):
        readings["battery_saver"] = saver in ("ON", "true")
    return readings


def _value(text: str, key: str) -> str | None:
    """What follows the first line that starts with the whole key: `Capacity level: ` is not `level: `."""
    found = re.search(rf"^[ \t]*{re.escape(key)}(.*)", text, re.MULTILINE)
    return found[1].strip() if found else None


def _number(text: str, key: str) -> int | None:
    value = _value(text, key)
    return int(value) if value and re.fullmatch(r"-?[0-9]{1,9}", value) else None
