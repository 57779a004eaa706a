"""Google's select-ops library, which runs TensorFlow operators."""

from ctypes import c_int64, c_void_p
from functools import partial

from edgeagent.delegates.base import Environment
from edgeagent.delegates.classic.library import Library, Prototypes, part_file
from edgeagent.delegates.classic.native import NativeDelegate
from edgeagent.errors import Unsupported

# It exports JNI names only. These two use neither the JNI environment nor the class that they are passed.
PREFIX = "Java_org_tensorflow_lite_flex_FlexDelegate_native"
PROTOTYPES: Prototypes = {
    "CreateDelegate": (c_int64, c_void_p, c_void_p),
    "DeleteDelegate": (None, c_void_p, c_void_p, c_int64),
}


def create_flex(environment: Environment) -> NativeDelegate:
    path = part_file(environment, "flex", "libtensorflowlite_flex_jni.so")
    library = Library(path, "the select-ops library", PREFIX, PROTOTYPES)
    address = library.CreateDelegate(None, None)
    if not address:
        raise Unsupported(
            "The select-ops library made no delegate. Use the release that matches the runtime."
        )
    return NativeDelegate(address, partial(library.DeleteDelegate, None, None))
