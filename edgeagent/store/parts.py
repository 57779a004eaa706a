"""Runtime parts on a device: folders that are named by their content, and never change once installed.

    python -m edgeagent.store.parts ROOT INCOMING

checks and installs the folders that a shell has unpacked in INCOMING, before there is an agent to do so.
"""

import json
import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from edgeagent.errors import DamagedPart, DeviceError
from edgeagent.store.deployments import Deployments
from edgeagent.store.digests import file_sha256
from edgeagent.store.folder import Folder

MANIFEST = "edge-part.json"
REPORT_PREFIX = "edge-parts: "  # Starts the line that this module prints as a program.

KEPT_PER_NAME = 3
KEPT_S = 30 * 24 * 3600
_MIN_FREE_BYTES = 1 << 20


def manifest_bytes(name: str, part_id: str, files: Mapping[str, tuple[int, str]]) -> bytes:
    """`files` gives each path's size and sha256."""
    return json.dumps({"name": name, "id": part_id, "files": files}).encode()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None


def is_intact(folder: Path, *, thorough: bool) -> bool:
    """Sizes show what a power cut or a deletion did. A `thorough` check reads every byte."""
    manifest = read_manifest(folder)
    try:
        return manifest is not None and all(
            os.stat(f"{folder}/{path}").st_size == size
            and (not thorough or file_sha256(folder / path) == sha256)
            for path, (size, sha256) in manifest["files"].items()
        )
    except OSError:
        return False


class Parts:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def path(self, part_id: str) -> Path:
        return self._folder.parts / part_id

    def keep(self, part_id: str) -> None:
        """From removal while this agent lives, and as recently used afterwards."""
        # A full disk must not keep the user from clearing it.
        with self._folder.changing(), suppress(OSError):
            self._folder.pin(part_id)
            os.utime(self.path(part_id))

    def claim(self, part_id: str) -> bool:
        """Whether the part is there."""
        self.keep(part_id)
        return is_intact(self.path(part_id), thorough=False)

    def install(self, archive: IO[bytes]) -> None:
        """From a tar file of regular files, which holds its manifest."""
        import tarfile

        staged = self.new_staging()
        try:
            with tarfile.open(fileobj=archive, mode="r:") as members:
                for member in members:
                    target = staged / member.name
                    content = members.extractfile(member)
                    if content is None or ".." in target.parts or not target.is_relative_to(staged):
                        raise tarfile.TarError
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with open(target, "wb") as file:
                        shutil.copyfileobj(content, file)
                    target.chmod(member.mode & 0o700)
            self.adopt(staged)
        except tarfile.TarError:
            raise DamagedPart("A runtime part arrived damaged.") from None
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self.collect()

    def new_staging(self) -> Path:
        return self._folder.staging / os.urandom(8).hex()

    def adopt(self, staged: Path) -> None:
        """Check an unpacked part, and give it its place. A sound copy that is already there stays."""
        manifest = read_manifest(staged)
        if manifest is None or not is_intact(staged, thorough=True):
            raise DamagedPart("A runtime part arrived damaged.")
        target = self.path(manifest["id"])
        with self._folder.changing():
            self._folder.pin(manifest["id"])
            if is_intact(target, thorough=True):
                for bytecode in list(target.rglob("*.pyc")):  # No manifest vouches for it.
                    bytecode.unlink(missing_ok=True)
            else:
                self._remove(target)
                os.rename(staged, target)
            os.utime(target)

    def remove_damaged(self) -> list[str]:
        """Read all parts through. Returns the names of those that failed, which a job will install again."""
        damaged = [path for path in self._folder.parts.iterdir() if not is_intact(path, thorough=True)]
        names = [(read_manifest(path) or {"name": path.name})["name"] for path in damaged]
        with self._folder.changing():
            for path in damaged:
                self._remove(path)
        return names

    def collect(self) -> None:
        """Of the parts that no deployment or live agent needs, keep only the latest few of each name."""
        with self._folder.changing():
            needed = Deployments(self._folder).models() | self._folder.pinned()
            spare = defaultdict(list)
            for path in self._folder.parts.iterdir():
                if path.name not in needed:
                    spare[(read_manifest(path) or {}).get("name")].append(path)
            for paths in spare.values():
                for rank, path in enumerate(sorted(paths, key=_age_s)):
                    if rank >= KEPT_PER_NAME or _age_s(path) > KEPT_S:
                        with suppress(PermissionError):  # Windows holds on to libraries that are loaded.
                            self._remove(path)

    def _remove(self, path: Path) -> None:
        doomed = self.new_staging()
        with suppress(FileNotFoundError):
            os.rename(path, doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def _age_s(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def main(root: str, incoming: str) -> None:
    """This program may be running from those folders, so it can import nothing once it has moved one."""
    os.umask(0o077)
    # Compiling takes megabytes that a process never gives back, so this one caches the agent's largest modules.
    import tarfile  # noqa: F401

    import edgeagent.service.agent
    import edgeagent.service.bytecode
    import edgeagent.service.part_ops
    import edgeagent.service.store_ops  # noqa: F401

    problem = None
    try:
        if (free_bytes := shutil.disk_usage(root).free) < _MIN_FREE_BYTES:  # That bytecode may be cut off.
            raise DeviceError(f"The device has {free_bytes / 1e6:.1f} MB free.")
        with Folder(Path(root)) as folder:
            for staged in sorted(Path(incoming).iterdir()):
                Parts(folder).adopt(staged)
    except (DeviceError, OSError) as error:
        problem = str(error)
    shutil.rmtree(incoming, ignore_errors=True)
    print(f"\n{REPORT_PREFIX}{json.dumps(problem)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
