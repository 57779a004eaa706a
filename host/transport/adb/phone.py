"""One phone on an adb server."""

import time

from edgeagent.errors import DeviceError, LinkError
from edgehost.device.link import SILENCE_S
from edgehost.transport.adb.facts import Facts, too_old
from edgehost.transport.adb.listing import SETTLING, fix_for, state_in_refusal
from edgehost.transport.adb.server import AdbServer, Refusal
from edgehost.transport.adb.shell import ShellStream
from edgehost.transport.base import ShellTransport, Stream

MAX_COMMAND_BYTES = 4000  # Older servers abort on a request of over 4096.
_SETTLE_WAIT_S = 5.0
_POLL_S = 0.2


class AdbTransport(ShellTransport):
    """A `transport_id` tells apart phones that share a serial, until they are plugged in again."""

    def __init__(
        self, server: AdbServer, serial: str, name: str | None = None, transport_id: str = ""
    ) -> None:
        super().__init__(name or serial)
        self.server = server
        self.serial = serial
        self._request = f"host:transport-id:{transport_id}" if transport_id else f"host:transport:{serial}"

    def open(self, command: str) -> Stream:
        size = len(command.encode(errors="surrogateescape"))
        if size > MAX_COMMAND_BYTES:
            raise DeviceError(
                f"A command for {self.name} has {size} bytes, too many for adb. Use shorter names."
            )
        deadline = time.monotonic() + _SETTLE_WAIT_S
        while True:
            try:
                connection = self.server.open(self._request, f"shell,v2,raw:{command}")
            except Refusal as refusal:
                if state_in_refusal(str(refusal)) not in SETTLING or time.monotonic() > deadline:
                    raise self._explain(str(refusal)) from None
                time.sleep(_POLL_S)
            else:
                self.bytes_sent += size
                return ShellStream(connection)

    def facts(self) -> Facts:
        try:
            return Facts.parse(self.name, self.run("getprop", timeout_s=SILENCE_S).stdout)
        except LinkError as error:
            if not error.details.get("silent") and self._lacks_shell_protocol():
                raise too_old(self.name) from None
            raise

    def _lacks_shell_protocol(self) -> bool:
        try:
            return "shell_v2" not in self.server.query(f"host-serial:{self.serial}:features").split(",")
        except DeviceError:
            return False

    def _explain(self, refusal: str) -> DeviceError:
        if state := state_in_refusal(refusal):
            return DeviceError(f"{self.name} is not ready ({state}). {fix_for(state)}")
        return LinkError(
            f"adb cannot reach {self.name}: {refusal.strip()}. Check the cable or network, and `edge devices`."
        )
