"""What a virtual phone is like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeemulator.drivers import Accelerator

ANDROID_RELEASES = {
    23: "6.0", 24: "7.0", 25: "7.1.1", 26: "8.0.0", 27: "8.1.0", 28: "9", 29: "10",
    30: "11", 31: "12", 32: "12", 33: "13", 34: "14", 35: "15", 36: "16", 37: "17",
}  # fmt: skip
DEFAULT_API = 35

# The adb server knows this many emulator ports.
MAX_PHONES = 16


@dataclass(frozen=True)
class LinkSpeed:
    """How fast the link carries bytes, in each direction."""

    bytes_per_s: float
    delay_s: float
    """One way."""

    def __post_init__(self) -> None:
        if not (self.bytes_per_s > 0 and self.delay_s >= 0):
            raise ValueError(f"{self} needs a speed above zero, and a delay that is not negative.")


LINK_SPEEDS = {
    "usb2": LinkSpeed(38e6, 125e-6),
    "usb3": LinkSpeed(120e6, 50e-6),
    "wifi": LinkSpeed(10e6, 3e-3),
}


@dataclass(frozen=True)
class Conditions:
    """What `dumpsys` reports. The phone computes no slower for it."""

    battery_percent: int = 80
    charging: bool = True
    battery_saver: bool = False
    screen_on: bool = True
    temperature_c: float = 30.0
    """Of the skin. The battery reads a little lower, and the chip higher."""
    thermal_status: int = 0
    """From 0 (none) through 3 (severe) to 6 (shutdown)."""


HOT: Mapping[str, Any] = {"temperature_c": 47.0, "thermal_status": 3}
LOW_BATTERY: Mapping[str, Any] = {"battery_percent": 5, "charging": False, "battery_saver": True}


@dataclass(frozen=True)
class PhoneSpec:
    api: int = DEFAULT_API
    properties: Mapping[str, str] = field(default_factory=dict)
    """Added to the phone's own, or replacing them."""
    files: Mapping[str, Path | bytes] = field(default_factory=dict)
    """Extra files by their path on the phone. `dlopen` finds those in /vendor/lib64 by bare name."""
    gpu: bool = True
    """Whether it has a Vulkan driver."""
    nnapi: Sequence[Accelerator] | None = None
    """The accelerators of a stand-in NNAPI driver. With None the phone has no NNAPI."""
    broken_trampoline: bool = False
    """The linker refuses to start programs, while direct execution works."""
    debuggable_packages: Sequence[str] = ()
    release_packages: Sequence[str] = ()
    """Installed apps that `run-as` refuses."""
    link: LinkSpeed | None = None
    """None is as fast as this computer."""
    storage_bytes: int | None = None
    """Makes /data a file system of this size, held in memory. None shares the computer's disk."""
    conditions: Conditions = Conditions()

    def __post_init__(self) -> None:
        if self.api not in ANDROID_RELEASES:
            known = f"{min(ANDROID_RELEASES)} to {max(ANDROID_RELEASES)}"
            raise ValueError(f"There is no virtual phone for API level {self.api}. Choose one from {known}.")
        if self.storage_bytes is not None and self.storage_bytes <= 0:
            raise ValueError(f"A phone's storage must be larger than zero, not {self.storage_bytes} bytes.")
