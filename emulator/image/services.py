"""What `dumpsys SERVICE` prints, in the forms of Android's own services."""

from edgeemulator.spec import Conditions

SERVICE_FOLDER = "system/etc/dumpsys"

BATTERY_CHARGING, BATTERY_DISCHARGING = 2, 3
SENSOR_CPU, SENSOR_GPU, SENSOR_BATTERY, SENSOR_SKIN = range(4)
PLUGGED_USB = 2


def service_dumps(api: int, conditions: Conditions) -> dict[str, str]:
    dumps = {"battery": _battery(conditions), "power": _power(api, conditions)}
    if api >= 29:
        dumps["thermalservice"] = _thermal(conditions)
    return dumps


def _java(flag: bool) -> str:
    return "true" if flag else "false"


def _battery_temperature_c(conditions: Conditions) -> float:
    return conditions.temperature_c - 2


def _battery(conditions: Conditions) -> str:
    return f"""\
Current Battery Service state:
  AC powered: false
  USB powered: {_java(conditions.charging)}
  Wireless powered: false
  Max charging current: {500000 if conditions.charging else 0}
  Max charging voltage: {5000000 if conditions.charging else 0}
  Charge counter: {42000 * conditions.battery_percent}
  status: {BATTERY_CHARGING if conditions.charging else BATTERY_DISCHARGING}
  health: 2
  present: true
  level: {conditions.battery_percent}
  scale: 100
  voltage: {3400 + 9 * conditions.battery_percent}
  temperature: {round(10 * _battery_temperature_c(conditions))}
  technology: Li-ion
"""


def _power(api: int, conditions: Conditions) -> str:
    if api >= 28:
        state = "ON" if conditions.battery_saver else "OFF"
        saver = f"\nBattery saving stats:\n  Battery Saver is currently: {state}"
    else:
        saver = f"  mLowPowerModeEnabled={_java(conditions.battery_saver)}"
    return f"""\
POWER MANAGER (dumpsys power)

Power Manager State:
  mDirty=0x0
  mWakefulness={"Awake" if conditions.screen_on else "Asleep"}
  mWakefulnessChanging=false
  mIsPowered={_java(conditions.charging)}
  mPlugType={PLUGGED_USB if conditions.charging else 0}
  mBatteryLevel={conditions.battery_percent}
  mDeviceIdleMode=false
{saver}
"""


def _thermal(conditions: Conditions) -> str:
    # As on real phones, the cached list is stale: it keeps the readings of a phone at rest.
    return f"""\
IsStatusOverride: false
Thermal Status: {conditions.thermal_status}
Cached temperatures:
{_temperatures(Conditions())}
HAL Ready: true
HAL connection:
\tThermalHAL 2.0 connected: yes
Current temperatures from HAL:
{_temperatures(conditions)}
Current cooling devices from HAL:
\tCoolingDevice{{mValue={conditions.thermal_status}, mType=2, mName=cpufreq-cpu0}}
"""


def _temperatures(conditions: Conditions) -> str:
    sensors = [
        ("CPU", SENSOR_CPU, conditions.temperature_c + 8, 0),
        ("GPU", SENSOR_GPU, conditions.temperature_c + 6, 0),
        ("BATTERY", SENSOR_BATTERY, _battery_temperature_c(conditions), 0),
        ("SKIN", SENSOR_SKIN, conditions.temperature_c, conditions.thermal_status),
    ]
    return "\n".join(
        f"\tTemperature{{mValue={value_c:.1f}, mType={kind}, mName={name}, mStatus={status}}}"
        for name, kind, value_c, status in sensors
    )
