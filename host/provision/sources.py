"""The parts that are pure Python, and so come from this computer's own installation."""

import functools
import hashlib
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

from edgeagent.errors import DeviceError
from edgeagent.store.digests import combined_sha256
from edgehost.provision.bundle import Bundle, File

_SCHEMA = "ai_edge_litert/schema_py_generated.py"


@functools.cache
def agent_bundle() -> Bundle:
    return _bundle("agent", list(_modules("edgeagent")))


@functools.cache
def schema_bundle() -> Bundle:
    """flatbuffers, and LiteRT's generated schema without the rest of its package."""
    schema = File(_SCHEMA, (package_folder("ai_edge_litert").parent / _SCHEMA).read_bytes())
    return _bundle("schema", [*_modules("flatbuffers"), File("ai_edge_litert/__init__.py", b""), schema])


def package_folder(name: str) -> Path:
    """Without importing the package."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise DeviceError(f"This computer's Python has no {name}. Install edge again.")
    return Path(spec.origin).parent


def _modules(package: str) -> Iterator[File]:
    root = str(package_folder(package))
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        prefix = package + folder.removeprefix(root).replace(os.sep, "/")
        for name in names:
            if name.endswith(".py") and not name.startswith("."):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    yield File(f"{prefix}/{name}", file.readall())


def _bundle(name: str, files: list[File]) -> Bundle:
    files.sort()
    digests = [(file.path, hashlib.sha256(file.data).hexdigest()) for file in files]
    return Bundle(name, combined_sha256(name, digests), lambda: files)
