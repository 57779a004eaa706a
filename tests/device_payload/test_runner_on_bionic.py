"""The shipped runners under a real Android linker and libc, by qemu-user.

EDGE_ANDROID_ROOTS lists folders, joined as in PATH, that each hold system/bin/linker64 and system/lib64.
"""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from edgehost.payload import runner
from support.probe import probe_library

ROOTS = [root for root in os.environ.get("EDGE_ANDROID_ROOTS", "").split(os.pathsep) if root]
# By the machine field of the linker's ELF header.
MACHINES = {183: ("arm64-v8a", "qemu-aarch64"), 62: ("x86_64", "qemu-x86_64")}

pytestmark = [pytest.mark.optin, pytest.mark.skipif(not ROOTS, reason="EDGE_ANDROID_ROOTS is not set")]


class Android:
    def __init__(self, root, scratch):
        self.root = root
        self.linker = Path(root + runner.LINKER)
        abi, self.qemu = MACHINES[self.linker.read_bytes()[18]]
        self.runner = scratch / "runner"
        self.runner.write_bytes(runner.runner_path(abi).read_bytes())
        self.runner.chmod(0o755)
        self.probe = scratch / "libprobe.so"
        self.probe.write_bytes(probe_library(abi))

    def run(self, *command):
        return subprocess.run([self.qemu, "-L", self.root, *command], capture_output=True, text=True)


@pytest.fixture(params=ROOTS or [None])
def android(request, tmp_path):
    return Android(request.param, tmp_path)


def test_arguments_and_status_pass_through(android):
    done = android.run(android.runner, android.probe, "echo", "two words")
    assert (done.returncode, done.stdout) == (42, f"{android.runner}\ntwo words\n")


def test_failures_have_their_exit_codes(android):
    assert android.run(android.runner).returncode == runner.EXIT_USAGE
    assert android.run(android.runner, android.probe, "missing").returncode == runner.EXIT_SYMBOL
    no_library = android.run(android.runner, "/missing.so", "echo")
    assert no_library.returncode == runner.EXIT_LIBRARY
    assert 'library "/missing.so" not found' in no_library.stderr


def test_blocked_signals_are_not_inherited(android):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        assert android.run(android.runner, android.probe, "has_blocked_signals").returncode == 0
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def test_linker_starts_the_runner_or_is_too_old_to(android):
    done = android.run(android.linker, android.runner, android.probe, "echo", "x")
    started = (42, f"{android.runner}\nx\n")
    banner = (0, f"This is {android.linker}, the helper program for dynamic executables.\n")
    assert (done.returncode, done.stdout) in (started, banner)
