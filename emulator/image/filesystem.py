"""Laying out a phone's file system in its folder on this computer."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from edgeemulator import shims
from edgeemulator.drivers import install_nnapi
from edgeemulator.errors import EmulatorError
from edgeemulator.image.commands import script_commands, toybox_commands
from edgeemulator.image.properties import PROPERTY_FILE, default_properties, format_properties
from edgeemulator.image.services import SERVICE_FOLDER, service_dumps
from edgeemulator.layout import TOOLS_MOUNT, PhoneFolder
from edgeemulator.runtime import installed_sources
from edgeemulator.spec import Conditions, PhoneSpec
from edgeemulator.tools import GLIBC_LOADER, HOST_LIBRARIES

SCRIPTS = Path(__file__).parent / "bin"

EMPTY_FOLDERS = [
    *("data", "dev", "metadata", "proc", "sys/devices/system/cpu"),
    *("system/etc/packages", "vendor/lib64", TOOLS_MOUNT, str(HOST_LIBRARIES)),
    # Read-only. Linux builds of the NNAPI delegate name their shared memory with `tmpnam`, which needs it.
    "tmp",
]
LINKS = {
    "bin": "system/bin",
    "etc": "system/etc",
    "system/bin/sh": f"{TOOLS_MOUNT}/bin/mksh",
    "system/bin/toybox": f"{TOOLS_MOUNT}/bin/toybox",
    "system/bin/bootstrap/linker64": str(GLIBC_LOADER),
    "lib64/ld-linux-x86-64.so.2": str(GLIBC_LOADER),
    # glibc's loader looks here first, so a bare name finds the vendor's libraries, as on Android.
    "lib/x86_64-linux-gnu": "/vendor/lib64",
}
TEXT_FILES = {
    # adbd sets HOME and TMPDIR only for a user that it can look up.
    "system/etc/passwd": "shell:x:2000:2000::/:/system/bin/sh\n",
    "system/etc/group": "shell:x:2000:\n",
    # Otherwise the name libc.so could find the text file of the host's C compiler.
    "system/etc/ld.so.preload": "/system/lib64/libc.so\n/system/lib64/libdl.so\n",
}
VULKAN_MANIFEST = {
    "file_format_version": "1.0.0",
    "ICD": {"library_path": f"{TOOLS_MOUNT}/vulkan/libvk_swiftshader.so", "api_version": "1.0.5"},
}


def create_image(folder: PhoneFolder, spec: PhoneSpec, index: int) -> None:
    for name in EMPTY_FOLDERS:
        (folder.root / name.lstrip("/")).mkdir(parents=True)
    for name, target in (
        LINKS | {f"system/bin/{name}": "toybox" for name in toybox_commands(spec.api)}
    ).items():
        link = folder.root / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)

    for name in script_commands(spec.api):
        put_file(folder.root / "system/bin" / name, SCRIPTS / name)
    put_file(folder.root / "system/bin/linker64", shims.BUILT / "linker64")
    for name in ("libc.so", "libdl.so"):
        put_file(folder.root / "system/lib64" / name, shims.BUILT / name)
    for name, text in TEXT_FILES.items():
        put_file(folder.root / name, text.encode())
    put_file(folder.root / "system/etc/linker.mode", _linker_mode(spec))
    if spec.gpu:
        put_file(folder.root / "system/etc/vulkan/icd.d/gpu.json", json.dumps(VULKAN_MANIFEST).encode())
    if spec.nnapi is not None:
        if installed_sources().classic is None:
            raise EmulatorError(
                "NNAPI on a virtual phone needs a Linux build of the classic TFLite library. "
                "In edge's checkout, run: pip install '.[virtual-nnapi]'"
            )
        install_nnapi(folder.vendor_libraries, spec.nnapi)
    write_properties(folder, {**default_properties(spec.api, index), **spec.properties})
    write_conditions(folder, spec.api, spec.conditions)

    folder.data.mkdir()
    put_file(folder.metadata / "launches.log", b"")
    (folder.first_data / "local/tmp").mkdir(parents=True)
    _install_packages(folder, spec)
    for name, content in spec.files.items():
        put_file(host_path(name, folder.root, folder.first_data), content)


def host_path(phone_path: str, root: Path, data: Path) -> Path:
    """Where a file of the phone's lies on this computer."""
    path = PurePosixPath(phone_path)
    if ".." not in path.parts and len(path.parts) > 2:
        if path.is_relative_to("/data"):
            return data / path.relative_to("/data")
        if path.is_relative_to("/system") or path.is_relative_to("/vendor"):
            return root / path.relative_to("/")
    raise ValueError(f"Cannot put a file at {phone_path}. Choose a path under /system, /vendor or /data.")


def put_file(path: Path, content: Path | bytes) -> None:
    """Write an executable file, in one step, since a running phone may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.new")
    staged.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    staged.chmod(0o755)
    staged.replace(path)


def write_properties(folder: PhoneFolder, properties: Mapping[str, str]) -> None:
    put_file(folder.root / PROPERTY_FILE, format_properties(properties).encode())


def write_conditions(folder: PhoneFolder, api: int, conditions: Conditions) -> None:
    put_file(folder.conditions, json.dumps(asdict(conditions)).encode())
    for service, dump in service_dumps(api, conditions).items():
        put_file(folder.root / SERVICE_FOLDER / service, dump.encode())


def _linker_mode(spec: PhoneSpec) -> bytes:
    if spec.api <= 28:
        return b"ignores arguments\n"
    return b"denies\n" if spec.broken_trampoline else b"works\n"


def _install_packages(folder: PhoneFolder, spec: PhoneSpec) -> None:
    kinds = dict.fromkeys(spec.release_packages, b"release")
    kinds |= dict.fromkeys(spec.debuggable_packages, b"debuggable")
    for package, kind in kinds.items():
        if not re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*)+", package, re.ASCII):
            raise ValueError(f"{package!r} is no package name. Use one like com.example.app.")
        put_file(folder.root / "system/etc/packages" / package, kind)
        (folder.first_data / "data" / package / "cache").mkdir(parents=True)
    if kinds:
        (folder.first_data / "user").mkdir()
        (folder.first_data / "user/0").symlink_to("../data")
