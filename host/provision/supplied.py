"""The parts that come from the user's own files: an app's AAR, an NPU's libraries, Flex, plug-ins."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgeagent.errors import InputError
from edgeagent.store.digests import combined_sha256, file_sha256, remembered_sha256
from edgehost.paths import cache_dir
from edgehost.provision.bundle import Bundle, File
from edgehost.provision.pinned import aar_files, aar_libraries, version_file

MAX_LIBRARY_BYTES = 1 << 30
CLASSIC_LIBRARY = "libtensorflowlite_jni.so"
CLASSIC_GPU_LIBRARY = "libtensorflowlite_gpu_jni.so"
FLEX_LIBRARY = "libtensorflowlite_flex_jni.so"

_LITERT_LIBRARY = re.compile(r"(lib)?LiteRt\.(so|dylib|dll)")
_ANY_LIBRARY = re.compile(r"[^.].*\.(so(\.\d+)*|dylib|dll)")


def runtime_bundles(path: Path, abi: str) -> tuple[str, dict[str, Bundle | str]]:
    """The kind of runtime, and its parts. Text in a part's place says why there is none."""
    if not path.exists():
        raise InputError(
            f"--runtime {str(path)!r} is no file. Give litert, classic or the path of an .aar file."
        )
    sources = _sources(path)
    names = library_names(sources, abi)
    gpu = _gpu_beside(path)
    if any(map(_LITERT_LIBRARY.fullmatch, names)):
        return "litert", {"litert": _bundle("litert", [*sources, *gpu], abi, version_file(path.name))}
    if CLASSIC_LIBRARY not in names:
        raise InputError(
            f"{path} holds no runtime for {abi}: neither libLiteRt.so nor {CLASSIC_LIBRARY}. Give the AAR of litert "
            "or tensorflow-lite itself; the one for its GPU is found beside it."
        )
    parts: dict[str, Bundle | str] = {"classic": _bundle("classic", sources, abi)}
    if CLASSIC_GPU_LIBRARY in names:
        parts["classic-gpu"] = parts["classic"]
    elif CLASSIC_GPU_LIBRARY in library_names(gpu, abi):
        parts["classic-gpu"] = _bundle("classic-gpu", gpu, abi)
    else:
        parts["classic-gpu"] = (
            f"{path.name} has no GPU delegate. Put the GPU AAR of the same version beside it, "
            "as litert-gpu-1.4.0.aar goes with litert-1.4.0.aar."
        )
    return "classic", parts


def flex_bundle(path: Path, abi: str) -> Bundle:
    sources = _sources(path)
    if FLEX_LIBRARY not in library_names(sources, abi):
        raise InputError(f"{path} has no {FLEX_LIBRARY} for {abi}. Give tensorflow-lite-select-tf-ops's AAR.")
    return _bundle("flex", sources, abi)


def npu_bundle(path: Path, abi: str) -> Bundle:
    """Subfolders are flattened, since the linker searches one folder."""
    sources = _sources(path)
    if not library_names(sources, abi):
        raise InputError(f"{path} holds no libraries. Give the folder with the NPU vendor's .so files.")
    return _bundle("npu", sources, abi)


def plugin_bundle(paths: Sequence[Path], abi: str) -> Bundle:
    return _bundle("plugin", paths, abi)


def library_names(sources: Sequence[Path], abi: str) -> list[str]:
    return [name for path in sources for name in (_aar_names(path, abi) if _is_aar(path) else [path.name])]


def _sources(path: Path) -> list[Path]:
    """An AAR or a library, or the libraries in a folder."""
    if path.is_dir():
        return sorted(
            found for found in path.rglob("*") if _ANY_LIBRARY.fullmatch(found.name) and found.is_file()
        )
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    return [path]


def _gpu_beside(path: Path) -> list[Path]:
    if not _is_aar(path):
        return []
    beside = path.parent.glob("*gpu*")
    return [found for found in beside if found != path and re.sub(r"[-_]gpu", "", found.name) == path.name][
        :1
    ]


def _is_aar(path: Path) -> bool:
    return path.suffix.lower() in (".aar", ".zip")


def _aar_names(path: Path, abi: str) -> list[str]:
    import zipfile

    try:
        with zipfile.ZipFile(path) as members:
            libraries = aar_libraries(members.namelist())
            largest = max((member.file_size for member in members.infolist()), default=0)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is no AAR: it is not a whole zip file. Download it again.") from None
    if largest > MAX_LIBRARY_BYTES:
        raise InputError(f"{path} holds a file of {largest:,} bytes; the limit is 1 GB. Use a release build.")
    if libraries and abi not in libraries:
        raise InputError(
            f"{path} is built for {', '.join(libraries)}, but the device needs {abi}. Use another build."
        )
    return libraries.get(abi, [])


def _bundle(name: str, sources: Sequence[Path], abi: str, *added: File) -> Bundle:
    digests: dict[str, str] = {}
    distinct = []
    for path in sources:
        digest = remembered_sha256(path, cache_dir() / "digests")
        if path.name not in digests:
            distinct.append(path)
        if digests.setdefault(path.name, digest) != digest:
            raise InputError(
                f"{path} is one of several different files of that name. Give a folder with the libraries for "
                "one vendor and one chip."
            )

    def files() -> Iterator[File]:
        yield from added
        for path in distinct:
            yield from _files_of(path, abi)
            if file_sha256(path) != digests[path.name]:
                raise InputError(f"{path} changed while it was read. Run the command again.")

    return Bundle(name, combined_sha256(name, abi, digests, added), files)


def _files_of(path: Path, abi: str) -> Iterator[File]:
    import zipfile
    import zlib

    try:
        yield from aar_files(path, abi) if _is_aar(path) else [File(path.name, path.read_bytes())]
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from None
