"""XNNPACK, which the C API never applies by itself."""

from ctypes import POINTER, Structure, c_int32, c_void_p

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.api import load_runtime
from edgeagent.delegates.classic.library import Prototypes
from edgeagent.delegates.classic.native import ROOM_TO_GROW, NativeDelegate
from edgeagent.errors import Unsupported


class Options(Structure):
    """TfLiteXNNPackDelegateOptions. Every other field has moved between releases, so it keeps its default."""

    _fields_ = (("num_threads", c_int32), ROOM_TO_GROW)


PROTOTYPES: Prototypes = {
    "XNNPackDelegateOptionsDefault": (Options,),
    "XNNPackDelegateCreate": (c_void_p, POINTER(Options)),
    "XNNPackDelegateDelete": (None, c_void_p),
}


def create_xnnpack(environment: Environment, threads: int) -> NativeDelegate:
    library = load_runtime(environment, PROTOTYPES)
    options = library.XNNPackDelegateOptionsDefault()
    options.num_threads = threads
    address = library.XNNPackDelegateCreate(options)
    if not address:
        raise Unsupported("XNNPACK cannot start on this processor. Use the backend `builtin`.")
    return NativeDelegate(address, library.XNNPackDelegateDelete)
