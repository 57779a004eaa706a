"""The files of a Python on this computer, arranged as in python.org's tarball for Android."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgeemulator.errors import EmulatorError
from edgeemulator.shims import PYTHON_EXEC_LIBRARY, PYTHON_EXEC_TARGET

_DESCRIBE = """
import json, sys, sysconfig
print(json.dumps(["%d.%d" % sys.version_info[:2], sys.base_prefix, sysconfig.get_config_vars()]))
"""
_LEFT_OUT = re.compile(
    r"(^|/)(__pycache__|tests?|site-packages|dist-packages|idlelib|lib2to3|distutils|ensurepip|config-3[^/]*)/"
    r"|^(sitecustomize\.py|_sysconfigdata)"
    r"|^lib-dynload/(_test|_tkinter|_curses|readline|_dbm|_gdbm|_sqlite3|_ssl)"
)
# Real tarballs have these, and no phone may get them: the first would shadow a library of Android's.
_DECOYS = (
    "prefix/lib/libcrypto.so",
    "prefix/include/Python.h",
    "prefix/lib/{stdlib}/test/__init__.py",
    "README.md",
)

Member = tuple[str, bytes]


class Python(NamedTuple):
    executable: Path
    version: str
    prefix: Path
    variables: dict[str, object]  # sysconfig's.

    @classmethod
    def of(cls, executable: Path) -> Python:
        done = subprocess.run([executable, "-I", "-c", _DESCRIBE], capture_output=True, text=True)
        if done.returncode != 0:
            raise EmulatorError(f"{executable} does not run: {done.stderr}")
        version, prefix, variables = json.loads(done.stdout)
        return cls(executable, version, Path(prefix), variables)

    @property
    def shared_library(self) -> Path | None:
        """sysconfig's word on this is wrong for Debian's and conda's builds."""
        name = f"libpython{self.version}.so.1.0"
        places = (self.prefix / "lib" / name, Path(str(self.variables.get("LIBDIR")), name))
        return next((path for path in places if path.is_file()), None)

    def members(self) -> Iterator[Member]:
        stdlib = f"python{self.version}"
        library = f"lib{stdlib}.so"
        if self.shared_library:
            yield f"prefix/lib/{library}", _stripped(self.shared_library)
        else:
            yield f"prefix/lib/{library}", PYTHON_EXEC_LIBRARY.read_bytes()
            yield f"prefix/lib/{PYTHON_EXEC_TARGET}", _stripped(self.executable)

        root = self.prefix / "lib" / stdlib
        files = [path for path in sorted(root.rglob("*")) if path.is_file()]
        kept = [path for path in files if not _LEFT_OUT.search(path.relative_to(root).as_posix())]
        for path in kept:
            data = _stripped(path) if path.suffix == ".so" else path.read_bytes()
            yield f"prefix/lib/{stdlib}/{path.relative_to(root)}", data
        for name, path in self._private_libraries([path for path in kept if path.suffix == ".so"]):
            yield f"prefix/lib/{name}", path.read_bytes()

        # On Android, ctypes opens the library that sysconfig names. Debian's sysconfig omits the platform.
        variables = {**self.variables, "LDLIBRARY": library, "ANDROID_API_LEVEL": 24}
        for platform in ("_android", ""):
            data_module = f"_sysconfigdata_{variables['ABIFLAGS']}{platform}_{variables['MULTIARCH']}.py"
            yield f"prefix/lib/{stdlib}/{data_module}", f"build_time_vars = {variables!r}\n".encode()
        yield (
            f"prefix/lib/{stdlib}/sitecustomize.py",
            Path(__file__).with_name("sitecustomize.py").read_bytes(),
        )
        for decoy in _DECOYS:
            yield decoy.format(stdlib=stdlib), b"Not for the phone.\n"

    def _private_libraries(self, modules: list[Path]) -> list[tuple[str, Path]]:
        """Those that come with this Python, as conda's libffi does. A phone sees the system's."""
        listing = subprocess.run(["ldd", *modules], capture_output=True, text=True).stdout
        found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.+) \(0x", listing)}
        folder = (self.prefix / "lib").resolve()
        return sorted((name, path) for name, path in found.items() if path.parent == folder)


def _stripped(binary: Path) -> bytes:
    """Debugging symbols would double what each new phone has to receive."""
    if not shutil.which("strip"):
        return binary.read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, binary.name)
        done = subprocess.run(["strip", "--strip-debug", "-o", target, binary], capture_output=True)
        return (target if done.returncode == 0 else binary).read_bytes()
