"""Android phones, where edge brings everything: the runner, CPython and the runtimes."""

from collections.abc import Mapping
from functools import cached_property

from edgeagent.errors import DeviceError, Unsupported
from edgehost.link import Link
from edgehost.payload.runner import ABIS, FIRST_TRAMPOLINE_API, LINKER
from edgehost.progress import Progress
from edgehost.provision.bootstrap import Launcher, ShellSystem
from edgehost.provision.bundle import Bundle
from edgehost.provision.lock import Lock, load_lock
from edgehost.provision.pinned import RUNNER, pinned_bundle
from edgehost.provision.sources import agent_bundle, schema_bundle
from edgehost.provision.system import PYTHON_OPTIONS, DeviceInfo
from edgehost.transport.adb.phone import MIN_API, AdbTransport

# Only below /data/local/tmp may the shell run its own programs, and may those load the vendor's libraries.
ROOT = "/data/local/tmp/edge"


class Android(ShellSystem):
    start_advice = "Attach the output of `edge doctor --json` to a bug report."

    def __init__(self, transport: AdbTransport, progress: Progress) -> None:
        super().__init__(transport, progress, ROOT)
        self._phone = transport

    @cached_property
    def properties(self) -> dict[str, str]:
        return self._phone.properties()

    @cached_property
    def api(self) -> int:
        text = self.properties.get("ro.build.version.sdk", "")
        if not text.isdecimal():
            raise DeviceError(f"{self.name} is not running Android. Wait for it to start, or restart it.")
        if int(text) < MIN_API:
            raise self._phone.too_old()
        return int(text)

    @cached_property
    def abi(self) -> str:
        offered = self._first("ro.product.cpu.abilist", "ro.product.cpu.abi").split(",")
        for abi in offered:
            if abi in ABIS:
                return abi
        raise DeviceError(
            f"{self.name} runs no 64-bit programs (it offers {', '.join(offered) or 'no ABI'}), and Python is built "
            f"only for {' and '.join(ABIS)}. Use a phone or an emulator image with a 64-bit Android."
        )

    @cached_property
    def lock(self) -> Lock:
        return load_lock(self.properties.get("ro.edge.libc", ""))

    def base_bundles(self) -> list[Bundle]:
        _ = self.api  # An old phone is told so before anything is downloaded.
        python = self.lock.find("python", self.abi)
        if python is None:
            raise DeviceError(f"The lock file has no Python for {self.abi}. Unset EDGE_RUNTIME_LOCK.")
        return [pinned_bundle(python, self.abi, self.progress), agent_bundle()]

    def launchers(self, folders: Mapping[str, str]) -> list[Launcher]:
        home = folders["python"]
        # Before Android 9 adbd sets no TMPDIR. LD_LIBRARY_PATH is for the libraries of Python's own modules.
        setup = (
            f'export PYTHONHOME={home} PYTHONPATH={folders["agent"]} TMPDIR="$root" HOME="$root"; '
            'export LD_LIBRARY_PATH="$PYTHONHOME/lib"'
        )
        library = f'"$PYTHONHOME"/lib/libpython{self.lock.python}.so'
        runner = f'"$PYTHONHOME"/{RUNNER} {library} Py_BytesMain -s {" ".join(PYTHON_OPTIONS)}'
        direct = Launcher("direct", setup, runner)
        if self.api < FIRST_TRAMPOLINE_API:
            return [direct]
        return [Launcher("trampoline", setup, f"{LINKER} {runner}"), direct]

    def describe(self, link: Link) -> DeviceInfo:
        maker, model = self._first("ro.product.manufacturer"), self._first("ro.product.model")
        soc = f"{self._first('ro.soc.manufacturer')} {self._first('ro.soc.model', 'ro.board.platform', 'ro.hardware')}"
        is_qemu = "1" in (self._first("ro.kernel.qemu"), self._first("ro.boot.qemu"))
        return DeviceInfo(
            serial=self.name,
            hardware_serial=self._first("ro.serialno", "ro.boot.serialno") or self._phone.serial,
            model=model if model.lower().startswith(maker.lower()) else f"{maker} {model}",
            soc=soc.strip(),
            abi=self.abi,
            api=self.api,
            build=self._first("ro.build.fingerprint"),
            is_emulator=is_qemu or self._first("ro.hardware") in ("ranchu", "goldfish"),
            launch=self.way,
            **self._agent_facts(link, *self.base_bundles()),
        )

    def source(self, part: str, link: Link) -> Bundle:
        if part == "schema":
            return schema_bundle()
        artifact = self.lock.find(part, self.abi)
        if artifact is None:
            raise Unsupported(f"The lock file has no {part} runtime for {self.abi}.")
        return pinned_bundle(artifact, self.abi, self.progress)

    def _first(self, *keys: str) -> str:
        """The first of these properties that is set."""
        values = (self.properties.get(key, "") for key in keys)
        return next((value for value in values if value not in ("", "unknown")), "")
