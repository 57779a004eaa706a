"""A phone's running system: adbd and all that it starts, in a bubblewrap sandbox."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import TOOLS_MOUNT, PhoneFolder
from edgeemulator.sandbox.seccomp import filter_program
from edgeemulator.sandbox.waiting import wait_until
from edgeemulator.tools import GLIBC_LOADER, HOST_LIBRARIES, Tools

SHELL_UID = "2000"
CPU_FOLDER = "/sys/devices/system/cpu"
# Every shell inherits these from adbd.
ENVIRONMENT = {"PATH": "/system/bin:/vendor/bin", "ANDROID_DATA": "/data", "ANDROID_ROOT": "/system"}


class System:
    def __init__(self, folder: PhoneFolder, tools: Tools, adbd_port: int) -> None:
        self._folder = folder
        self._tools = tools
        self._adbd_port = adbd_port
        self._sandbox: subprocess.Popen[bytes] | None = None
        self._init_pid = 0

    def boot(self) -> None:
        """Call it from the main thread: the sandbox dies with the thread that started it."""
        if self._sandbox is not None:
            return
        self._folder.boot_id.write_text(f"{uuid.uuid4()}\n")
        with (
            tempfile.TemporaryFile() as seccomp,
            self._folder.log.open("ab") as log,
        ):
            seccomp.write(filter_program())
            seccomp.seek(0)
            info_reader, info_writer = os.pipe()
            self._sandbox = subprocess.Popen(
                self._command(seccomp.fileno(), info_writer),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[seccomp.fileno(), info_writer],
            )
        os.close(info_writer)
        with open(info_reader, "rb") as info:
            report = info.read()
        if not report:
            self._sandbox.wait()
            raise self._boot_failure()
        self._init_pid = json.loads(report)["child-pid"]

    def wait_for_adbd(self) -> None:
        wait_until(self._adbd_listens, "adbd to listen")

    def halt(self) -> None:
        """Returns once every process of the phone is gone."""
        if self._sandbox is None:
            return
        if self._sandbox.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._init_pid, signal.SIGKILL)
        self._sandbox.wait()
        self._sandbox = None

    def _adbd_listens(self) -> bool:
        if self._sandbox is None:
            raise EmulatorError("The phone is switched off. Switch it on first.")
        if self._sandbox.poll() is not None:
            raise self._boot_failure()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._adbd_port)) == 0

    def _boot_failure(self) -> EmulatorError:
        return EmulatorError(f"The phone's sandbox ended:\n{self._folder.log.read_text(errors='replace')}")

    def _command(self, seccomp_fd: int, info_fd: int) -> list[str]:
        command = [
            *("bwrap", "--unshare-user", "--uid", SHELL_UID, "--gid", SHELL_UID),
            *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", "localhost"),
            *("--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"),
            *("--seccomp", str(seccomp_fd), "--info-fd", str(info_fd)),
            *("--ro-bind", str(self._folder.root), "/"),
            *("--ro-bind", str(self._tools.folder), TOOLS_MOUNT),
            # Only the shared libraries: the host's programs and Python packages would hide mistakes.
            *("--ro-bind", str(HOST_LIBRARIES), str(HOST_LIBRARIES)),
            *("--ro-bind-try", CPU_FOLDER, CPU_FOLDER),
            *("--bind", str(self._folder.metadata), "/metadata"),
            # Last, because `df` names the last mount of a disk.
            *("--bind", str(self._folder.data), "/data"),
            *("--proc", "/proc", "--dev", "/dev", "--chdir", "/"),
            *("--ro-bind", str(self._folder.boot_id), "/proc/sys/kernel/random/boot_id"),
        ]
        for name, value in (ENVIRONMENT | {"ADBD_PORT": str(self._adbd_port)}).items():
            command += ["--setenv", name, value]
        return [
            *command,
            str(GLIBC_LOADER),
            "--library-path",
            f"{TOOLS_MOUNT}/lib",
            f"{TOOLS_MOUNT}/bin/adbd",
        ]
