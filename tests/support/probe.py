"""The library of probe.c, built for Android, and a phone's files for running it under the runner."""

import functools
import tempfile
from pathlib import Path

from edgehost.payload.build import ANDROID_TRIPLES, Binary, build
from edgehost.payload.runner import runner_path

RUNNER = "/data/local/tmp/runner"
PROBE = "/data/local/tmp/libprobe.so"
IMPORTS = {
    "libc.so": ["atoi", "bind", "dprintf", "execv", "sigprocmask", "socket"],
    "libdl.so": ["dlopen", "dlsym"],
}


@functools.cache
def probe_library(abi="x86_64"):
    flags = ["-shared", "-soname", "libprobe.so"]
    binary = Binary(Path(__file__).with_suffix(".c"), ANDROID_TRIPLES[abi], flags, IMPORTS)
    with tempfile.TemporaryDirectory() as scratch:
        build(binary, Path(scratch, "libprobe.so"))
        return Path(scratch, "libprobe.so").read_bytes()


def probe_files():
    return {RUNNER: runner_path("x86_64"), PROBE: probe_library()}
