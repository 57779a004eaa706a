"""This computer and ssh boards, which bring their own Python and the LiteRT wheel."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from edgeagent.errors import DeviceError, Unsupported
from edgehost.device.link import Link
from edgehost.progress import Progress
from edgehost.provision.bootstrap import Launcher, ShellSystem
from edgehost.provision.bundle import Bundle
from edgehost.provision.sources import agent_bundle, schema_bundle
from edgehost.provision.system import AGENT_MODULE, PYTHON_OPTIONS, DeviceInfo, NotStarted, System
from edgehost.transport.local import LOCAL
from edgehost.transport.process import ProcessStream

if TYPE_CHECKING:
    from edgehost.transport.ssh import SshTransport

# The private folder is one level down, so that `edge clean` is safe whichever folder EDGE_HOME names.
PRIVATE = "device"

_ABIS = {"aarch64": "arm64-v8a", "arm64": "arm64-v8a", "amd64": "x86_64"}


class Computer(System):
    def describe(self, link: Link) -> DeviceInfo:
        machine = link.ask("parts.machine")
        processor = machine["processor"].lower()
        return DeviceInfo(
            serial=self.name,
            hardware_serial=machine["serial"] or (LOCAL if self.name == LOCAL else machine["hostname"]),
            model=machine["model"],
            soc=processor,
            abi=_ABIS.get(processor, processor),
            api=None,
            build=machine["build"],
            is_emulator=False,
            launch="python",
            **self._agent_facts(link, agent_bundle()),
        )

    def source(self, part: str, link: Link) -> Bundle | str | None:
        def has(*modules: str) -> bool:
            return all(link.ask("parts.has_module", name=module)["found"] for module in modules)

        if part == "litert":
            return link.ask("parts.hold_litert")["path"]
        if part == "schema":
            return None if has("flatbuffers", "ai_edge_litert") else schema_bundle()
        if part == "numpy" and has("numpy"):
            return None
        if part == "numpy":
            raise Unsupported(f"The Python of {self.name} has no numpy. Install it there with pip.")
        raise Unsupported(
            f"Google publishes the classic runtime for Android only. For {self.name}, give a build of your own: "
            "--runtime path/to/libtensorflowlite_jni.so."
        )


class ThisComputer(Computer):
    bytes_sent = 0

    def __init__(self, progress: Progress) -> None:
        super().__init__(LOCAL, progress)
        home = os.environ.get("EDGE_HOME") or platformdirs.user_data_dir("edge", appauthor=False)
        self._root = Path(home).expanduser().absolute() / PRIVATE

    def start(self) -> Link:
        folder = self._root / "parts" / agent_bundle().id
        if not folder.is_dir():
            self._install_agent()
        try:
            return self._start_agent(folder)
        except NotStarted:
            self._install_agent()  # Its files may be damaged.
            return self._start_agent(folder)

    def erase(self) -> None:
        from edgeagent.store.folder import Folder

        with suppress(FileNotFoundError):
            if Folder(self._root).other_agents():
                raise self._in_use()
        try:
            shutil.rmtree(self._root)
        except FileNotFoundError:
            return
        except OSError as error:
            raise DeviceError(f"Could not remove {self._root}: {error}. End other edge commands.") from None

    def _start_agent(self, folder: Path) -> Link:
        search_path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": search_path}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        launcher = [sys.executable, *PYTHON_OPTIONS]
        return self._greet(
            ProcessStream([*launcher, "-m", AGENT_MODULE, str(self._root), *launcher], environment)
        )

    def _install_agent(self) -> None:
        from edgeagent.store.folder import Folder
        from edgeagent.store.parts import Parts

        try:
            with Folder(self._root) as folder, agent_bundle().packed() as packed:
                Parts(folder).install(packed)
        except OSError as error:
            raise DeviceError(
                f"Could not write to {self._root}: {error}. Set EDGE_HOME to another folder."
            ) from None


class Board(Computer, ShellSystem):
    start_advice = (
        "The board needs Python 3.11 or newer, with ai-edge-litert. "
        "To use another than python3, name it: ssh://user@host/path/to/python."
    )

    def __init__(self, transport: SshTransport, progress: Progress) -> None:
        root = f'"${{EDGE_HOME:-${{XDG_DATA_HOME:-$HOME/.local/share}}/edge}}/{PRIVATE}"'
        ShellSystem.__init__(self, transport, progress, root)
        self._python = shlex.quote(transport.python)

    def base_bundles(self) -> list[Bundle]:
        return [agent_bundle()]

    def launchers(self, folders: Mapping[str, str]) -> list[Launcher]:
        # Deployments' scripts keep the full path, since they may run with another PATH.
        setup = f"python=$(command -v {self._python} || echo {self._python}); export PYTHONPATH={folders['agent']}"
        return [Launcher("python", setup, f'"$python" {" ".join(PYTHON_OPTIONS)}')]
