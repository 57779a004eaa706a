"""On computers and boards, LiteRT comes from the device's own wheel. A copy outlives the wheel's next upgrade."""

import hashlib
import importlib.util
import re
import shutil
from pathlib import Path

from edgeagent.errors import DeviceError
from edgeagent.store.digests import combined_sha256, remembered_sha256
from edgeagent.store.folder import Folder
from edgeagent.store.parts import MANIFEST, Parts, manifest_bytes


def hold_litert(folder: Folder) -> Path:
    """The folder of a part that has the wheel's libraries."""
    package = _package_folder()
    libraries = _libraries(package)
    notes = folder.root / "digests"
    files = {path.name: (path.stat().st_size, remembered_sha256(path, notes)) for path in libraries}
    stated = re.search(rb'__version__ = "([^"]+)"', (package / "__init__.py").read_bytes())
    version = stated[1] if stated else b"of an unknown version"
    files["VERSION"] = len(version), hashlib.sha256(version).hexdigest()
    parts, part_id = Parts(folder), combined_sha256("litert", files)
    if not parts.claim(part_id):
        staged = parts.new_staging()
        staged.mkdir()
        for path in libraries:
            shutil.copyfile(path, staged / path.name)
        (staged / "VERSION").write_bytes(version)
        (staged / MANIFEST).write_bytes(manifest_bytes("litert", part_id, files))
        parts.adopt(staged)
        parts.collect()
    return parts.path(part_id)


def _package_folder() -> Path:
    package = importlib.util.find_spec("ai_edge_litert")
    if package is None or package.origin is None:
        raise DeviceError(
            "The device's Python has no LiteRT. Install it there: `python3 -m pip install ai-edge-litert==2.2.0`. "
            "For a virtual environment, name its Python: ssh://user@host/path/to/venv/bin/python."
        )
    return Path(package.origin).parent


def _libraries(package: Path) -> list[Path]:
    """All but the bindings for Python."""
    return [
        path
        for path in sorted(package.iterdir())
        if path.suffix in (".so", ".dylib", ".dll")
        and "pywrap" not in path.name
        and "pybind" not in path.name
    ]
