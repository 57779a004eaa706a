"""A running agent, and the runtime parts that its jobs need."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from edgeagent.errors import DamagedPart, DeviceError, LinkError, Unsupported
from edgeagent.plan import Config, Plan
from edgehost.progress import Progress
from edgehost.provision.bundle import Bundle, chunks_of, size_of, sweep_packing
from edgehost.provision.system import System
from edgehost.transport import Transport
from edgehost.transport.adb.phone import AdbTransport
from edgehost.transport.local import LocalTransport
from edgehost.transport.selection import Unreachable

NNAPI_LIBRARY = "libneuralnetworks.so"


def system_for(transport: Transport, progress: Progress) -> System:
    if isinstance(transport, Unreachable):
        raise transport.error
    if isinstance(transport, AdbTransport):
        from edgehost.provision.android import Android

        return Android(transport, progress)
    from edgehost.provision.computers import Board, ThisComputer
    from edgehost.transport.ssh import SshTransport

    if isinstance(transport, SshTransport):
        return Board(transport, progress)
    if isinstance(transport, LocalTransport):
        return ThisComputer(progress)
    raise TypeError(f"{transport!r} is no known kind of transport.")


def erase(transport: Transport) -> None:
    """Remove all of edge's files from a device, without installing or starting anything there."""
    system_for(transport, Progress()).erase()


def parts_for(config: Config) -> list[str]:
    if config.kind == "numpy":
        return ["schema", "numpy"]
    if config.kind == "external":
        return ["classic", "plugin"]
    if config.kind == "nnapi":
        return ["classic"]
    if config.runtime == "classic":
        return ["classic", "classic-gpu"] if config.kind == "gpu" else ["classic"]
    return ["litert", "npu"] if config.kind == "npu" else ["litert"]


class Connection:
    def __init__(self, transport: Transport, progress: Progress | None = None) -> None:
        self.transport = transport
        self._progress = progress or Progress()
        sweep_packing()
        self.system = system_for(transport, self._progress)
        self.link = self.system.start()
        try:
            self.info = self.system.describe(self.link)
        except BaseException:
            self.link.abandon()
            raise
        self._supplied: dict[str, Bundle | str] = {}  # Text says why the user's files lack a part.
        # The outcome for each part that is not the user's.
        self._own: dict[str, str | Unsupported | None] = {}
        self._installed: dict[str, str] = {}  # Folders, by their bundle's id.
        self._has_nnapi: bool | None = None

    @property
    def bytes_sent(self) -> int:
        return self.system.bytes_sent + self.link.bytes_sent

    def supply(self, files: Mapping[str, Path]) -> str | None:
        """Use these files, by the keys runtime, npu and flex, from now on. Returns the runtime's kind."""
        self._supplied, kind = {}, None
        if not files:
            return None
        from edgehost.provision import supplied

        if "runtime" in files:
            kind, self._supplied = supplied.runtime_bundles(files["runtime"], self.info.abi)
        if "npu" in files:
            self._supplied["npu"] = supplied.npu_bundle(files["npu"], self.info.abi)
        if "flex" in files:
            self._supplied["flex"] = supplied.flex_bundle(files["flex"], self.info.abi)
        return kind

    def folders(self, plan: Plan, extra_parts: Iterable[str] = ()) -> dict[str, str]:
        """The folders of the parts that a plan needs, which are installed if they are not there.

        A part that the device's own Python has is left out. One that cannot be had raises `Unsupported`.
        """
        configs = [part.config for part in plan.parts]
        if any(config.kind == "nnapi" for config in configs):
            self._require_nnapi()
        needed = [name for config in configs for name in parts_for(config)]
        if plan.cut:
            needed.append("schema")
        if len(plan.parts) > 1 or any(part.nodes is not None for part in plan.parts):
            needed += ["schema", "numpy"]
        if "flex" in self._supplied:
            needed += ["flex", "classic"]
        # The user's files come first: if one is missing, nothing has been downloaded in vain.
        names = sorted(dict.fromkeys([*needed, *extra_parts]), key=lambda name: name not in ("npu", "plugin"))
        found = {name: self._plugins(configs) if name == "plugin" else self.folder(name) for name in names}
        return {name: folder for name, folder in found.items() if folder}

    def folder(self, part: str) -> str | None:
        if source := self._supplied.get(part):
            if isinstance(source, str):
                raise Unsupported(source)
            return self.install(source)
        if part == "npu":
            raise Unsupported("The NPU needs its vendor's libraries. Give their folder with --npu-libraries.")
        if part not in self._own:
            self._own[part] = self._install_own(part)
        if isinstance(outcome := self._own[part], Unsupported):
            raise outcome
        return outcome

    def install(self, bundle: Bundle) -> str:
        """The bundle's folder on the device. It is sent only if it is not there."""
        if bundle.id not in self._installed:
            claimed = self.link.ask("parts.claim", id=bundle.id)
            if not claimed["present"]:
                try:
                    self._send(bundle)
                except DamagedPart:
                    bundle.forget()
                    self._send(bundle)
            self._installed[bundle.id] = claimed["path"]
        return self._installed[bundle.id]

    def close(self) -> None:
        self.link.close()

    def erase(self) -> None:
        """End the agent, and remove all of edge's files from the device."""
        self.close()
        self.system.erase()

    def _install_own(self, part: str) -> str | Unsupported | None:
        """Only LiteRT is essential. The failure of any other part costs just the backends that need it."""
        try:
            source = self.system.source(part, self.link)
            return self.install(source) if isinstance(source, Bundle) else source
        except Unsupported as error:
            return error
        except DeviceError as error:
            if part == "litert" or isinstance(error, LinkError):
                raise
            return Unsupported(str(error))

    def _plugins(self, configs: Iterable[Config]) -> str | None:
        """A path that names no file on this computer is taken as the device's own."""
        from edgehost.provision.supplied import plugin_bundle

        paths = [Path(config.variant).expanduser() for config in configs if config.kind == "external"]
        here = [path for path in paths if path.is_file()]
        return self.install(plugin_bundle(here, self.info.abi)) if here else None

    def _require_nnapi(self) -> None:
        if self._has_nnapi is None:
            self._has_nnapi = self.link.ask("parts.has_library", name=NNAPI_LIBRARY)["found"]
        if not self._has_nnapi:
            raise Unsupported(f"{self.info.serial} has no NNAPI: there is no {NNAPI_LIBRARY}.")

    def _send(self, bundle: Bundle) -> None:
        with bundle.packed() as packed:
            self.link.ask("parts.begin", name=bundle.name, size=size_of(packed))
            for chunk in chunks_of(packed, self._progress, f"Installing {bundle.name} on {self.info.serial}"):
                self.link.send({"op": "parts.data", "more": True}, [chunk])
        self.link.ask("parts.finish")
