"""The parts that come from pinned archives, trimmed to what a phone needs."""

import re
from collections.abc import Iterator
from pathlib import Path

from edgeagent.store.digests import combined_sha256, file_sha256
from edgehost.payload.runner import runner_path
from edgehost.progress import Progress
from edgehost.provision.bundle import Bundle, File
from edgehost.provision.lock import Artifact

RUNNER = "runner"  # In the part `python`, beside `lib`.

# Below CPython's prefix/lib. Android has its own libcrypto.so, libssl.so and libsqlite3.so, which ours would
# shadow. libcrypto_python.so stays: with it, hashing a model uses the processor's instructions for sha256.
_PYTHON_UNNEEDED = r"""
    (engines-3|ossl-modules|pkgconfig)/
    | lib(crypto|ssl|sqlite3|python3|ssl_python|sqlite3_python)\.so$
    | python3\.\d+/(test|ensurepip|idlelib|tkinter|turtledemo|pydoc_data|__phello__|sqlite3|config-3[^/]*)/
    | python3\.\d+/lib-dynload/(_test|_ctypes_test|_?xx|_ssl\.|_sqlite3\.)
"""
_WHEEL_UNNEEDED = r"(^|/)tests/|\.(pyi|h|a)$"


def pinned_bundle(artifact: Artifact, abi: str, progress: Progress) -> Bundle:
    """Its identity comes from the lock, so a phone that has the part needs neither network nor cache."""
    recipe = [artifact.part, artifact.file, artifact.sha256, abi, _PYTHON_UNNEEDED, _WHEEL_UNNEEDED]
    if artifact.part == "python":
        recipe.append(file_sha256(runner_path(abi)))

    def files() -> Iterator[File]:
        from edgehost.provision.download import fetch

        archive = fetch(artifact, progress)
        if artifact.part == "python":
            return python_files(archive, abi)
        if artifact.part == "litert":
            return iter([version_file(artifact.file), *aar_files(archive, abi)])
        return wheel_files(archive) if archive.suffix == ".whl" else aar_files(archive, abi)

    return Bundle(artifact.part, combined_sha256(*recipe), files, cached=True)


def version_file(archive_name: str) -> File:
    """For the part `litert`, whose library has no call that gives its version."""
    found = re.match(r"litert-([0-9]+(\.[0-9]+)+)", archive_name)
    return File("VERSION", (found[1] if found else f"from {archive_name}").encode(errors="replace"))


def python_files(archive: Path, abi: str) -> Iterator[File]:
    import tarfile

    yield File(RUNNER, runner_path(abi).read_bytes(), executable=True)
    unneeded = re.compile(_PYTHON_UNNEEDED, re.VERBOSE)
    with tarfile.open(archive) as members:
        for member in members:
            before, found, path = member.name.removeprefix("./").partition("prefix/lib/")
            is_needed = found and not before and member.isfile() and not unneeded.match(path)
            if is_needed and (content := members.extractfile(member)):
                yield File(f"lib/{path}", content.read(), executable=bool(member.mode & 0o100))


def wheel_files(archive: Path) -> Iterator[File]:
    import zipfile

    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            if not member.is_dir() and not re.search(_WHEEL_UNNEEDED, member.filename):
                yield File(member.filename, members.read(member))


def aar_files(archive: Path, abi: str) -> Iterator[File]:
    import zipfile

    with zipfile.ZipFile(archive) as members:
        for name in aar_libraries(members.namelist()).get(abi, ()):
            yield File(name, members.read(f"jni/{abi}/{name}"))


def aar_libraries(members: list[str]) -> dict[str, list[str]]:
    """The libraries' names, by ABI."""
    libraries: dict[str, list[str]] = {}
    for member in members:
        if found := re.fullmatch(r"jni/([\w-]+)/([\w.+-]+\.so)", member):
            libraries.setdefault(found[1], []).append(found[2])
    return libraries
