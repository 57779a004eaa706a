"""Virtual phones: Android's real adbd in a sandbox. Also the Android SDK's emulators."""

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
