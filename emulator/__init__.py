"""Virtual phones: Android's real adbd in a sandbox."""

from edgeemulator.debian import set_up
from edgeemulator.errors import EmulatorError
from edgeemulator.lab import Lab, VirtualPhones
from edgeemulator.phone import Launch, VirtualPhone
from edgeemulator.spec import LINK_SPEEDS, Conditions, LinkSpeed, PhoneSpec
from edgeemulator.tools import why_unavailable

__all__ = [
    "LINK_SPEEDS",
    "Conditions",
    "EmulatorError",
    "Lab",
    "Launch",
    "LinkSpeed",
    "PhoneSpec",
    "VirtualPhone",
    "VirtualPhones",
    "set_up",
    "why_unavailable",
]
