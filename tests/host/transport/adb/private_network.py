"""private_network.py SOCKET ARGUMENTS...: run edge in a new network namespace, with port 5099 leading to SOCKET."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress

from edgeemulator.sandbox.supervisor import raise_private_loopback


def carry(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 18):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def relay(listener, path):
    while True:
        client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.connect(path)
        for ends in ((client, server), (server, client)):
            threading.Thread(target=carry, args=ends, daemon=True).start()


if __name__ == "__main__":
    path, *arguments = sys.argv[1:]
    raise_private_loopback()
    if path != "-":
        threading.Thread(
            target=relay, args=(socket.create_server(("127.0.0.1", 5099)), path), daemon=True
        ).start()
    sys.exit(subprocess.call([sys.executable, "-m", "edgehost", *arguments]))
