"""Rebuild the runners and the virtual phone's shims, byte for byte, with no NDK.

    python device_payload/build.py [OUTPUT_ROOT]

Run it from a checkout, with the `ziglang` version that the `dev` extra pins. Zig has no libc for Android,
so its clang and lld are called directly, and programs are linked against empty stubs of the real libraries.
"""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LINUX = "x86_64-linux-gnu"
ANDROID_TRIPLES = {"arm64-v8a": "aarch64-linux-android24", "x86_64": "x86_64-linux-android24"}

COMPILE_FLAGS = [
    *("-Os", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fPIC", "-ffreestanding", "-nostdinc"),
    *("-fno-builtin", "-fno-stack-protector", "-fno-ident"),
    *("-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
]
LINK_FLAGS = [
    # Without common-page-size, the read-only part of the data would end on a 4 KB boundary.
    *("-z", "max-page-size=16384", "-z", "common-page-size=16384"),
    *("-z", "now", "-z", "relro", "-z", "noexecstack"),
    *("--hash-style=both", "--build-id=none", "--no-undefined", "--strip-all"),
]


@dataclass(frozen=True)
class Binary:
    source: Path
    triple: str
    link_flags: Sequence[str]
    imports: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The functions that it takes from each shared library."""


def runner(triple: str) -> Binary:
    return Binary(
        CHECKOUT / "device_payload/runner.c",
        triple,
        ["-pie", "--dynamic-linker", "/system/bin/linker64"],
        {"libc.so": ["__libc_init", "dprintf", "sigprocmask"], "libdl.so": ["dlopen", "dlsym", "dlerror"]},
    )


def shim_library(source: str, soname: str, imports: Sequence[str]) -> Binary:
    path = CHECKOUT / "emulator/shims" / source
    return Binary(path, LINUX, ["-shared", "-soname", soname], {"libc.so.6": imports})


BINARIES = {
    **{f"device_payload/runners/{abi}/runner": runner(triple) for abi, triple in ANDROID_TRIPLES.items()},
    "emulator/shims/built/linker64": Binary(
        CHECKOUT / "emulator/shims/linker.c", LINUX, ["-static", "-pie", "--no-dynamic-linker"]
    ),
    "emulator/shims/built/libc.so": shim_library(
        "libc.c", "libc.so", ["exit", "syscall", "__errno_location"]
    ),
    "emulator/shims/built/libdl.so": shim_library("libdl.c", "libdl.so", []),
    "emulator/shims/built/libpython_exec.so": shim_library(
        "python_exec.c", "libpython_exec.so", ["dladdr", "execv", "perror", "snprintf", "strrchr"]
    ),
}


def build(binary: Binary, output: Path) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        stubs = [
            _build_stub(Path(scratch, soname), functions, binary.triple)
            for soname, functions in binary.imports.items()
        ]
        code = _compile(binary.source, binary.triple, Path(scratch, "code.o"))
        _zig("ld.lld", *LINK_FLAGS, *binary.link_flags, code, *stubs, "-o", output)


def _build_stub(library: Path, functions: Sequence[str], triple: str) -> Path:
    source = library.with_suffix(".c")
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in functions))
    code = _compile(source, triple, library.with_suffix(".o"))
    _zig("ld.lld", "-shared", "-soname", library.name, code, "-o", library)
    return library


def _compile(source: Path, triple: str, output: Path) -> Path:
    _zig("clang", f"--target={triple}", *COMPILE_FLAGS, "-c", source, "-o", output)
    return output


def _zig(*arguments: str | Path) -> None:
    subprocess.run([str(files("ziglang") / "zig"), *arguments], check=True)


def build_all(output_root: Path) -> None:
    for path, binary in BINARIES.items():
        build(binary, output_root / path)


if __name__ == "__main__":
    build_all(Path(sys.argv[1]) if len(sys.argv) > 1 else CHECKOUT)
