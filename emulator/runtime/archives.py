"""Packing the archives, so that the same sources always give the same bytes."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from edgeemulator.drivers import build_library
from edgeemulator.errors import EmulatorError
from edgeemulator.runtime.cpython import Member, Python

if TYPE_CHECKING:
    from edgeemulator.runtime import Sources

ABI = "x86_64"
KEPT_BUILDS = 6


def build_archives(sources: Sources, folder: Path, lock_name: str) -> None:
    """The lock file comes last, so that its presence shows a finished build."""
    if (sys.platform, platform.machine()) != ("linux", ABI):
        raise EmulatorError("A virtual phone gets this computer's Python. Run edge on the one that hosts it.")
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.parent / "build.lock"):
        if (folder / lock_name).exists():
            return
        python = Python.of(sources.python)
        artifacts = [describe_artifact(part, path) for part, path in _pack_all(sources, python, folder)]
        staged = folder / f"{lock_name}.part"
        staged.write_text(json.dumps({"python": python.version, "artifacts": artifacts}, indent=2))
        staged.replace(folder / lock_name)
        builds = sorted(
            (path for path in folder.parent.iterdir() if path.is_dir()), key=lambda path: path.stat().st_mtime
        )
        for old in builds[:-KEPT_BUILDS]:
            shutil.rmtree(old, ignore_errors=True)


def describe_artifact(part: str, archive: Path) -> dict[str, object]:
    """Its entry in a lock file."""
    with open(archive, "rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {"part": part, "abis": [ABI], "file": archive.name, "url": archive.as_uri(), "sha256": sha256}


def pack_aar(target: Path, libraries: dict[str, Path]) -> Path:
    """`libraries` are by the names that they get."""
    members = [(f"jni/{ABI}/{name}", path.read_bytes()) for name, path in sorted(libraries.items())]
    return _pack_zip(target, [("AndroidManifest.xml", b"<manifest/>"), ("classes.jar", b""), *members])


def _pack_all(sources: Sources, python: Python, folder: Path) -> Iterator[tuple[str, Path]]:
    yield (
        "python",
        _pack_tarball(folder / f"python-{python.version}-{ABI}-linux-gnu.tar.gz", python.members()),
    )
    if sources.litert:
        libraries = {path.name: path for path in sources.litert.glob("libLiteRt*.so")}
        yield "litert", pack_aar(folder / f"litert-{_version(sources.litert)}-linux.aar", libraries)
    if sources.numpy:
        tag = "cp" + python.version.replace(".", "")
        wheel = folder / f"numpy-{_version(sources.numpy)}-{tag}-{tag}-linux_{ABI}.whl"
        yield "numpy", _pack_zip(wheel, _wheel_members(sources.numpy))
    if sources.classic:
        yield "classic", pack_aar(folder / "classic-linux.aar", {"libtensorflowlite_jni.so": sources.classic})
        with suppress(EmulatorError):  # With no compiler, the classic runtime has no GPU.
            stand_in = build_library("gpu")
            yield "classic-gpu", pack_aar(folder / "classic-gpu-linux.aar", {stand_in.name: stand_in})


def _version(package: Path) -> str:
    return next(package.parent.glob(f"{package.name}-*.dist-info")).stem.rpartition("-")[2]


def _wheel_members(package: Path) -> Iterator[Member]:
    """The package, its libraries and its metadata."""
    tops = [package, package.with_suffix(".libs"), *package.parent.glob(f"{package.name}-*.dist-info")]
    for path in sorted(path for top in tops for path in top.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path.relative_to(package.parent).as_posix(), path.read_bytes()


def _pack_zip(target: Path, members: Iterable[Member]) -> Path:
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in members:
            archive.writestr(zipfile.ZipInfo(name), data)
    return target


def _pack_tarball(target: Path, members: Iterable[Member]) -> Path:
    with (
        gzip.GzipFile(target, "wb", compresslevel=1, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, data in members:
            member = tarfile.TarInfo(f"./{name}")
            member.size, member.mode = len(data), 0o755 if data.startswith(b"\x7fELF") else 0o644
            archive.addfile(member, io.BytesIO(data))
    return target
