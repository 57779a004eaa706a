"""The memory through which inputs reach a compiled model and outputs leave it."""

import ctypes
import math
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.errors import Unsupported
from edgeagent.model.file import Port, Signature
from edgeagent.values import Bytes, Value, byte_size, pack_strings

_TAIL_BYTES = 128  # XNNPACK reads past the end of a tensor.


class Buffer(ABC):
    handle = api.Handle()  # LiteRT leaves an input whose buffer is null in the interpreter's own memory.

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

    def __init__(self, library: api.Library, shape: Shape, handles: ctypes.Array, position: int) -> None:
        self._create = partial(HostBuffer, library, "string", shape)
        self._handles, self._position = handles, position
        self.write(pack_strings([b""] * math.prod(shape)))

    def write(self, data: Bytes) -> None:
        self._buffer = self._create(len(data))
        self._buffer.write(data)
        self.handle = self._handles[self._position] = self._buffer.handle

    def read(self) -> Value:
        return self._buffer.read()


class ArenaInput(Buffer):
    """An input that no LiteRT buffer can describe, written into the interpreter's own memory."""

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


def fits_buffer(shape: Shape) -> bool:
    return len(shape) <= api.MAX_RANK and all(shape)


class Call:
    """A signature's buffers at one set of shapes. `run` is the bare C call, and returns its status."""

    def __init__(
        self,
        compiled: Compiled,
        signature: Signature,
        shapes: Sequence[Shape],
        output_shapes: Sequence[Shape],
    ) -> None:
        self.shapes = list(shapes)
        self._compiled = compiled
        self._index = compiled.signature_index(signature)
        input_handles = (api.Handle * len(shapes))()
        # A tensor that is listed twice, even as an input and an output, must have one buffer.
        buffers: dict[int, Buffer] = {}
        self.inputs: list[Buffer] = []
        for position, (port, shape) in enumerate(zip(signature.inputs, shapes, strict=True)):
            if port.index in buffers:
                self.inputs.append(buffers[port.index])
                continue
            buffer: Buffer
            if port.dtype == "string":
                buffer = StringInput(compiled.library, shape, input_handles, position)
            elif fits_buffer(shape):
                buffer = self._create("Input", position, port, shape)
            else:
                buffer = ArenaInput(compiled.graph.context(signature.subgraph), port.index)
            buffers[port.index], input_handles[position] = buffer, buffer.handle
            self.inputs.append(buffer)
        self.outputs: list[Buffer] = []
        for position, shape in enumerate(output_shapes):
            port = signature.outputs[position]
            if port.index not in buffers:
                buffers[port.index] = self._create("Output", position, port, shape)
            self.outputs.append(buffers[port.index])
        output_handles = (api.Handle * len(self.outputs))(*(buffer.handle for buffer in self.outputs))
        self.run = partial(
            compiled.library.bare("RunCompiledModel"),
            compiled.handle,
            ctypes.c_size_t(self._index),
            ctypes.c_size_t(len(input_handles)),
            input_handles,
            ctypes.c_size_t(len(output_handles)),
            output_handles,
        )

    def _create(self, role: str, position: int, port: Port, shape: Shape) -> Buffer:
        compiled, library = self._compiled, self._compiled.library
        size = byte_size(port.dtype, shape)
        if size is None:
            raise Unsupported(
                f"The {role.lower()} {port.name!r} is a {port.dtype}, which has no bytes to pass."
            )
        needs = library.get(
            f"GetCompiledModel{role}BufferRequirements", compiled.handle, self._index, position
        )
        if (
            library.get("GetTensorBufferRequirementsSupportedTensorBufferType", needs, 0).value
            == api.HOST_MEMORY
        ):
            return HostBuffer(library, port.dtype, shape, size)
        return DeviceBuffer(compiled, port.dtype, shape, size, needs)
