"""The first process of the private namespaces: starts the phones, serves the control socket, cleans up.

    python -m edgeemulator.sandbox.supervisor LAB_FOLDER

It prints one line of JSON when the phones are online or have failed. It stops on request and, unless it is
detached, at the end of its standard input: so nothing is left even when the owner is killed outright.
"""

import fcntl
import json
import select
import shutil
import socket
import struct
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import LabFolder
from edgeemulator.sandbox.adb_server import AdbServer
from edgeemulator.sandbox.handset import Handset
from edgeemulator.tools import Tools

SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP = 0x8913, 0x8914, 1
# struct ifreq: a name and its flags.
INTERFACE_REQUEST = struct.Struct("16sH22x")
REQUEST_TIMEOUT_S = 5


def supervise(folder: LabFolder) -> None:
    settings = json.loads(folder.settings.read_text())
    tools = Tools(Path(settings["tools"]))
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder.path)
        try:
            raise_private_loopback()
            server = AdbServer(folder, tools)
            cleanup.callback(server.stop)
            handsets = []
            for index, phone_settings in enumerate(settings["phones"]):
                handsets.append(Handset(folder, index, phone_settings, tools, server))
                cleanup.callback(handsets[-1].discard)
            server.wait_until_listening()
            for handset in handsets:
                handset.plug()
            control = socket.create_server(str(folder.control_socket), family=socket.AF_UNIX)
        except (EmulatorError, OSError) as error:
            print(json.dumps({"error": f"{error}\n{folder.log.read_text(errors='replace')}"}), flush=True)
            return
        print(json.dumps({"error": None}), flush=True)
        _serve(control, handsets, settings["detached"], cleanup)


def raise_private_loopback() -> None:
    # A new network namespace has every interface down. Some kernels give it idle tunnels beside `lo`.
    with socket.socket() as any_socket:
        for _, name in socket.if_nameindex():
            reply = fcntl.ioctl(any_socket, SIOCGIFFLAGS, INTERFACE_REQUEST.pack(name.encode(), 0))
            if INTERFACE_REQUEST.unpack(reply)[1] & IFF_UP:
                raise EmulatorError("adbd has no authentication, and this network is not a private one.")
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, INTERFACE_REQUEST.pack(b"lo", IFF_UP))


def _serve(control: socket.socket, handsets: list[Handset], detached: bool, cleanup: ExitStack) -> None:
    watched = [control.fileno()] if detached else [control.fileno(), sys.stdin.fileno()]
    while sys.stdin.fileno() not in select.select(watched, [], [])[0]:
        connection, _ = control.accept()
        connection.settimeout(REQUEST_TIMEOUT_S)
        # A client that is interrupted in the middle of a request must not take the phones down.
        with suppress(OSError, json.JSONDecodeError), connection, connection.makefile("rb") as reader:
            request = json.loads(reader.readline())
            if request["action"] == "stop":
                cleanup.close()
                with suppress(OSError):
                    connection.sendall(b'{"result": null}')
                return
            connection.sendall(json.dumps(_perform(handsets, request)).encode())


def _perform(handsets: list[Handset], request: dict[str, Any]) -> dict[str, Any]:
    if request["action"] == "ping":
        return {"result": None}
    action = getattr(handsets[request["phone"]], request["action"])
    try:
        return {"result": action(**request["arguments"])}
    except (EmulatorError, OSError) as error:
        return {"error": str(error)}


if __name__ == "__main__":
    supervise(LabFolder(Path(sys.argv[1])))
