"""Putting Python, the agent and the runtimes on a device, each when it is first needed."""

from edgehost.provision.connection import Connection, erase
from edgehost.provision.system import DeviceInfo

__all__ = ["Connection", "DeviceInfo", "erase"]
