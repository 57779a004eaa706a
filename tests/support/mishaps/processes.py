"""The commands that a campaign starts, and the processes that are theirs or its phone's."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

HANG_S = 180  # Far beyond any command here, also on a busy computer.


class Command:
    """`edge ARGUMENTS --json`, in a process group of its own, as a shell would start it."""

    def __init__(self, arguments, environment):
        self.arguments = [str(argument) for argument in arguments]
        self.signals = []
        self._streams = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "edgehost", *self.arguments, "--json"],
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            env=environment,
            start_new_session=True,
        )

    @property
    def is_running(self):
        return self.process.poll() is None

    def signal(self, number, *, group=False):
        self.signals.append(number)
        with suppress(ProcessLookupError):
            (os.killpg if group else os.kill)(self.process.pid, number)

    def finish(self):
        """Sets `has_hung`, `status`, `stdout`, `stderr`, and `report`, which is None unless it is one object."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(HANG_S)
        self.has_hung = self.is_running
        self.process.kill()
        self.status = self.process.wait()
        self.stdout, self.stderr = map(_text, self._streams)
        self.report = None
        with suppress(ValueError):
            self.report = json.loads(self.stdout)


def _text(file):
    with file:
        file.seek(0)
        return file.read().decode(errors="replace")


def descendants(ancestor):
    """The command line of each living process below this one, by its id."""
    found = {}
    for children in Path(f"/proc/{ancestor}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, children.read_text().split()):
                found |= {child: _read(child, "cmdline"), **descendants(child)}
    return found


def with_variable(name, value):
    """The same for the processes that have inherited this variable."""
    ids = [int(entry) for entry in os.listdir("/proc") if entry.isdecimal()]
    return {pid: _read(pid, "cmdline") for pid in ids if f"{name}={value} " in _read(pid, "environ")}


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace").replace("\0", " ")
    except OSError:
        return ""
