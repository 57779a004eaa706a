"""The agent's requests about runtime parts, and about the machine that they are for."""

import importlib.util
import mmap
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from edgeagent.errors import DeviceError
from edgeagent.protocol import Header, Reply
from edgeagent.store.parts import Parts

if TYPE_CHECKING:
    from edgeagent.service.agent import Agent

# From Android 11, NNAPI is a module of its own.
_LIBRARY_FOLDERS = ("/system/lib64", "/vendor/lib64", "/odm/lib64", "/apex/com.android.neuralnetworks/lib64")


class PartOps:
    """An installation is `begin`, any number of `data`, which get no reply, then `finish`."""

    def __init__(self, agent: "Agent") -> None:
        self._folder = agent.folder
        self._parts = Parts(agent.folder)
        self._archive: BinaryIO | None = None
        self._failure: OSError | None = None

    def op_start(self, header: Header, payload: memoryview) -> Reply:
        """`ids` are the parts that this agent runs from. If they are `new`, they may have made others spare."""
        for part_id in header["ids"]:
            self._parts.keep(part_id)
        if header["new"]:
            self._parts.collect()
        return {"root": str(self._folder.root), "cores": _cores(), "page_bytes": mmap.PAGESIZE}, ()

    def op_machine(self, header: Header, payload: memoryview) -> Reply:
        """What Android's properties would tell, for other systems."""
        import platform

        system = platform.uname()
        board = Path("/proc/device-tree")
        return {
            "hostname": system.node,
            "processor": system.machine,
            "build": f"{system.system} {system.release} {system.version}",
            "model": _first_string(board / "model") or f"{system.system} computer",
            "serial": _first_string(board / "serial-number"),
        }, ()

    def op_has_module(self, header: Header, payload: memoryview) -> Reply:
        return {"found": importlib.util.find_spec(header["name"]) is not None}, ()

    def op_has_library(self, header: Header, payload: memoryview) -> Reply:
        """Without loading it, which only a worker may do."""
        folders = [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)), *_LIBRARY_FOLDERS]
        return {"found": any(os.path.exists(f"{folder}/{header['name']}") for folder in folders)}, ()

    def op_claim(self, header: Header, payload: memoryview) -> Reply:
        return {"present": self._parts.claim(header["id"]), "path": str(self._parts.path(header["id"]))}, ()

    def op_hold_litert(self, header: Header, payload: memoryview) -> Reply:
        from edgeagent.store.wheel import hold_litert

        return {"path": str(hold_litert(self._folder))}, ()

    def op_begin(self, header: Header, payload: memoryview) -> Reply:
        needed = 2 * header["size"]  # The archive, and its files.
        free = shutil.disk_usage(self._folder.root).free
        if free < needed:
            raise DeviceError(
                f"Installing {header['name']} needs {needed / 1e6:,.0f} MB, and the device has {free / 1e6:,.0f} MB "
                "free. Free some space on it, or run `edge clean`."
            )
        self._archive, self._failure = open(self._parts.new_staging(), "x+b"), None  # noqa: SIM115
        return {}, ()

    def op_data(self, header: Header, payload: memoryview) -> None:
        if self._archive and not self._failure:
            try:
                self._archive.write(payload)
            except OSError as error:
                self._failure = error

    def op_finish(self, header: Header, payload: memoryview) -> Reply:
        archive, self._archive = self._archive, None
        if archive is None:
            raise DeviceError("No part is being installed.")
        try:
            with archive:
                if self._failure:
                    raise self._failure
                archive.seek(0)
                self._parts.install(archive)
        finally:
            os.unlink(archive.name)
        return {}, ()

    def op_check(self, header: Header, payload: memoryview) -> Reply:
        return {"removed": self._parts.remove_damaged()}, ()


def _cores() -> int:
    """Older phones switch idle cores off, and a container may be allowed only some."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.sysconf("SC_NPROCESSORS_CONF") if sys.platform == "android" else os.cpu_count() or 1


def _first_string(path: Path) -> str:
    with suppress(OSError):
        return path.read_bytes().partition(b"\0")[0].decode(errors="replace")
    return ""
