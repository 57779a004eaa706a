"""Virtual phones: Android's real adbd in a sandbox. Also the Android SDK's emulators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeemulator.debian import set_up
    from edgeemulator.drivers import Accelerator, Latency
    from edgeemulator.errors import EmulatorError
    from edgeemulator.lab import Lab, VirtualPhones
    from edgeemulator.phone import Launch, VirtualPhone
    from edgeemulator.sdk.emulator import SdkEmulator
    from edgeemulator.spec import LINK_SPEEDS, Conditions, LinkSpeed, PhoneSpec
    from edgeemulator.tools import why_unavailable

__all__ = [
    "LINK_SPEEDS",
    "Accelerator",
    "Conditions",
    "EmulatorError",
    "Lab",
    "Latency",
    "Launch",
    "LinkSpeed",
    "PhoneSpec",
    "SdkEmulator",
    "VirtualPhone",
    "VirtualPhones",
    "set_up",
    "why_unavailable",
]

_MODULES = {
    "Accelerator": "drivers",
    "Conditions": "spec",
    "EmulatorError": "errors",
    "LINK_SPEEDS": "spec",
    "Lab": "lab",
    "Latency": "drivers",
    "Launch": "phone",
    "LinkSpeed": "spec",
    "PhoneSpec": "spec",
    "SdkEmulator": "sdk.emulator",
    "VirtualPhone": "phone",
    "VirtualPhones": "lab",
    "set_up": "debian",
    "why_unavailable": "tools",
}


def __getattr__(name: str) -> Any:
    """Names are imported on first use: each command on a virtual phone imports `runtime`, and needs no more."""
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
