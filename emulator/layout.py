"""The temporary folder that holds a set of running phones. Only its owner can enter it."""

from dataclasses import dataclass
from pathlib import Path

# Where a phone sees the unpacked adbd, mksh, toybox and Vulkan driver.
TOOLS_MOUNT = "/apex/tools"


@dataclass(frozen=True)
class PhoneFolder:
    path: Path

    @property
    def root(self) -> Path:
        """The phone's read-only file system. The phone sees a change in it at once."""
        return self.path / "root"

    @property
    def vendor_libraries(self) -> Path:
        return self.root / "vendor/lib64"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def metadata(self) -> Path:
        """What the phone records about itself, apart from /data so that a full disk does not touch it."""
        return self.path / "metadata"

    @property
    def first_data(self) -> Path:
        """What /data holds at the first boot."""
        return self.path / "first-data"

    @property
    def boot_id(self) -> Path:
        return self.path / "boot_id"

    @property
    def conditions(self) -> Path:
        return self.path / "conditions.json"

    @property
    def log(self) -> Path:
        return self.path / "adbd.log"


@dataclass(frozen=True)
class LabFolder:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "lab.json"

    @property
    def adb_socket(self) -> Path:
        return self.path / "adb.sock"

    @property
    def adb_address(self) -> str:
        """The value for ADB_SERVER_SOCKET."""
        return f"localfilesystem:{self.adb_socket}"

    @property
    def pid(self) -> Path:
        """Names a process that shares the phones' mounts."""
        return self.path / "pid"

    @property
    def control_socket(self) -> Path:
        return self.path / "ctl.sock"

    @property
    def bin(self) -> Path:
        return self.path / "bin"

    @property
    def log(self) -> Path:
        return self.path / "lab.log"

    def phone(self, index: int) -> PhoneFolder:
        return PhoneFolder(self.path / f"phone{index}")


def cable_port(index: int) -> int:
    """The port, inside the private network, at which the adb server expects an emulator."""
    return 5555 + 2 * index


def adb_serial(index: int) -> str:
    return f"emulator-{cable_port(index) - 1}"
