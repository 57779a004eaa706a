"""Starting and stopping a set of virtual phones with their own adb server."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Self, cast

from edgeemulator import control
from edgeemulator.debian import set_up
from edgeemulator.errors import EmulatorError
from edgeemulator.image.filesystem import create_image, put_file
from edgeemulator.layout import LabFolder
from edgeemulator.phone import VirtualPhone
from edgeemulator.spec import MAX_PHONES, PhoneSpec
from edgeemulator.tools import UNSHARE, Tools

# Names the folder of the phones that a command was given.
LAB_VARIABLE = "EDGE_VIRTUAL_PHONES"
# These would lead adb to another server or phone.
UNSET_VARIABLES = (
    "ANDROID_SERIAL",
    "ANDROID_ADB_SERVER_ADDRESS",
    "ANDROID_ADB_SERVER_HOST",
    "ANDROID_ADB_SERVER_PORT",
)
MAX_SOCKET_PATH_BYTES = 107


class Lab:
    """Phones that are running, whichever process started them."""

    def __init__(self, folder: Path) -> None:
        self._folder = LabFolder(folder)
        control.request(self._folder, "ping")
        settings = json.loads(self._folder.settings.read_text())
        mounts = Path("/proc", self._folder.pid.read_text(), "root")
        self.folder = folder
        self.adb_socket = self._folder.adb_socket
        self.adb_address = self._folder.adb_address
        """The value for ADB_SERVER_SOCKET."""
        self.phones = []
        for index, phone in enumerate(settings["phones"]):
            data = self._folder.phone(index).data
            if phone["storage_bytes"] is not None:
                data = mounts / data.relative_to("/")
            self.phones.append(VirtualPhone(self._folder, index, phone["api"], data))

    @property
    def serials(self) -> list[str]:
        return [phone.serial for phone in self.phones]

    def variables(self, search_path: str) -> dict[str, str]:
        """What to set, beside removing `UNSET_VARIABLES`, for adb and edge to use these phones."""
        return {
            "ADB_SERVER_SOCKET": self.adb_address,
            LAB_VARIABLE: str(self.folder),
            "PATH": f"{self._folder.bin}{os.pathsep}{search_path}",
        }

    def environment(self, base: Mapping[str, str] = os.environ) -> dict[str, str]:
        """The whole environment for a command that is to see these phones, and no others."""
        kept = {name: value for name, value in base.items() if name not in UNSET_VARIABLES}
        return kept | self.variables(base.get("PATH", os.defpath))

    def stop(self) -> None:
        """Returns once the phones' processes and files are gone."""
        control.request(self._folder, "stop")


class VirtualPhones(Lab):
    """Starts phones, setting up on first use: `with VirtualPhones([PhoneSpec(api=28)]) as lab: ...`

    They end with this process, unless they are `detached`.
    """

    def __init__(self, specs: Sequence[PhoneSpec] = (PhoneSpec(),), detached: bool = False) -> None:
        if not 1 <= len(specs) <= MAX_PHONES:
            raise ValueError(f"Cannot start {len(specs)} phones. Choose from 1 to {MAX_PHONES}.")
        tools = set_up()
        folder = LabFolder(Path(tempfile.mkdtemp(prefix="edge-phones-")).resolve())
        try:
            _prepare(folder, specs, tools, detached)
            self._supervisor = _start_supervisor(folder)
        except BaseException:
            # A supervisor that failed has removed it already.
            shutil.rmtree(folder.path, ignore_errors=True)
            raise
        super().__init__(folder.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        with self._supervisor:
            try:
                super().stop()
            except EmulatorError:
                # Stopped before, or killed: then only its files can be left.
                self._supervisor.kill()
                self._supervisor.wait()
                shutil.rmtree(self.folder, ignore_errors=True)


def _prepare(folder: LabFolder, specs: Sequence[PhoneSpec], tools: Tools, detached: bool) -> None:
    if len(bytes(folder.adb_socket)) > MAX_SOCKET_PATH_BYTES:
        raise EmulatorError(
            f"{folder.path.parent} is too long a path for a socket. Set TMPDIR to a shorter one."
        )
    for index, spec in enumerate(specs):
        create_image(folder.phone(index), spec, index)
    put_file(folder.bin / "adb", os.fsencode(f'#!/bin/sh\nexec {shlex.join(tools.adb_command)} "$@"\n'))
    phones = [
        {"api": spec.api, "storage_bytes": spec.storage_bytes, "link": spec.link and asdict(spec.link)}
        for spec in specs
    ]
    folder.settings.write_text(
        json.dumps({"tools": str(tools.folder), "detached": detached, "phones": phones})
    )


def _start_supervisor(folder: LabFolder) -> subprocess.Popen[bytes]:
    with folder.log.open("w+b") as log:
        supervisor = subprocess.Popen(
            [*UNSHARE, sys.executable, "-P", "-m", "edgeemulator.sandbox.supervisor", folder.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Ctrl-C is for the user's command, which may need its phone to clean up.
            start_new_session=True,
        )
        try:
            folder.pid.write_text(str(supervisor.pid))
            report = cast(IO[bytes], supervisor.stdout).readline()
            log.seek(0)
            failure = json.loads(report)["error"] if report else log.read().decode(errors="replace")
            if failure is not None:
                raise EmulatorError(f"The virtual phones did not start. {failure.strip()}")
        except BaseException:
            supervisor.kill()
            supervisor.communicate()
            raise
    return supervisor
