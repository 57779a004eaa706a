"""The interpreter's C API, as in tflite/core/c/c_api.h, c_api_experimental.h and common.h."""

from ctypes import POINTER, c_char_p, c_int, c_int32, c_size_t, c_void_p

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.library import Library, Prototypes, part_file

PROTOTYPES: Prototypes = {
    "Version": (c_char_p,),
    "ModelCreate": (c_void_p, c_void_p, c_size_t),
    "ModelCreateFromFile": (c_void_p, c_char_p),
    "ModelDelete": (None, c_void_p),
    "InterpreterOptionsCreate": (c_void_p,),
    "InterpreterOptionsSetNumThreads": (None, c_void_p, c_int32),
    "InterpreterOptionsSetTelemetryProfiler": (None, c_void_p, c_void_p),
    "InterpreterOptionsDelete": (None, c_void_p),
    "InterpreterCreate": (c_void_p, c_void_p, c_void_p),
    "InterpreterModifyGraphWithDelegate": (c_int, c_void_p, c_void_p),
    "InterpreterResizeInputTensor": (c_int, c_void_p, c_int32, POINTER(c_int), c_int32),
    "InterpreterAllocateTensors": (c_int, c_void_p),
    "InterpreterInvoke": (c_int, c_void_p),
    "InterpreterResetVariableTensors": (c_int, c_void_p),
    "InterpreterDelete": (None, c_void_p),
    "InterpreterGetSignatureRunner": (c_void_p, c_void_p, c_char_p),
    "SignatureRunnerResizeInputTensor": (c_int, c_void_p, c_char_p, POINTER(c_int), c_int32),
    "SignatureRunnerAllocateTensors": (c_int, c_void_p),
    "SignatureRunnerInvoke": (c_int, c_void_p),
    "SignatureRunnerDelete": (None, c_void_p),
    "TensorRealloc": (c_int, c_size_t, c_void_p),
}


def load_runtime(environment: Environment, prototypes: Prototypes = PROTOTYPES) -> Library:
    """XNNPACK and the NNAPI delegate are in the same library, and bring prototypes of their own."""
    path = part_file(environment, "classic", "libtensorflowlite_jni.so")
    return Library(path, "the classic runtime", "TfLite", prototypes)


def runtime_name(runtime: Library) -> str:
    """The library gives TensorFlow's version, also in LiteRT's releases."""
    return f"classic TFLite {runtime.Version().decode()}"
