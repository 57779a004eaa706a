"""The name and version of the GPU driver that a delegate has started. Empty where the driver does not say."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

_GL_RENDERER, _GL_VERSION = 0x1F01, 0x1F02
_CL_DEVICE_TYPE_GPU, _CL_DEVICE_NAME, _CL_DEVICE_VERSION, _CL_DRIVER_VERSION = 4, 0x102B, 0x102F, 0x102D
_MAX_TEXT_BYTES = 1024


def opengl_driver() -> str:
    """Of the context that is current on this thread."""
    library = _load("libGLESv3.so", "glGetString")
    if library is None:
        return ""
    library.glGetString.restype = c_char_p
    return _join([library.glGetString(name) for name in (_GL_RENDERER, _GL_VERSION)])


def opencl_driver() -> str:
    """Of the first GPU of the first platform, which is the one that TFLite takes."""
    library = _load("libOpenCL.so", "clGetPlatformIDs")
    platform, device = c_void_p(), c_void_p()
    if library is None or library.clGetPlatformIDs(c_uint32(1), byref(platform), None):
        return ""
    if library.clGetDeviceIDs(platform, c_uint64(_CL_DEVICE_TYPE_GPU), c_uint32(1), byref(device), None):
        return ""
    texts = []
    for name in (_CL_DEVICE_NAME, _CL_DEVICE_VERSION, _CL_DRIVER_VERSION):
        text = ctypes.create_string_buffer(_MAX_TEXT_BYTES)
        library.clGetDeviceInfo(device, c_uint32(name), c_size_t(_MAX_TEXT_BYTES), text, None)
        texts.append(text.value)
    return _join(texts)


def _load(name: str, function: str) -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL(name)
    except OSError:  # Older Pixels, for one, have OpenCL under another name and interface.
        return None
    return library if hasattr(library, function) else None


def _join(texts: Sequence[bytes | None]) -> str:
    return ", ".join(text.decode(errors="replace").strip() for text in texts if text)
