"""A running virtual phone: looking into it, and making it misbehave."""

import json
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from edgeemulator import control
from edgeemulator.drivers import Accelerator, install_nnapi
from edgeemulator.image.filesystem import host_path, put_file, write_conditions, write_properties
from edgeemulator.image.properties import PROPERTY_FILE, build_properties, parse_properties
from edgeemulator.layout import LabFolder, adb_serial
from edgeemulator.spec import Conditions, LinkSpeed


class Launch(NamedTuple):
    """One start of a program that was built for Android."""

    way: str
    """`trampoline` (through the linker), `direct`, or `refused` (the linker was asked, and ran nothing)."""
    program: str


class VirtualPhone:
    def __init__(self, lab: LabFolder, index: int, api: int, data_folder: Path) -> None:
        self.serial = adb_serial(index)
        self.api = api
        self.data_folder = data_folder
        """The phone's /data, on this computer."""
        self._lab = lab
        self._index = index
        self._folder = lab.phone(index)

    def __repr__(self) -> str:
        return f"<VirtualPhone {self.serial}, API {self.api}>"

    def adb(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run the real `adb` on this phone, and capture its output."""
        command = [self._lab.bin / "adb", "-L", self._lab.adb_address, "-s", self.serial, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", errors="replace")

    def shell(self, command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.adb("shell", command, stdin=stdin)

    def path(self, phone_path: str) -> Path:
        """Where a file under the phone's /data, /system or /vendor lies on this computer."""
        return host_path(phone_path, self._folder.root, self.data_folder)

    def put_file(self, phone_path: str, content: Path | bytes) -> None:
        put_file(self.path(phone_path), content)

    def set_nnapi(self, accelerators: Sequence[Accelerator]) -> None:
        """Install the stand-in NNAPI driver, or change its accelerators. Running processes keep the old."""
        install_nnapi(self._folder.vendor_libraries, accelerators)

    @property
    def launches(self) -> list[Launch]:
        """What the linker has seen, oldest first."""
        lines = (self._folder.metadata / "launches.log").read_text(encoding="utf-8").splitlines()
        return [Launch(*line.split(" ", 1)) for line in lines]

    @property
    def fixed_performance(self) -> bool:
        """Whether `cmd power set-fixed-performance-mode-enabled` has left the mode on."""
        setting = self._folder.metadata / "fixed-performance"
        return setting.exists() and setting.read_text().strip() == "true"

    @property
    def properties(self) -> dict[str, str]:
        return parse_properties((self._folder.root / PROPERTY_FILE).read_text(encoding="utf-8"))

    def set_properties(self, changes: Mapping[str, str]) -> None:
        write_properties(self._folder, {**self.properties, **changes})

    @property
    def conditions(self) -> Conditions:
        return Conditions(**json.loads(self._folder.conditions.read_text()))

    def set_conditions(self, **changes: Any) -> None:
        """Change fields of `Conditions`, as in `set_conditions(temperature_c=46, thermal_status=3)`."""
        write_conditions(self._folder, self.api, replace(self.conditions, **changes))

    @property
    def bytes_carried(self) -> int:
        """All that the link has carried, in both directions, adb's own headers included."""
        return int(self._request("bytes_carried"))

    def set_link_speed(self, speed: LinkSpeed | None) -> None:
        self._request("set_link_speed", speed=asdict(speed) if speed else None)

    def unplug(self) -> None:
        """Returns once adb no longer lists the phone. The phone itself keeps running."""
        self._request("unplug")

    def plug(self) -> None:
        """Undo an unplugging, a drop or a stall, and cancel one still to come. Returns once it is online."""
        self._request("plug")

    def drop_link(self, after_bytes: int = 0, for_s: float | None = None) -> None:
        """Cut the link when it has carried `after_bytes` more. It is back after `for_s`, or on `plug`."""
        self._request("drop_link", after_bytes=int(after_bytes), for_s=for_s)

    def stall_link(self, after_bytes: int = 0, for_s: float | None = None) -> None:
        """Like `drop_link`, but the phone stays listed, and bytes wait rather than being lost."""
        self._request("stall_link", after_bytes=int(after_bytes), for_s=for_s)

    def power_off(self) -> None:
        """Every process dies at once. Files stay."""
        self._request("power_off")

    def power_on(self) -> None:
        self._request("power_on")

    def reboot(self, down_s: float = 0.0) -> None:
        """Returns once the phone is online again."""
        self.power_off()
        time.sleep(down_s)
        self.power_on()

    def update_system(self) -> None:
        """Reboot into the next build, which has a new fingerprint."""
        properties = self.properties
        build_number = int(properties["ro.build.version.incremental"]) + 1
        self.power_off()
        self.set_properties(build_properties(properties["ro.build.version.release"], build_number))
        self.power_on()

    def set_free_space(self, free_bytes: int | None) -> None:
        """Leave this much room in /data, in 4 KB pages; None gives it all back. Needs `storage_bytes`."""
        self._request("set_free_space", free_bytes=free_bytes)

    def _request(self, action: str, **arguments: object) -> Any:
        return control.request(self._lab, action, self._index, **arguments)
