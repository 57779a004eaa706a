"""A real sshd on loopback, with keys, configuration, user and home of its own."""

import shlex
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.phones import require_phones

SSHD_ROOT = Path(sys.prefix, "sshd")
PYTHON = Path(sys.prefix, "board/bin/python")  # The oldest that the agent runs on.


@dataclass
class Board:
    address: str  # Without a Python.
    home: Path
    client: str  # For EDGE_SSH.

    @property
    def url(self):
        return self.address + str(PYTHON)


@contextmanager
def running_board(folder):
    require_phones()  # For bubblewrap.
    if not ((SSHD_ROOT / "usr/sbin/sshd").exists() and PYTHON.exists()):
        pytest.skip("There is no sshd or no Python 3.11 to test with: run `make test-tools`")
    home = folder / "pi's home"
    home.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "passwd").write_text(f"pi:*:1000:1000::{home}:/bin/sh\n")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n"
        f"UserKnownHostsFile {folder}/known_hosts\n"
    )
    # Newer releases have programs of their own for a session, which they would seek in /usr.
    helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\nStrictModes no\nPidFile none\n"
        + "".join(f"{option} {path}\n" for option, name in helpers.items() for path in SSHD_ROOT.rglob(name))
    )
    sandbox = [
        "bwrap",
        "--unshare-user",
        "--uid",
        "1000",
        "--gid",
        "1000",
        "--unshare-pid",
        "--die-with-parent",
    ]
    sandbox += ["--dev-bind", "/", "/", "--proc", "/proc", "--ro-bind", folder / "passwd", "/etc/passwd"]
    command = [
        *sandbox,
        SSHD_ROOT / "usr/sbin/sshd",
        "-D",
        "-E",
        folder / "log",
        "-f",
        folder / "sshd_config",
    ]
    with subprocess.Popen(command) as server:
        try:
            while not (folder / "log").exists() or "listening" not in (folder / "log").read_text():
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.01)
            yield Board(
                f"ssh://pi@127.0.0.1:{port}", home, shlex.join(["ssh", "-F", str(folder / "ssh_config")])
            )
        finally:
            server.kill()
