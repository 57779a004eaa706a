"""This computer as a device."""

from edgehost.transport.base import Transport

LOCAL = "local"


class LocalTransport(Transport):
    """Needs no shell: the agent is a child process, on a `ProcessStream`."""

    def __init__(self) -> None:
        super().__init__(LOCAL)
