"""Requests to an adb server.

adbutils supplies the adb program. Its client is not used: importing it takes longer than a whole command may,
it sleeps in each close, it drops phones that are not ready, and it reaches neither unix sockets nor IPv6.
"""

import importlib.util
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from edgeagent.errors import DeviceError, InputError, LinkError
from edgehost.device.link import SILENCE_S

DEFAULT_PORT = 5037
_CONNECT_TIMEOUT_S = 3.0
_START_TIMEOUT_S = 30.0
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
_TCP = re.compile(r"tcp:(?:(?:\[(?P<ipv6>.+)\]|(?P<host>.*)):)?(?P<port>[0-9]{1,5})")


class Refusal(DeviceError):
    """The server answered FAIL, with this text."""


@dataclass(frozen=True)
class AdbServer:
    address: tuple[str, int] | str  # A host and port, or a unix socket's path.
    may_start: bool = False

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> AdbServer:
        """The server that the adb command would use. As there, only one on this computer is ever started."""
        host = environment.get("ANDROID_ADB_SERVER_ADDRESS") or environment.get("ANDROID_ADB_SERVER_HOST", "")
        port = environment.get("ANDROID_ADB_SERVER_PORT") or DEFAULT_PORT
        address = _parse_address(environment.get("ADB_SERVER_SOCKET") or f"tcp:{host}:{port}")
        return cls(address, may_start=not isinstance(address, str) and address[0] in _LOCAL_HOSTS)

    def __str__(self) -> str:
        if isinstance(self.address, str):
            return self.address.replace("\0", "@")
        host, port = self.address
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def query(self, request: str, timeout_s: float = SILENCE_S) -> str:
        """The text that answers a `host:` request."""
        with self.open(request) as connection, self._guard():
            connection.settimeout(timeout_s)
            return _read_block(connection)

    def open(self, *requests: str) -> socket.socket:
        """A connection on which the server has accepted these requests, one after the other."""
        connection = self._connect()
        try:
            with self._guard():
                connection.settimeout(SILENCE_S)
                for request in requests:
                    _request(connection, request)
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect(self) -> socket.socket:
        try:
            return _connect(self.address)
        except OSError as error:
            if not self.may_start:
                raise DeviceError(
                    f"No adb server answers at {self} ({error.strerror or error}). Start it, or check the "
                    "address, which ADB_SERVER_SOCKET or ANDROID_ADB_SERVER_ADDRESS may have set."
                ) from None
        _start_server(int(self.address[1]))
        return AdbServer(self.address)._connect()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError, EOFError:
            raise LinkError(
                f"The adb server at {self}, or the phone behind it, stopped answering. "
                "Check the cable or network, and run the command again."
            ) from None
        except ValueError:
            raise DeviceError(f"What answers at {self} is no adb server. Check the address.") from None


def _parse_address(spec: str) -> tuple[str, int] | str:
    kind, _, path = spec.partition(":")
    if kind in ("local", "localfilesystem", "localabstract") and path and hasattr(socket, "AF_UNIX"):
        return "\0" + path if kind == "localabstract" else path
    found = _TCP.fullmatch(spec)
    if not found or not 0 < int(found["port"]) < 1 << 16:
        raise InputError(
            f"{spec!r} is no address of an adb server. Set ADB_SERVER_SOCKET to tcp:HOST:PORT or "
            "localfilesystem:PATH, and ANDROID_ADB_SERVER_PORT to a number, or unset them."
        )
    return found["ipv6"] or found["host"] or _LOCAL_HOSTS[0], int(found["port"])


def _connect(address: tuple[str, int] | str) -> socket.socket:
    if not isinstance(address, str):
        connection = socket.create_connection(address, _CONNECT_TIMEOUT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _adb_program() -> str:
    """The user's own, else the one in the wheel of adbutils, which exists for x86-64 only."""
    if importlib.util.find_spec("adbutils"):
        import adbutils

        with suppress(adbutils.AdbError):
            return adbutils.adb_path()
    if found := shutil.which("adb"):
        return found
    raise DeviceError(
        "No adb server is running, and there is no adb program to start one. Install Android's platform tools: "
        "`brew install android-platform-tools`, `apt install adb` or `winget install Google.PlatformTools`."
    )


def _start_server(port: int) -> None:
    command = [_adb_program(), "-L", f"tcp:{port}", "start-server"]
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_START_TIMEOUT_S, check=True
        )
    except (subprocess.SubprocessError, OSError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
        raise DeviceError(f"The adb server did not start: {said}\nTry `adb start-server` by hand.") from None


def _request(connection: socket.socket, request: str) -> None:
    data = request.encode(errors="surrogateescape")
    connection.sendall(b"%04x%s" % (len(data), data))
    status = _read(connection, 4)
    if status == b"FAIL":
        raise Refusal(_read_block(connection))
    if status != b"OKAY":
        raise ValueError(status)


def _read_block(connection: socket.socket) -> str:
    return _read(connection, int(_read(connection, 4), 16)).decode(errors="replace")


def _read(connection: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        piece = connection.recv(size - len(data))
        if not piece:
            raise EOFError
        data += piece
    return data
