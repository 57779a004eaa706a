"""The GPU V2 delegate, set up as the Java class `GpuDelegate` sets it up for an app."""

import os
from ctypes import POINTER, Structure, c_char_p, c_int32, c_int64, c_void_p

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.library import Library, Prototypes, part_file
from edgeagent.delegates.classic.native import ROOM_TO_GROW, Accelerator, CacheFolder, NativeDelegate
from edgeagent.delegates.gpu_driver import opencl_driver, opengl_driver
from edgeagent.errors import InputError, Unsupported
from edgeagent.plan import Config

_AUTO, _MAX_PRECISION, _MIN_LATENCY, _MIN_MEMORY = range(4)
_PRIORITIES = {"fp32": (_MAX_PRECISION, _AUTO, _AUTO), "fp16": (_MIN_LATENCY, _MIN_MEMORY, _MAX_PRECISION)}
_FOLLOW_PRIORITIES = -1  # Any other `is_precision_loss_allowed` overrides them.
_ENABLE_QUANT, _CL_ONLY, _GL_ONLY, _ENABLE_SERIALIZATION = 1, 2, 4, 8
_API_FLAGS = {"": 0, "opencl": _CL_ONLY, "opengl": _GL_ONLY}
_UNLIMITED = 2**31 - 1


class Options(Structure):
    """TfLiteGpuDelegateOptionsV2."""

    _fields_ = (
        ("is_precision_loss_allowed", c_int32),
        ("inference_preference", c_int32),
        ("inference_priority1", c_int32),
        ("inference_priority2", c_int32),
        ("inference_priority3", c_int32),
        ("experimental_flags", c_int64),
        ("max_delegated_partitions", c_int32),
        ("serialization_dir", c_char_p),
        ("model_token", c_char_p),
        ROOM_TO_GROW,
    )


PROTOTYPES: Prototypes = {
    "GpuDelegateOptionsV2Default": (Options,),
    "GpuDelegateV2Create": (c_void_p, POINTER(Options)),
    "GpuDelegateV2Delete": (None, c_void_p),
}


class Gpu(Accelerator):
    label = "The GPU"

    def __init__(self, config: Config, environment: Environment) -> None:
        self._precision = config.variant
        self._api = config.options.get("api", "").lower()
        if self._precision not in _PRIORITIES:
            raise InputError(f"There is no backend {config.backend!r}. Use gpu:fp32 or gpu:fp16.")
        if self._api not in _API_FLAGS:
            raise InputError(f"The GPU has no API {self._api!r}. Use opencl or opengl.")
        path = part_file(environment, "classic-gpu", "libtensorflowlite_gpu_jni.so")
        self._library = Library(path, "the classic GPU delegate", "TfLite", PROTOTYPES)
        if config.switch("caching", default=True) and self._api != "opengl":  # Only OpenCL serializes.
            self.cache_identity = str(path)

    def create(self, cache: CacheFolder | None = None, *, all_partitions: bool = False) -> NativeDelegate:
        options = self._library.GpuDelegateOptionsV2Default()
        options.is_precision_loss_allowed = _FOLLOW_PRIORITIES
        priorities = _PRIORITIES[self._precision]
        options.inference_priority1, options.inference_priority2, options.inference_priority3 = priorities
        options.experimental_flags = _ENABLE_QUANT | _API_FLAGS[self._api]
        if all_partitions:
            options.max_delegated_partitions = _UNLIMITED
        if cache:
            options.experimental_flags |= _ENABLE_SERIALIZATION
            options.serialization_dir, options.model_token = os.fsencode(cache.path), cache.token.encode()
        address = self._library.GpuDelegateV2Create(options)
        if not address:
            raise Unsupported("The classic GPU delegate could not be created.")
        return NativeDelegate(address, self._library.GpuDelegateV2Delete, options)

    def api_and_driver(self, log: str) -> tuple[str, str]:
        # The lines that name the API in use are printed once per process; this one is printed each time.
        if self._api == "opengl" or "Falling back to OpenGL" in log:
            return "OpenGL", opengl_driver()
        return "OpenCL", opencl_driver()
