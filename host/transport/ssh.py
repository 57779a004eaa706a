"""Linux boards, through the user's own ssh client, and so with their keys, aliases and jump hosts."""

import os
import shlex
from urllib.parse import unquote, urlsplit

from edgeagent.errors import DeviceError, InputError
from edgehost.transport.base import ShellTransport, Stream
from edgehost.transport.process import ProcessStream

_CLIENT_FAILED = 255
_OPTIONS = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "EscapeChar=none")


class SshTransport(ShellTransport):
    """`ssh://[USER@]HOST[:PORT][/PATH/TO/PYTHON]`. EDGE_SSH replaces the command `ssh`."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError as error:
            raise InputError(f"{url!r} is no address ({error}). Write ssh://user@host[:port].") from None
        if parts.password is not None:
            raise InputError("An ssh:// device takes no password. Use a key: `ssh-copy-id user@host`.")
        if not parts.hostname or parts.hostname.startswith("-"):
            raise InputError(f"{url!r} names no host. Write ssh://user@host[:port].")
        super().__init__(url)
        self.python = unquote(parts.path) if parts.path.strip("/") else "python3"
        self._destination = [
            *(["-l", unquote(parts.username)] if parts.username else []),
            *(["-p", str(port)] if port else []),
            parts.hostname,
        ]

    def open(self, command: str) -> Stream:
        client = shlex.split(os.environ.get("EDGE_SSH") or "ssh")
        self.bytes_sent += len(command.encode())
        try:
            # The user's login shell may be no POSIX shell.
            return ProcessStream(
                [*client, *_OPTIONS, *self._destination, f"exec sh -c {shlex.quote(command)}"]
            )
        except FileNotFoundError:
            raise DeviceError(f"{self.name} needs {client[0]}. Install an OpenSSH client.") from None

    def check_reached(self, stream: Stream) -> None:
        super().check_reached(stream)
        if stream.exit_status == _CLIENT_FAILED:
            raise DeviceError(
                f"Could not reach {self.name}. {stream.stderr}\n"
                f"Make `ssh {shlex.join(self._destination)}` work with no questions: "
                "accept the board's key, and install yours with ssh-copy-id."
            )
