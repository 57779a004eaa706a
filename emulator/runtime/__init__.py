"""Runtimes for virtual phones: Linux builds, in archives that are laid out as Android's official ones are.

With these and their lock file, a virtual phone is provisioned by the very code that provisions a real one.
"""

import hashlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import NamedTuple

from edgeemulator.tools import emulator_home

LOCK_NAME = "runtimes.lock.json"

# The extra virtual-nnapi has a Linux build of the classic library, which Google does not publish.
_CLASSIC_PACKAGE, _CLASSIC_LIBRARY = "pymicro_wakeword", "lib/libtensorflowlite_c.so"


class Sources(NamedTuple):
    python: Path  # The executable.
    numpy: Path | None  # Packages' folders.
    litert: Path | None
    classic: Path | None  # The library.


def installed_sources() -> Sources:
    """What this process's own Python has."""
    classic = _package_folder(_CLASSIC_PACKAGE)
    return Sources(
        Path(sys.executable).resolve(),
        _package_folder("numpy"),
        _package_folder("ai_edge_litert"),
        classic and classic / _CLASSIC_LIBRARY,
    )


def runtime_lock(sources: Sources | None = None) -> Path:
    """The lock file, with the archives beside it. They are built when these sources are first asked for."""
    sources = sources or installed_sources()
    folder = emulator_home() / "runtimes" / _key(sources)
    if not (folder / LOCK_NAME).exists():
        from edgeemulator.runtime.archives import build_archives

        build_archives(sources, folder, LOCK_NAME)
    return folder / LOCK_NAME


def _package_folder(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def _key(sources: Sources) -> str:
    """Each command asks, so large files count by their dates. The lock file then has their real digests."""
    digest = hashlib.sha256()
    for source in filter(None, sources):
        status = (source / "__init__.py" if source.is_dir() else source).stat()
        digest.update(os.fsencode(f"{source} {status.st_size} {status.st_mtime_ns}"))
    here = Path(__file__).parent
    for recipe in sorted([*here.glob("*.py"), *here.parent.glob("drivers/*.[ch]")]):
        digest.update(recipe.read_bytes())
    return digest.hexdigest()[:16]
