"""LiteRT's library and environments. Each is made once in a process, since a GPU's is slow to make."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.observer import Observer
from edgeagent.delegates.log import Log, capture, summarize
from edgeagent.errors import Unsupported


class Accelerator(NamedTuple):
    handle: api.Handle
    name: str
    hardware: int


class Runtime:
    """An environment with the CPU and, if `hardware` names one, an accelerator."""

    def __init__(self, folder: Path, hardware: int, npu_folder: Path | None, npu_cache: Path | None) -> None:
        self.name = _name(folder)
        self._prints_to_stdout = hardware != api.CPU  # The GPU prints one line there.
        self.adapter = ""  # WebGPU's driver.
        self.library = api.Library(folder)
        folders = {
            api.LIBRARY_FOLDER: folder,
            api.DISPATCH_FOLDER: npu_folder,
            api.COMPILER_PLUGIN_FOLDER: npu_folder,
            api.COMPILER_CACHE_FOLDER: npu_cache,
        }
        options = [api.EnvOption.of(tag, os.fsencode(path)) for tag, path in folders.items() if path]
        options.append(api.EnvOption.of(api.REGISTERED_HARDWARE, hardware | api.CPU))
        # The next level prints a line on each run of a model with a constant output.
        options.append(api.EnvOption.of(api.LOG_SEVERITY, api.LOG_WARNINGS))
        self._options = (api.EnvOption * len(options))(*options)
        with self.explained("start"):
            self.handle = self.library.get("CreateEnvironment", len(options), self._options)
            count = (
                self.library.lists_accelerators and self.library.get("GetNumAccelerators", self.handle).value
            )
            self.accelerators = [self._accelerator(index) for index in range(count)]
            self.observer = Observer(self.library, self.handle)

    def accelerator(self, hardware: int) -> Accelerator | None:
        return next((found for found in self.accelerators if found.hardware & hardware), None)

    def capture(self) -> AbstractContextManager[Log]:
        return capture(stdout=self._prints_to_stdout)

    @contextmanager
    def explained(self, action: str) -> Iterator[Log]:
        """Capture the log, and raise a failed call as `Unsupported` with the errors that were logged."""
        log = Log()
        try:
            with self.capture() as log:
                yield log
        except api.StatusError as error:
            raise Unsupported(f"LiteRT cannot {action}: {summarize(log.errors()) or error}") from None
        finally:
            # WebGPU names its driver only once, in whichever call starts it.
            if adapter := re.search(r"Selected adapter: (.*)", log.text):
                self.adapter = adapter[1].strip()

    def _accelerator(self, index: int) -> Accelerator:
        handle = self.library.get("GetAccelerator", self.handle, index)
        name = self.library.get("GetAcceleratorName", handle).value.decode()
        return Accelerator(handle, name, self.library.get("GetAcceleratorHardwareSupport", handle).value)


open_runtime = cache(Runtime)


@cache
def wheel_folder() -> Path:
    spec = find_spec("ai_edge_litert")  # Found, not imported.
    if spec is None or not spec.submodule_search_locations:
        raise Unsupported("LiteRT is not installed. Run `pip install ai-edge-litert`.")
    return Path(spec.submodule_search_locations[0])


def _name(folder: Path) -> str:
    """The library has no call for its version, but an installed part and the wheel both state it."""
    if (stated := folder / "VERSION").is_file():
        return f"LiteRT {stated.read_text('utf-8')}"
    package = folder / "__init__.py"
    version = package.is_file() and re.search(r'__version__ = "([^"]+)"', package.read_text("utf-8"))
    return f"LiteRT {version[1]}" if version else "LiteRT"
