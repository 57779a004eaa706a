"""The real adb server, which listens on a socket file since its network is private."""

import socket
import subprocess

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import LabFolder, adb_serial, cable_port
from edgeemulator.sandbox.waiting import wait_until
from edgeemulator.tools import Tools


class AdbServer:
    def __init__(self, folder: LabFolder, tools: Tools) -> None:
        self._socket = folder.adb_socket
        environment = {
            "ADB_SERVER_SOCKET": folder.adb_address,
            # Real phones belong to the user's own server.
            "ADB_USB": "0",
            "ADB_MDNS": "0",
            # Cables announce themselves, so there is no need to scan for emulators.
            "ADB_LOCAL_TRANSPORT_MAX_PORT": "0",
            # After `adb kill-server`, the next client would start a server outside, which would outlive us.
            "ADB_REJECT_KILL_SERVER": "1",
            "HOME": str(tools.adb_home),
        }
        self._process = subprocess.Popen(
            [*tools.adb_command, "server", "nodaemon"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            umask=0o077,
        )

    def wait_until_listening(self) -> None:
        wait_until(self._listens, "the adb server to listen")

    def announce(self, index: int) -> None:
        """Have the server connect to a cable, as an emulator does when it starts."""
        self._request(f"host:emulator:{cable_port(index)}")

    def wait_until_online(self, index: int) -> None:
        def online() -> bool:
            state = self._state(index)
            if state is None:
                self.announce(index)
            return state == "device"

        wait_until(online, f"{adb_serial(index)} to come online")

    def wait_until_gone(self, index: int) -> None:
        wait_until(lambda: self._state(index) is None, f"{adb_serial(index)} to disappear")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _listens(self) -> bool:
        if self._process.poll() is not None:
            raise EmulatorError(f"The adb server ended with status {self._process.returncode}.")
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._socket)) == 0

    def _state(self, index: int) -> str | None:
        listing = self._request("host:devices")[len("OKAY0000") :]
        return dict(line.split("\t") for line in listing.splitlines()).get(adb_serial(index))

    def _request(self, service: str) -> str:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self._socket))
            connection.sendall(f"{len(service):04x}{service}".encode())
            with connection.makefile() as reply:
                return reply.read()
