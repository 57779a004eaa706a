"""The memory through which inputs reach a compiled model and outputs leave it."""

import ctypes
import math
import weakref
from abc import ABC, abstractmethod
from functools import partial

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.values import Bytes, Value, pack_strings

_TAIL_BYTES = 128  # XNNPACK reads past the end of a tensor.


class Buffer(ABC):
    handle = api.Handle()  # LiteRT passes over an input whose handle is null.

    def enlist(self, handles: ctypes.Array, position: int) -> None:
        """Take a place among the arguments of a run."""
        handles[position] = self.handle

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
        memory = bytearray(api.HOST_ALIGNMENT + size + _TAIL_BYTES)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        start = -address % api.HOST_ALIGNMENT
        self._view = memoryview(memory)[start : start + size]
        self._value = Value(dtype, shape, self._view)
        kind = api.RankedTensorType.of(dtype, shape)
        self._own(
            library, library.get("CreateTensorBufferFromHostMemory", kind, address + start, size, api.KEEP)
        )

    def write(self, data: Bytes) -> None:
        self._view[:] = data

    def read(self) -> Value:
        return self._value


class StringInput(Buffer):
    """LiteRT takes a string tensor's size from its buffer, so each value gets a buffer of its own."""

    def __init__(self, library: api.Library, shape: Shape) -> None:
        self._create = partial(HostBuffer, library, "string", shape)
        self._slots: list[tuple[ctypes.Array, int]] = []
        self.write(pack_strings([b""] * math.prod(shape)))

    def enlist(self, handles: ctypes.Array, position: int) -> None:
        self._slots.append((handles, position))
        self._buffer.enlist(handles, position)

    def write(self, data: Bytes) -> None:
        self._buffer = self._create(len(data))
        self._buffer.write(data)
        for handles, position in self._slots:
            self._buffer.enlist(handles, position)

    def read(self) -> Value:
        return self._buffer.read()


class InterpreterTensor(Buffer):
    """A tensor that stays in the interpreter's own memory, which may move, and so is copied when read."""

    def __init__(self, context: tflite.Context, index: int) -> None:
        self._context, self._index = context, index

    def write(self, data: Bytes) -> None:
        tensor = self._context.tensors[self._index]
        if tensor.bytes:
            memoryview((ctypes.c_char * tensor.bytes).from_address(tensor.data)).cast("B")[:] = data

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
