"""A signature's buffers at one set of input shapes, and the call that runs it."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.buffers import (
    Buffer,
    DeviceBuffer,
    HostBuffer,
    InterpreterTensor,
    StringInput,
)
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.errors import Unsupported
from edgeagent.model.file import Port, Signature
from edgeagent.values import byte_size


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
        output_shapes = compiled.allocate(signature, shapes)
        if is_accelerator:
            compiled.check_static(signature.subgraph)
        elif compiled.dynamic_tensors(signature.subgraph):
            output_shapes = None
        self.output_shapes = output_shapes
        self.inputs = [
            self._input(position, port, shapes[position]) for position, port in enumerate(signature.inputs)
        ]
        self.outputs = [
            self._output(position, port, output_shapes[position] if output_shapes else None)
            for position, port in enumerate(signature.outputs)
        ]
        self.run = self._make_run(signature)

    def _make_run(self, signature: Signature) -> Callable[[], int]:
        compiled = self._compiled
        outputs = list(self.outputs)
        unbuffered = set()
        for position, port in enumerate(signature.outputs):
            if isinstance(outputs[position], InterpreterTensor):
                unbuffered.add(port.index)
                outputs[position] = HostBuffer(compiled.library, "uint8", (1,), 1)
        self._passed_outputs = outputs  # Keeps the stand-ins alive.
        function = compiled.library.bare("RunCompiledModel")
        run = partial(
            function, compiled.handle, ctypes.c_size_t(self._index), *_list(self.inputs), *_list(outputs)
        )
        return partial(compiled.disguise(signature.subgraph).run, unbuffered, run) if unbuffered else run

    def _input(self, position: int, port: Port, shape: Shape) -> Buffer:
        if port.index not in self._buffers:
            if port.dtype == "string" and len(shape) <= api.MAX_RANK:
                self._buffers[port.index] = StringInput(self._compiled.library, shape)
            elif byte_size(port.dtype, shape) is None:
                raise Unsupported(
                    f"LiteRT cannot take the input {port.name!r}, a {port.dtype} of shape {list(shape)}."
                )
            else:
                self._buffers[port.index] = self._create("Input", position, port, shape)
        return self._buffers[port.index]

    def _output(self, position: int, port: Port, shape: Shape | None) -> Buffer:
        if port.dtype in ("resource", "variant"):
            raise Unsupported(f"LiteRT cannot return the output {port.name!r}, which is a {port.dtype}.")
        if port.index not in self._buffers:
            # State, or a result that is computed only once, would be lost when the buffers are made anew.
            is_kept = (
                not self._is_accelerator
                and self._context.tensors[port.index].allocation_type == tflite.ARENA_PERSISTENT
            )
            self._buffers[port.index] = self._create("Output", position, port, None if is_kept else shape)
        return self._buffers[port.index]

    def _create(self, role: str, position: int, port: Port, shape: Shape | None) -> Buffer:
        compiled, library = self._compiled, self._compiled.library
        size = shape is not None and len(shape) <= api.MAX_RANK and byte_size(port.dtype, shape)
        if shape is None or not size:
            if self._is_accelerator:
                raise Unsupported(
                    f"LiteRT has no buffer for the {role.lower()} {port.name!r} on an accelerator: "
                    f"it is empty, holds strings or has more than {api.MAX_RANK} axes."
                )
            return InterpreterTensor(self._context, port.index)
        needs = library.get(
            f"GetCompiledModel{role}BufferRequirements", compiled.handle, self._index, position
        )
        if (
            library.get("GetTensorBufferRequirementsSupportedTensorBufferType", needs, 0).value
            == api.HOST_MEMORY
        ):
            return HostBuffer(library, port.dtype, shape, size)
        return DeviceBuffer(compiled, port.dtype, shape, size, needs)


def _list(buffers: Sequence[Buffer]) -> tuple[ctypes.c_size_t, ctypes.Array]:
    handles = (api.Handle * len(buffers))()
    for position, buffer in enumerate(buffers):
        buffer.enlist(handles, position)
    return ctypes.c_size_t(len(buffers)), handles
