"""Compiling the stand-in libraries for this computer, once for each version of their source."""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from edgeemulator.errors import EmulatorError
from edgeemulator.tools import emulator_home

SOURCES = Path(__file__).parent
FLAGS = ("-std=gnu11", "-O3", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden", "-s", "-lm", "-ldl")


class Library(NamedTuple):
    file_name: str
    sources: tuple[str, ...]


LIBRARIES = {
    "nnapi": Library(
        "libneuralnetworks.so", ("nnapi_devices.c", "nnapi_execution.c", "nnapi_kernels.c", "nnapi_model.c")
    ),
    "gpu": Library("libtensorflowlite_gpu_jni.so", ("gpu.c", "add_delegate.c")),
    "flex": Library("libtensorflowlite_flex_jni.so", ("flex.c", "add_delegate.c")),
    "plugin": Library("libstandin_delegate.so", ("plugin.c", "add_delegate.c")),
}


def build_library(name: str) -> Path:
    """The library `nnapi`, `gpu`, `flex` or `plugin`, in the cache. Copy it before putting files beside it."""
    if name not in LIBRARIES:
        raise ValueError(f"There is no stand-in library {name!r}. Choose from {', '.join(LIBRARIES)}.")
    library = LIBRARIES[name]
    path = emulator_home() / "drivers" / _version() / library.file_name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _compile(library, path)
    return path


def install_library(name: str, folder: Path) -> Path:
    """Copy a library into a folder, in one step, since a process may have the old one loaded."""
    built = build_library(name)
    folder.mkdir(parents=True, exist_ok=True)
    staged = Path(shutil.copy(built, folder / f".{built.name}.{os.getpid()}"))
    return staged.replace(folder / built.name)


def _version() -> str:
    digest = hashlib.sha256(repr((FLAGS, platform.machine(), platform.libc_ver())).encode())
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _compile(library: Library, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        staged = Path(scratch, path.name)
        command = [*_compiler(), *library.sources, *FLAGS, f"-Wl,-soname,{path.name}", "-o", str(staged)]
        result = subprocess.run(command, cwd=SOURCES, capture_output=True, text=True)
        if result.returncode:
            raise EmulatorError(f"{command[0]} could not build the stand-in {path.name}:\n{result.stderr}")
        staged.replace(path)


def _compiler() -> list[str]:
    if sys.platform != "linux":
        raise EmulatorError("The stand-in drivers run on Linux only.")
    if system := shutil.which("cc"):
        return [system]
    if importlib.util.find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    raise EmulatorError("The stand-in drivers need a C compiler. Install gcc, or run `pip install ziglang`.")
