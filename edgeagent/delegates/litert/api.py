"""The part of LiteRT's C API (litert/c/*.h, version 2.2.0) that is used here."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from edgeagent.delegates.tflite import ELEMENT_TYPES
from edgeagent.errors import Unsupported

LIBRARY_NAME = {"win32": "libLiteRt.dll", "darwin": "libLiteRt.dylib"}.get(sys.platform, "libLiteRt.so")

CPU, GPU, NPU = 1, 2, 4
LOCK_READ, LOCK_WRITE = 0, 1
HOST_MEMORY = 1
HOST_ALIGNMENT = 64
MAX_RANK = 8
ANY_INT, ANY_STRING = 2, 8
COMPILER_PLUGIN_FOLDER, DISPATCH_FOLDER, COMPILER_CACHE_FOLDER = 0, 1, 18
LIBRARY_FOLDER, REGISTERED_HARDWARE, LOG_SEVERITY = 22, 24, 25
LOG_WARNINGS = 2
PRECISIONS = {"fp16": 1, "fp32": 2}
GPU_APIS = {"opencl": 1, "opengl": 3}
GENERAL_EVENT, OPERATOR_EVENT, DELEGATE_EVENTS = 1, 2, (4, 8)

INVALID_ARGUMENT, INVALID_FLATBUFFER = 1, 501
STATUSES = {
    1: "invalid argument",
    2: "out of memory",
    3: "runtime failure",
    5: "unsupported",
    6: "not found",
    7: "timeout expired",
    8: "wrong version",
    500: "file error",
    501: "invalid flatbuffer",
    502: "a library did not load",
    504: "compilation error",
}


class AnyValue(ctypes.Union):
    _fields_ = (("int_value", c_int64), ("str_value", c_char_p), ("ptr_value", c_void_p))


class Variant(ctypes.Structure):
    _fields_ = (("type", c_int), ("value", AnyValue))


class EnvOption(ctypes.Structure):
    _fields_ = (("tag", c_int), ("value", Variant))

    @classmethod
    def of(cls, tag: int, value: int | bytes) -> "EnvOption":
        if isinstance(value, int):
            return cls(tag, Variant(ANY_INT, AnyValue(int_value=value)))
        return cls(tag, Variant(ANY_STRING, AnyValue(str_value=value)))


class Layout(ctypes.Structure):
    _fields_ = (
        ("rank", c_uint, 7),
        ("has_strides", c_uint, 1),
        ("dimensions", c_int * MAX_RANK),
        ("strides", c_uint * MAX_RANK),
    )


class RankedTensorType(ctypes.Structure):
    _fields_ = (("element_type", c_int), ("layout", Layout))

    @classmethod
    def of(cls, dtype: str, shape: Sequence[int]) -> "RankedTensorType":
        return cls(ELEMENT_TYPES.index(dtype), Layout(len(shape), 0, tuple(shape)))


class ProfiledEvent(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("event_type", c_int),
        ("start_timestamp_us", c_uint64),
        ("elapsed_time_us", c_uint64),
        ("begin_mem_usage", c_size_t * 3),
        ("end_mem_usage", c_size_t * 3),
        ("event_metadata1", c_uint64),
        ("event_metadata2", c_uint64),
        ("event_source", c_int),
    )


Handle = c_void_p
NewHandle = POINTER(Handle)
Destructor = CFUNCTYPE(None, c_void_p)
CancellationCheck = CFUNCTYPE(c_bool, c_void_p)
GetName = CFUNCTYPE(c_int, Handle, POINTER(c_char_p))
GetVersion = CFUNCTYPE(c_int, Handle, POINTER(c_int))
GetHardware = CFUNCTYPE(c_int, Handle, POINTER(c_int))
CreateDelegate = CFUNCTYPE(c_int, Handle, Handle, Handle, Handle, NewHandle)

KEEP = Destructor(lambda _: None)  # For memory that Python owns.

# The parameters of each function, named without "LiteRt". All return a status, except Destroy*.
PARAMETERS: dict[str, tuple[Any, ...]] = {
    "CreateEnvironment": (c_int, POINTER(EnvOption), NewHandle),
    "GetNumAccelerators": (Handle, POINTER(c_size_t)),
    "GetAccelerator": (Handle, c_size_t, NewHandle),
    "GetAcceleratorName": (Handle, POINTER(c_char_p)),
    "GetAcceleratorHardwareSupport": (Handle, POINTER(c_int)),
    "CreateAccelerator": (NewHandle,),
    "SetAcceleratorGetName": (Handle, GetName),
    "SetAcceleratorGetVersion": (Handle, GetVersion),
    "SetAcceleratorGetHardwareSupport": (Handle, GetHardware),
    "SetDelegateFunction": (Handle, CreateDelegate),
    "RegisterAccelerator": (Handle, Handle, c_void_p, Destructor),
    "WrapDelegate": (Handle, Destructor, NewHandle),
    "UnwrapDelegate": (Handle, NewHandle),
    "DestroyDelegateWrapper": (Handle,),
    "CreateModelFromFile": (Handle, c_char_p, NewHandle),
    "CreateModelFromBuffer": (Handle, c_void_p, c_size_t, NewHandle),
    "DestroyModel": (Handle,),
    "CreateOptions": (NewHandle,),
    "SetOptionsHardwareAccelerators": (Handle, c_int),
    "CreateOpaqueOptions": (c_char_p, c_void_p, Destructor, NewHandle),
    "AddOpaqueOptions": (Handle, Handle),
    "DestroyOptions": (Handle,),
    "CreateCompiledModel": (Handle, Handle, Handle, NewHandle),
    "CompiledModelResizeInputTensorNonStrict": (Handle, c_size_t, c_size_t, POINTER(c_int), c_size_t),
    "GetCompiledModelOutputTensorLayouts": (Handle, c_size_t, c_size_t, POINTER(Layout), c_bool),
    "GetCompiledModelInputBufferRequirements": (Handle, c_size_t, c_size_t, NewHandle),
    "GetCompiledModelOutputBufferRequirements": (Handle, c_size_t, c_size_t, NewHandle),
    "RunCompiledModel": (Handle, c_size_t, c_size_t, POINTER(Handle), c_size_t, POINTER(Handle)),
    "SetCompiledModelCancellationFunction": (Handle, c_void_p, CancellationCheck),
    "DestroyCompiledModel": (Handle,),
    "GetTensorBufferRequirementsSupportedTensorBufferType": (Handle, c_int, POINTER(c_int)),
    "CreateManagedTensorBufferFromRequirements": (Handle, POINTER(RankedTensorType), Handle, NewHandle),
    "CreateTensorBufferFromHostMemory": (
        POINTER(RankedTensorType),
        c_void_p,
        c_size_t,
        Destructor,
        NewHandle,
    ),
    "LockTensorBuffer": (Handle, POINTER(c_void_p), c_int),
    "UnlockTensorBuffer": (Handle,),
    "DestroyTensorBuffer": (Handle,),
    "CompiledModelGetProfiler": (Handle, NewHandle),
    "StartProfiler": (Handle,),
    "StopProfiler": (Handle,),
    "GetNumProfilerEvents": (Handle, POINTER(c_int)),
    "GetProfilerEvents": (Handle, c_int, POINTER(ProfiledEvent)),
}
_LISTING = ("GetNumAccelerators", "GetAccelerator", "GetAcceleratorName", "GetAcceleratorHardwareSupport")


class StatusError(Unsupported):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"LiteRt{function} gave status {status} ({STATUSES.get(status, 'unknown')}).")
        self.status = status


class Library:
    """libLiteRt. Functions are named as in `PARAMETERS`, and a failure raises `StatusError`."""

    def __init__(self, folder: Path) -> None:
        path = folder / LIBRARY_NAME
        try:
            # Global, since the accelerator libraries may look for LiteRT's symbols in the process.
            self._library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
            # The Windows build does not export the calls that list accelerators.
            self.lists_accelerators = all(hasattr(self._library, "LiteRt" + name) for name in _LISTING)
            names = [name for name in PARAMETERS if self.lists_accelerators or name not in _LISTING]
            self._functions = {name: self.bare(name) for name in names}
        except (OSError, AttributeError) as error:
            raise Unsupported(f"Cannot use {path} as LiteRT 2.2 or later: {error}.") from None
        for name, function in self._functions.items():
            function.argtypes = PARAMETERS[name]

    def bare(self, name: str) -> Any:
        """A function that converts no arguments, which is quickest, and returns its status."""
        function = self._library["LiteRt" + name]
        function.restype = None if name.startswith("Destroy") else c_int
        return function

    def call(self, name: str, *arguments: Any) -> None:
        if status := self._functions[name](*arguments):
            raise StatusError(name, status)

    def get(self, name: str, *arguments: Any) -> Any:
        """Call a function whose last parameter receives its result, and return that ctypes object."""
        result = PARAMETERS[name][-1]._type_()
        self.call(name, *arguments, result)
        return result
