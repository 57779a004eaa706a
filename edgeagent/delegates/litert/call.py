"""A signature's buffers at one set of input shapes, and the call that runs it."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import partial

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.buffers import Buffer, DeviceBuffer, HostBuffer, InterpreterTensor
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.errors import Unsupported
from edgeagent.model.file import Port, Signature
from edgeagent.values import byte_size, pack_strings


class Call:
    """`run` returns a status. For a model whose shapes are all known, it is the bare C function."""

    def __init__(
        self, compiled: Compiled, signature: Signature, shapes: Sequence[Shape], is_accelerator: bool
    ) -> None:
        self.shapes = list(shapes)
        self._compiled = compiled
        self._is_accelerator = is_accelerator
        self._index = compiled.signature_index(signature)
        self._context = compiled.graph.context(signature.subgraph)
        # By tensor: one that is listed twice, even as an input and an output, must have one buffer.
        self._buffers: dict[int, Buffer] = {}
        self.output_shapes = compiled.allocate(signature, shapes)
        compiled.check_outputs_are_written(signature)
        if is_accelerator:
            compiled.check_static(signature.subgraph)
        elif compiled.dynamic_tensors(signature.subgraph):
            self.output_shapes = None
        self.inputs = [self._input(position, port) for position, port in enumerate(signature.inputs)]
        self.outputs = [self._output(position, port) for position, port in enumerate(signature.outputs)]
        self.run = self._make_run(signature)

    def _input(self, position: int, port: Port) -> Buffer:
        if port.index not in self._buffers:
            shape = self.shapes[position]
            buffer = self._create("Input", position, port, shape)
            if buffer is None:
                size = byte_size(port.dtype, shape)
                blank = pack_strings([b""] * math.prod(shape)) if size is None else bytes(size)
                buffer = InterpreterTensor(self._context, port.index, blank)
            self._buffers[port.index] = buffer
        return self._buffers[port.index]

    def _output(self, position: int, port: Port) -> Buffer:
        if port.index not in self._buffers:
            shape = self.output_shapes[position] if self.output_shapes else None
            if not self._is_accelerator and self._is_kept(port):
                shape = None
            buffer = self._create("Output", position, port, shape)
            self._buffers[port.index] = buffer or InterpreterTensor(self._context, port.index)
        return self._buffers[port.index]

    def _is_kept(self, port: Port) -> bool:
        """State, or a result that is computed only once, would be lost with its buffer at a resize."""
        return self._context.tensors[port.index].allocation_type == tflite.ARENA_PERSISTENT

    def _create(self, role: str, position: int, port: Port, shape: Shape | None) -> Buffer | None:
        """The kind of buffer that the backend asks for, or None if no kind will do."""
        compiled, library = self._compiled, self._compiled.library
        if port.dtype in ("resource", "variant"):
            raise Unsupported(
                f"The {role.lower()} {port.name!r} is a {port.dtype}, which has no bytes to pass."
            )
        if shape is None or len(shape) > api.MAX_RANK or not (size := byte_size(port.dtype, shape)):
            if self._is_accelerator:
                raise Unsupported(
                    f"LiteRT has no buffer for the {role.lower()} {port.name!r} on an accelerator: "
                    f"it is empty, holds strings or has more than {api.MAX_RANK} axes."
                )
            return None
        needs = library.get(
            f"GetCompiledModel{role}BufferRequirements", compiled.handle, self._index, position
        )
        kind = library.get("GetTensorBufferRequirementsSupportedTensorBufferType", needs, 0).value
        if kind == api.HOST_MEMORY:
            return HostBuffer(library, port.dtype, shape, size)
        return DeviceBuffer(compiled, port.dtype, shape, size, needs)

    def _make_run(self, signature: Signature) -> Callable[[], int]:
        compiled = self._compiled
        self._passed_outputs = passed = list(self.outputs)
        unbuffered = set()
        last_positions = {port.index: position for position, port in enumerate(signature.outputs)}
        for position, (port, buffer) in enumerate(zip(signature.outputs, self.outputs, strict=True)):
            if isinstance(buffer, InterpreterTensor):
                unbuffered.add(port.index)
                passed[position] = HostBuffer(compiled.library, "uint8", (1,), 1)
            elif position != last_positions[port.index]:
                # A buffer cannot be locked twice, and a tensor is given the last of its buffers.
                passed[position] = self._create("Output", position, port, buffer.read().shape) or buffer
        function = compiled.library.bare("RunCompiledModel")
        arguments = compiled.handle, ctypes.c_size_t(self._index), *_counted(self.inputs), *_counted(passed)
        run = partial(function, *arguments)
        return partial(compiled.disguise(signature.subgraph).run, unbuffered, run) if unbuffered else run


def _counted(buffers: Sequence[Buffer]) -> tuple[ctypes.c_size_t, ctypes.Array]:
    return ctypes.c_size_t(len(buffers)), (api.Handle * len(buffers))(*(buffer.handle for buffer in buffers))
