"""The memory through which inputs reach a compiled model and outputs leave it."""

import ctypes
import weakref
from abc import ABC, abstractmethod

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.values import Bytes, Value

_TAIL_BYTES = 128  # XNNPACK reads past the end of a tensor.


class Buffer(ABC):
    handle = api.Handle()  # LiteRT passes over an input whose handle is null.

    @abstractmethod
    def write(self, data: Bytes) -> None: ...

    @abstractmethod
    def read(self) -> Value: ...

    def _own(self, library: api.Library, handle: api.Handle) -> None:
        self.handle = handle
        weakref.finalize(self, library.call, "DestroyTensorBuffer", handle).atexit = False


class HostBuffer(Buffer):
    """Python's memory, which the kernels use in place: no lock, and no copy to read it."""

    def __init__(self, library: api.Library, dtype: str, shape: Shape, size: int) -> None:
        self._view, address = _aligned_memory(size)
        self._value = Value(dtype, shape, self._view)
        kind = api.RankedTensorType.of(dtype, shape)
        self._own(library, library.get("CreateTensorBufferFromHostMemory", kind, address, size, api.KEEP))

    def write(self, data: Bytes) -> None:
        self._view[:] = data

    def read(self) -> Value:
        return self._value


class InterpreterTensor(Buffer):
    """A tensor that no LiteRT buffer can describe, or not in time. Its memory may move, so reading copies.

    An input starts with `first_data`.
    """

    def __init__(self, context: tflite.Context, index: int, first_data: bytes | None = None) -> None:
        self._context, self._index = context, index
        tensor = context.tensors[index]
        if first_data is not None:
            self.write(first_data)
        elif tensor.allocation_type == tflite.NOT_ON_CPU:  # Releases after 2.2 leave it to its buffer.
            tensor.allocation_type, tensor.data = tflite.DYNAMIC, None
            context.resize(tensor, tflite.items(tensor.dims))

    def write(self, data: Bytes) -> None:
        """Lend the tensor a copy of the data. Only an input is written."""
        self._view, address = _aligned_memory(len(data))
        self._view[:] = data
        tensor = self._context.tensors[self._index]
        tensor.allocation_type, tensor.data, tensor.bytes = tflite.BORROWED, address, len(data)

    def read(self) -> Value:
        return self._context.tensors[self._index].value()


class DeviceBuffer(Buffer):
    """Memory of the kind that the accelerator asks for, as an app would use. Locking waits for its work."""

    def __init__(self, compiled: Compiled, dtype: str, shape: Shape, size: int, needs: api.Handle) -> None:
        self._library = library = compiled.library
        self._dtype, self._shape, self._mapped = dtype, shape, ctypes.c_char * size
        kind = api.RankedTensorType.of(dtype, shape)
        self._own(
            library,
            library.get("CreateManagedTensorBufferFromRequirements", compiled.runtime.handle, kind, needs),
        )

    def write(self, data: Bytes) -> None:
        view = self._lock(api.LOCK_WRITE)
        try:
            view[:] = data
        finally:
            self._library.call("UnlockTensorBuffer", self.handle)

    def read(self) -> Value:
        view = self._lock(api.LOCK_READ)
        try:
            return Value(self._dtype, self._shape, bytes(view))
        finally:
            self._library.call("UnlockTensorBuffer", self.handle)

    def _lock(self, mode: int) -> memoryview:
        address = ctypes.c_void_p()
        self._library.call("LockTensorBuffer", self.handle, address, mode)
        return memoryview(self._mapped.from_address(address.value or 0)).cast("B")


def _aligned_memory(size: int) -> tuple[memoryview, int]:
    """Zeroed memory, and its address."""
    memory = bytearray(api.HOST_ALIGNMENT + size + _TAIL_BYTES)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    start = -address % api.HOST_ALIGNMENT
    return memoryview(memory)[start : start + size], address + start
