"""NNAPI: the phone's accelerators, and the runtime's delegate for them."""

import os
from ctypes import POINTER, Structure, c_char_p, c_int, c_int32, c_int64, c_uint32, c_void_p
from typing import Any, NamedTuple

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.api import load_runtime
from edgeagent.delegates.classic.library import Library, Prototypes
from edgeagent.delegates.classic.native import ROOM_TO_GROW, Accelerator, CacheFolder, NativeDelegate
from edgeagent.errors import Unsupported
from edgeagent.plan import Config

REFERENCE = "nnapi-reference"
_TYPES = {1: "other", 2: "cpu", 3: "gpu", 4: "accelerator"}


class Options(Structure):
    """TfLiteNnapiDelegateOptions."""

    _fields_ = (
        ("execution_preference", c_int),
        ("accelerator_name", c_char_p),
        ("cache_dir", c_char_p),
        ("model_token", c_char_p),
        ("disallow_nnapi_cpu", c_int),
        ("allow_fp16", c_int),
        ("max_number_delegated_partitions", c_int),
        ROOM_TO_GROW,
    )


PROTOTYPES: Prototypes = {
    "NnapiDelegateOptionsDefault": (Options,),
    "NnapiDelegateCreate": (c_void_p, POINTER(Options)),
    "NnapiDelegateDelete": (None, c_void_p),
}
DRIVER_PROTOTYPES: Prototypes = {
    "_getDeviceCount": (c_int, POINTER(c_uint32)),
    "_getDevice": (c_int, c_uint32, POINTER(c_void_p)),
    "Device_getName": (c_int, c_void_p, POINTER(c_char_p)),
    "Device_getType": (c_int, c_void_p, POINTER(c_int32)),
    "Device_getVersion": (c_int, c_void_p, POINTER(c_char_p)),
    "Device_getFeatureLevel": (c_int, c_void_p, POINTER(c_int64)),
}


class Device(NamedTuple):
    name: str
    type: str
    version: str
    feature_level: int


def list_devices() -> list[Device]:
    """Before Android 10 there is no list, nor any way to keep NNAPI from quietly using its own CPU code."""
    library = Library(
        "libneuralnetworks.so", "NNAPI (Android 10 or later)", "ANeuralNetworks", DRIVER_PROTOTYPES
    )

    def ask(name: str, *arguments: Any) -> Any:
        answer = DRIVER_PROTOTYPES[name][-1]._type_()
        if status := getattr(library, name)(*arguments, answer):
            raise Unsupported(
                f"NNAPI cannot list its accelerators: ANeuralNetworks{name} gave error {status}."
            )
        return answer.value

    return [
        Device(
            ask("Device_getName", device).decode(errors="replace"),
            _TYPES.get(ask("Device_getType", device), "unknown"),
            ask("Device_getVersion", device).decode(errors="replace"),
            ask("Device_getFeatureLevel", device),
        )
        for device in [ask("_getDevice", index) for index in range(ask("_getDeviceCount"))]
    ]


class Nnapi(Accelerator):
    def __init__(self, config: Config, environment: Environment) -> None:
        self._name = config.variant
        self._allows_fp16 = config.switch("fp16", default=False)
        is_caching = config.switch("caching", default=True)
        devices = _choose(self._name, list_devices())
        self._driver = ", ".join(f"{device.name} ({device.type}, {device.version})" for device in devices)
        self._library = load_runtime(environment, PROTOTYPES)
        self.label = f"The NNAPI accelerator {self._name}" if self._name else "NNAPI"
        self.cache_identity = self._driver if is_caching else None

    def create(self, cache: CacheFolder | None = None, *, all_partitions: bool = False) -> NativeDelegate:
        options = self._library.NnapiDelegateOptionsDefault()
        options.accelerator_name = self._name.encode() or None
        options.disallow_nnapi_cpu = True
        options.allow_fp16 = self._allows_fp16
        if all_partitions:
            options.max_number_delegated_partitions = 0
        if cache:
            options.cache_dir, options.model_token = os.fsencode(cache.path), cache.token.encode()
        address = self._library.NnapiDelegateCreate(options)
        return NativeDelegate(address, self._library.NnapiDelegateDelete, options)

    def api_and_driver(self, log: str) -> tuple[str, str]:
        return "NNAPI", self._driver


def _choose(name: str, devices: list[Device]) -> list[Device]:
    if name == REFERENCE:
        raise Unsupported(
            f"{REFERENCE} is NNAPI's own slow CPU code, not an accelerator. Use the backend `cpu`."
        )
    accelerators = [device for device in devices if device.name != REFERENCE]
    if not accelerators:
        raise Unsupported(f"This device has no NNAPI accelerator, only the CPU code {REFERENCE}.")
    chosen = [device for device in accelerators if name in ("", device.name)]
    if not chosen:
        names = ", ".join(device.name for device in accelerators)
        raise Unsupported(f"This device has no NNAPI accelerator {name!r}. Choose from {names}.")
    return chosen
