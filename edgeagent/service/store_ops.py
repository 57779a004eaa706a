"""The agent's requests about what is kept on the device."""

import json
import os
import shutil
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.atomic import staged_file
from edgeagent.errors import DeviceError
from edgeagent.locks import try_lock
from edgeagent.protocol import Header, Reply
from edgeagent.store.deployments import Deployments
from edgeagent.store.models import CHUNK, Assembly, Models

if TYPE_CHECKING:
    from edgeagent.service.agent import Agent

MAX_MEMORIES = 5000
_TRANSFER_WAIT_S = 900
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class ModelOps:
    """A transfer is `begin`, any number of `data`, which get no reply, then `finish`."""

    def __init__(self, agent: "Agent") -> None:
        self._folder = agent.folder
        self._models = Models(agent.folder)
        self._transfer = agent.cleanup.enter_context(ExitStack())
        self._assembly: Assembly | None = None
        self._failure: OSError | None = None

    def op_claim(self, header: Header, payload: memoryview) -> Reply:
        sha256 = header["sha256"]
        return {"present": self._models.claim(sha256), "path": str(self._models.path(sha256))}, ()

    def op_begin(self, header: Header, payload: memoryview) -> Reply:
        """The payload is the model's index. Replies with the chunks to send; null if it has arrived."""
        self._end_transfer()
        lock = try_lock(self._folder.root / "transfer.lock", _TRANSFER_WAIT_S)
        if lock is None:
            raise DeviceError(
                "Another edge command is still sending a model to this device. Try again later."
            )
        with ExitStack() as transfer:
            transfer.enter_context(lock)
            path = self._models.path(header["sha256"])
            if path.exists():
                return {"missing": None}, ()
            partial = path.with_suffix(".partial")
            size = sum(size for _, size in CHUNK.iter_unpack(payload))
            with self._folder.changing():
                needed = size - (partial.stat().st_size if partial.exists() else 0)
                self._models.make_room(needed, Deployments(self._folder).models())
            self._assembly = Assembly(self._folder, header["sha256"], bytes(payload), header["reuse"])
            transfer.callback(self._assembly.close)
            self._transfer.push(transfer.pop_all())
        return {"missing": self._assembly.missing}, ()

    def op_data(self, header: Header, payload: memoryview) -> None:
        if self._assembly and not self._failure:
            try:
                self._assembly.add(memoryview(zlib.decompress(payload)) if header.get("zlib") else payload)
            except OSError as error:
                self._failure = error

    def op_finish(self, header: Header, payload: memoryview) -> Reply:
        try:
            if self._failure:
                raise self._failure
            return {"intact": bool(self._assembly and self._assembly.finish())}, ()
        except OSError:
            self._models.path(header["sha256"]).with_suffix(".partial").unlink(missing_ok=True)
            raise
        finally:
            self._end_transfer()

    def op_fetch(self, header: Header, payload: memoryview) -> Reply:
        return {}, [self._models.path(header["sha256"]).read_bytes()]

    def _end_transfer(self) -> None:
        self._assembly = self._failure = None
        with suppress(OSError):  # On a full disk, closing fails as the last write did.
            self._transfer.close()


class DeploymentOps:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._changing = agent.folder.changing
        self._deployments = Deployments(agent.folder)

    def op_list(self, header: Header, payload: memoryview) -> Reply:
        with self._changing():
            return {"records": self._deployments.all()}, ()

    def op_get(self, header: Header, payload: memoryview) -> Reply:
        """A deployment that is not there is an error if `required`, else null."""
        with self._changing():
            get = self._deployments.current if header["required"] else self._deployments.find
            if record := get(header["name"]):
                self._agent.folder.pin(record["plan"]["model"])
                self._agent.folder.pin(record["interface"])
        return {"record": record}, ()

    def op_install(self, header: Header, payload: memoryview) -> Reply:
        with self._changing():
            record, is_new = self._deployments.install(header["record"], self._agent.launcher)
        return {"record": record, "is_new": is_new}, ()

    def op_rollback(self, header: Header, payload: memoryview) -> Reply:
        with self._changing():
            return {"record": self._deployments.rollback(header["name"])}, ()

    def op_remove(self, header: Header, payload: memoryview) -> Reply:
        """Its models go too, unless another deployment or a running command needs them."""
        with self._changing():
            before = self._deployments.models()
            self._deployments.remove(header["name"])
            for sha256 in before - self._deployments.models() - self._agent.folder.pinned():
                Models(self._agent.folder).remove(sha256)
        return {}, ()


class DeviceOps:
    def __init__(self, agent: "Agent") -> None:
        self._folder = agent.folder
        self._turn = agent.cleanup.enter_context(ExitStack())
        self._until_exit: set[Path] = set()
        agent.cleanup.callback(self._forget_at_exit)

    def op_open(self, header: Header, payload: memoryview) -> Reply:
        """Caches are dropped if the system's `build` is not the one that they were made on."""
        note = self._folder.root / "build"
        if not note.exists() or note.read_bytes() != header["build"].encode():
            for stale in (self._folder.cache, *self._folder.memory.iterdir()):
                _remove(stale)
            with suppress(OSError):  # A full disk must not keep the user from removing things.
                note.write_bytes(header["build"].encode())
        free_bytes = shutil.disk_usage(self._folder.root).free
        return {
            "root": str(self._folder.root),
            "cache": str(self._folder.cache),
            "free_bytes": free_bytes,
            "boot_id": _BOOT_ID.read_text() if os.access(_BOOT_ID, os.R_OK) else "",
        }, ()

    def op_take_turn(self, header: Header, payload: memoryview) -> Reply:
        """Take the device for timing, or learn who has it."""
        note = self._folder.root / "turn.holder"
        lock = try_lock(self._folder.root / "turn.lock", header["wait_s"])
        if lock is None:
            return {"taken": False, "holder": note.read_text("utf-8", "replace") if note.exists() else ""}, ()
        self._turn.enter_context(lock)
        with suppress(OSError):
            note.write_text(header["holder"], "utf-8")
        return {"taken": True, "holder": header["holder"]}, ()

    def op_end_turn(self, header: Header, payload: memoryview) -> Reply:
        self._turn.close()
        return {}, ()

    def op_remember(self, header: Header, payload: memoryview) -> Reply:
        """Keep a JSON `value` under a hex `key`; null forgets it. A `durable` one survives a reboot.

        One kept `until_exit` is forgotten when the agent ends, unless it ends with the whole system.
        """
        path = self._folder.memory / header["key"]
        (self._until_exit.add if header["until_exit"] else self._until_exit.discard)(path)
        if header["value"] is None:
            path.unlink(missing_ok=True)
            return {}, ()
        with staged_file(path, self._folder.staging, durable=header["durable"]) as file:
            file.write(json.dumps(header["value"]).encode())
        memories = list(self._folder.memory.iterdir())
        if len(memories) > MAX_MEMORIES:
            with suppress(FileNotFoundError):
                for old in sorted(memories, key=lambda path: path.stat().st_mtime)[: MAX_MEMORIES // 2]:
                    old.unlink()
        return {}, ()

    def op_recall(self, header: Header, payload: memoryview) -> Reply:
        try:
            return {"value": json.loads((self._folder.memory / header["key"]).read_bytes())}, ()
        except (FileNotFoundError, ValueError):
            return {"value": None}, ()

    def _forget_at_exit(self) -> None:
        for path in self._until_exit:
            path.unlink(missing_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
