import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.service.dumpsys import parse_battery, parse_power, parse_thermal
from edgeagent.service.state_ops import zone_readings

BATTERY = """\
Current Battery Service state:
  AC powered: true
  USB powered: false
  Max charging voltage: 5000000
  Capacity level: 3
  Charge counter: 3376000
  status: 4
  level: 80
  scale: 100
  voltage: 4200
  vendor temperature: 999
  temperature: 180
"""
THERMAL = """\
IsStatusOverride: false
Thermal Status: 2
Cached temperatures:
\tTemperature{mValue=90.8, mType=3, mName=LRB, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{mValue=47.7, mType=0, mName=CPU, mStatus=0}
\tTemperature{mValue=52.300003, mType=1, mName=GPU0, mStatus=0}
\tTemperature{mValue=-26.0, mType=2, mName=battery, mStatus=0}
\tTemperature{mValue=NaN, mType=9, mName=npu, mStatus=0}
\tTemperature{mValue=3.4028235E38, mType=0, mName=off, mStatus=0}
\tTemperature{mValue=99.0, mType=8, mName=soc, mStatus=0}
\tTemperature{mValue=41.0, mType=3, mName=SKIN, mStatus=0}
Current cooling devices from HAL:
\tCoolingDevice{mValue=0, mType=6, mName=cpufreq-cpu0-0}
"""
POWER = """\
Power Manager State:
  mWakefulnessChanging=false
  mWakefulness=Dozing
Battery saving stats:
  Battery Saver is currently: ON
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_real_forms(line_end):
    battery, thermal, power = (text.replace("\n", line_end) for text in (BATTERY, THERMAL, POWER))
    assert parse_battery(battery) == {
        "battery_percent": 80,
        "battery_temperature_c": 18,
        "charging": False,
        "plugged_in": True,
    }
    assert parse_thermal(thermal) == {
        "thermal_status": 2,
        "chip_temperature_c": 52.3,
        "skin_temperature_c": 41,
    }
    assert parse_power(power) == {"screen_on": False, "battery_saver": True}


@pytest.mark.parametrize(
    ("real", "absurd", "key"),
    [
        ("temperature: 180", "temperature: -2731", "battery_temperature_c"),
        ("temperature: 180", "temperature: 0", "battery_temperature_c"),
        ("temperature: 180", "temperature: 28000", "battery_temperature_c"),
        ("level: 80", "level: -1", "battery_percent"),
        ("level: 80", "level: 180", "battery_percent"),
        ("scale: 100", "scale: 0", "battery_percent"),
        ("status: 4", "status: 1", "charging"),
    ],
)
def test_an_absurd_battery_reading_is_left_out(real, absurd, key):
    assert parse_battery(BATTERY).keys() - parse_battery(BATTERY.replace(real, absurd)).keys() == {key}


def test_frozen_and_faked_values_are_left_out():
    assert parse_battery(BATTERY + "  (UPDATES STOPPED -- use 'reset' to restart)\n") == {}
    assert "thermal_status" not in parse_thermal(THERMAL.replace("Override: false", "Override: true"))


def test_the_stale_list_never_stands_in_for_an_empty_current_one():
    text = (
        "Thermal Status: 0\nCurrent temperatures from HAL:\nCached temperatures:\n" + THERMAL.splitlines()[3]
    )
    assert parse_thermal(text) == {"thermal_status": 0}


def test_the_old_form_of_the_battery_saver():
    assert parse_power("  mWakefulness=Awake\n  mLowPowerModeEnabled=false\n") == {
        "screen_on": True,
        "battery_saver": False,
    }


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 900), st.integers(0, 20), st.text(max_size=10))
def test_damaged_text_gives_only_plausible_readings(at, length, inserted):
    text = THERMAL + BATTERY + POWER
    text = text[:at] + inserted + text[at + length :]
    readings = parse_thermal(text) | parse_battery(text) | parse_power(text)
    assert all(0 <= value < 125 for value in readings.values())


@pytest.mark.parametrize("parse", [parse_battery, parse_thermal, parse_power])
def test_a_missing_service_gives_nothing(parse):
    assert parse("Can't find service: thermalservice\n") == {}


def test_a_boards_hottest_zone(tmp_path):
    for number, text in enumerate(["48200\n", "61500\n", "-273000\n", "unknown"]):
        (tmp_path / f"thermal_zone{number}").mkdir()
        (tmp_path / f"thermal_zone{number}/temp").write_text(text)
    assert zone_readings(tmp_path) == {"chip_temperature_c": 61.5}
