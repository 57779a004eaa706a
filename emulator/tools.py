"""Where the unpacked adbd, adb, mksh, toybox and Vulkan driver live, and whether they can run here."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

DEBIAN_CODENAMES = {"12": "bookworm", "13": "trixie"}
HOST_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
GLIBC_LOADER = HOST_LIBRARIES / "ld-linux-x86-64.so.2"

# The user namespace lets anyone make the others. Killing `unshare` ends every process in them.
UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@dataclass(frozen=True)
class Tools:
    folder: Path

    @property
    def adb_command(self) -> list[str]:
        # Debian's RUNPATH is absolute, and LD_LIBRARY_PATH would reach every child.
        return [str(GLIBC_LOADER), "--library-path", str(self.folder / "lib"), str(self.folder / "bin/adb")]

    @property
    def adb_home(self) -> Path:
        """Holds the server's key, which is slow to make."""
        return self.folder / "home"

    @property
    def gpu_environment(self) -> dict[str, str]:
        """Variables that give a process on this computer the phones' software GPU, and no other."""
        manifest = str(self.folder / "vulkan/vk_swiftshader_icd.json")
        return {"VK_ICD_FILENAMES": manifest, "VK_DRIVER_FILES": manifest}


def emulator_home() -> Path:
    if chosen := os.environ.get("EDGE_EMULATOR_HOME"):
        return Path(chosen).absolute()
    return platformdirs.user_cache_path("edge") / "emulator"


def debian_codename() -> str | None:
    """None unless this is a Debian release that has the packages."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return None
    return DEBIAN_CODENAMES.get(release.get("VERSION_ID", "")) if release["ID"] == "debian" else None


def missing_system_packages() -> list[str]:
    present = {
        "bubblewrap": shutil.which("bwrap") is not None,
        "libvulkan1": (HOST_LIBRARIES / "libvulkan.so.1").exists(),
    }
    return [name for name, found in present.items() if not found]


def why_unavailable() -> str | None:
    """Why no virtual phone can run on this computer, with the fix. None if one can, once it is set up."""
    if sys.platform != "linux" or platform.machine() != "x86_64" or debian_codename() is None:
        return (
            "Virtual phones need Debian 12 or 13 on x86_64. Use a phone, an SDK emulator or --device local."
        )
    missing = missing_system_packages()
    if missing and os.geteuid() != 0:
        return f"Virtual phones need system packages. Install them: sudo apt-get install {' '.join(missing)}"
    probe = subprocess.run([*UNSHARE, "true"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if probe.returncode != 0:
        return (
            f"Virtual phones need user namespaces, which this system refuses ({probe.stderr.strip()}). "
            "In Docker, start the container with --privileged."
        )
    return None
