"""Ways to reach a device: adb, ssh and this computer. Each starts a program there and gives its streams."""

from edgehost.transport.base import Transport
from edgehost.transport.selection import find_transports

__all__ = ["Transport", "find_transports"]
