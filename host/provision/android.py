"""Android phones, where edge brings everything: the runner, CPython and the runtimes."""

from collections.abc import Mapping
from functools import cached_property

from edgeagent.errors import DeviceError, Unsupported
from edgehost.device.link import Link
from edgehost.payload.runner import FIRST_TRAMPOLINE_API, LINKER
from edgehost.progress import Progress
from edgehost.provision.bootstrap import Launcher, ShellSystem
from edgehost.provision.bundle import Bundle
from edgehost.provision.lock import Lock, load_lock
from edgehost.provision.pinned import RUNNER, pinned_bundle
from edgehost.provision.sources import agent_bundle, schema_bundle
from edgehost.provision.system import PYTHON_OPTIONS, DeviceInfo
from edgehost.transport.adb.facts import Facts
from edgehost.transport.adb.phone import AdbTransport

# Only below /data/local/tmp may the shell run its own programs, and may those load the vendor's libraries.
ROOT = "/data/local/tmp/edge"


class Android(ShellSystem):
    start_advice = "Attach the output of `edge doctor --json` to a bug report."

    def __init__(self, transport: AdbTransport, progress: Progress) -> None:
        super().__init__(transport, progress, ROOT)
        self._phone = transport

    @cached_property
    def facts(self) -> Facts:
        return self._phone.facts()

    @cached_property
    def lock(self) -> Lock:
        return load_lock(self.facts.first("ro.edge.libc"))

    def base_bundles(self) -> list[Bundle]:
        _ = self.facts.api  # An old phone is told so before anything is downloaded.
        python = self.lock.find("python", self.facts.abi)
        if python is None:
            raise DeviceError(f"The lock file has no Python for {self.facts.abi}. Unset EDGE_RUNTIME_LOCK.")
        return [pinned_bundle(python, self.facts.abi, self.progress), agent_bundle()]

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
        if self.facts.api < FIRST_TRAMPOLINE_API:
            return [direct]
        return [Launcher("trampoline", setup, f"{LINKER} {runner}"), direct]

    def describe(self, link: Link) -> DeviceInfo:
        facts = self.facts
        return DeviceInfo(
            serial=self.name,
            hardware_serial=facts.first("ro.serialno", "ro.boot.serialno") or self._phone.serial,
            model=facts.model,
            soc=facts.soc,
            abi=facts.abi,
            api=facts.api,
            build=facts.build,
            is_emulator=facts.is_emulator,
            launch=self.way,
            **self._agent_facts(link, *self.base_bundles()),
        )

    def source(self, part: str, link: Link) -> Bundle:
        if part == "schema":
            return schema_bundle()
        artifact = self.lock.find(part, self.facts.abi)
        if artifact is None:
            raise Unsupported(f"The lock file has no {part} runtime for {self.facts.abi}.")
        return pinned_bundle(artifact, self.facts.abi, self.progress)
