"""Delegate plug-ins, as in tflite/delegates/external/external_delegate_interface.h."""

from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_void_p
from pathlib import PureWindowsPath

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.api import load_runtime
from edgeagent.delegates.classic.library import Library, Prototypes
from edgeagent.delegates.classic.native import Accelerator, CacheFolder, NativeDelegate
from edgeagent.delegates.log import capture, summarize
from edgeagent.errors import InputError, Unsupported
from edgeagent.plan import Config

_ReportError = CFUNCTYPE(None, c_char_p)

PROTOTYPES: Prototypes = {
    "create_delegate": (c_void_p, POINTER(c_char_p), POINTER(c_char_p), c_size_t, _ReportError),
    "destroy_delegate": (None, c_void_p),
}


class Plugin(Accelerator):
    def __init__(self, config: Config, environment: Environment) -> None:
        if not config.variant:
            raise InputError("The backend `external` needs a plug-in. Use external:PATH.")
        self._name = PureWindowsPath(config.variant).name  # The host's path, with either kind of slash.
        self._options = {key: value for key, value in config.options.items() if not key.startswith("cache.")}
        folder = environment.folders.get("plugin")
        path = folder / self._name if folder else config.variant
        # A plug-in may be linked against it, and the loader does not search its folder.
        load_runtime(environment)
        self._library = Library(path, f"the plug-in {self._name}", "tflite_plugin_", PROTOTYPES)
        self.label = f"The plug-in {self._name}"

    def create(self, cache: CacheFolder | None = None, *, all_partitions: bool = False) -> NativeDelegate:
        errors: list[str] = []
        report = _ReportError(lambda text: errors.append((text or b"").decode(errors="replace")))
        texts = c_char_p * len(self._options)
        keys, values = texts(*map(str.encode, self._options)), texts(*map(str.encode, self._options.values()))
        destroy = self._library.destroy_delegate
        with capture() as log:
            address = self._library.create_delegate(keys, values, len(keys), report)
        if not address:
            reason = summarize(errors + log.text.splitlines()) or "It gave no reason. Check its options."
            raise Unsupported(f"{self.label} made no delegate: {reason}")
        return NativeDelegate(address, destroy, (keys, values, report))

    def api_and_driver(self, log: str) -> tuple[str, str]:
        return "plug-in", self._name
