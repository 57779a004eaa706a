"""A model prepared on a LiteRT backend."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Protocol

from edgeagent.delegates import survey, tflite
from edgeagent.delegates.base import Kernel
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.buffers import Call, fits_buffer
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.delegates.litert.evidence import gather_evidence
from edgeagent.delegates.litert.operators import SINK, Operator
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import ModelFile, Signature
from edgeagent.plan import Config
from edgeagent.values import Value, byte_size, unpack_strings

_MAX_AXIS = 2**31 - 1


class Compiler(Protocol):
    def __call__(self, file: ModelFile, operators: dict[str, Operator], cached: bool) -> tuple[Compiled, str]:
        """Compile a file. Also gives the state of the cache, which may be used only if `cached`."""


class LiteRtKernel(Kernel):
    def __init__(self, compiler: Compiler, config: Config, model: ModelFile, key: str | None) -> None:
        self._compiler = compiler
        self._config = config
        self._model = model
        self._find_signature = cache(model.signature)
        self._node_counts = survey.node_counts(model)
        self._has_hidden_state = survey.has_hidden_state(model)
        self._compiled: Compiled | None = None
        self._cache_state = ""
        self._is_closed = False
        # All by subgraph.
        self._all_shapes: dict[int, list[Shape]] = {}
        self._calls: dict[int, Call] = {}
        self._variables: dict[int, list[int]] = {}
        self._sunk: set[int] = set()
        self._received: list[Value | None] = []  # By the sink, in the last run.
        try:
            self._start(key)
        except BaseException:
            self.close()
            raise

    def _start(self, key: str | None) -> None:
        self.select(key)
        if self._has_hidden_state:
            # Signatures share state, which a later compile would lose: learn now which need a sink.
            for definition in self._model.signature_defs:
                self.select(definition.key or None)
                with suppress(Unsupported):  # It is raised again if that signature is ever used.
                    self._bind()
            self.select(key)
        compiled = self.compiled
        compiled.operators.check_resolved(compiled.graph.steps(self.signature.subgraph))
        try:
            self._bind()
        except Unsupported:
            # An axis that is meant to be resized has a stand-in length, which the nodes may refuse.
            is_resizable = any(-1 in port.shape_signature for port in self.signature.inputs)
            if self._config.is_accelerator or not is_resizable:
                raise
            self._gather_evidence()

    @property
    def compiled(self) -> Compiled:
        if self._is_closed:
            raise InputError("This model has been closed. Prepare it again.")
        if self._compiled is None:
            file = self._model
            if self._sunk or not survey.has_sound_signatures(file):
                from edgeagent.delegates.litert.repair import repair

                file = repair(file, self._sunk)
            operators = {SINK: _sink(self._received)} if self._sunk else {}
            cached = not (self._config.is_accelerator and (self._has_hidden_state or self._is_resized()))
            self._compiled, self._cache_state = self._compiler(file, operators, cached)
        return self._compiled

    def select(self, key: str | None) -> None:
        self.signature = self._find_signature(key)
        declared = [port.shape for port in self.signature.inputs]
        self._shapes = self._all_shapes.setdefault(self.signature.subgraph, declared)
        self._unbind()

    def resize(self, position: int, shape: Shape) -> None:
        if shape != self._shapes[position]:
            if not all(0 <= length <= _MAX_AXIS for length in shape):
                name = self.signature.inputs[position].name
                raise InputError(f"The input {name!r} cannot have the shape {list(shape)}.")
            self._shapes[position] = tuple(shape)
            self._unbind()

    def write(self, position: int, value: Value) -> None:
        call = self._call or self._bind()
        dtype, shape, data = value
        if (dtype, shape, len(data)) != self._expected[position]:
            self._check(position, value)
        call.inputs[position].write(data)

    def invoke(self) -> None:
        if status := (self._call or self._bind()).run():
            self._fail(status)

    def read(self, position: int) -> Value:
        if outputs := (self._call or self._bind()).outputs:
            return outputs[position].read()
        if value := self._received and self._received[position]:
            return value
        raise InputError("The model has no outputs yet. Invoke it first.")

    def reset(self) -> None:
        if self._has_hidden_state:
            self._discard()
            self._bind()
            return
        for subgraph, indices in self._variables.items():
            tensors = self.compiled.graph.context(subgraph).tensors
            for tensor in (tensors[index] for index in indices):
                zero = tensor.zero_point if tflite.ELEMENT_TYPES[tensor.type] == "int8" else 0
                ctypes.memset(tensor.data, zero, tensor.bytes if tensor.data else 0)

    def close(self) -> None:
        self._is_closed = True
        self._discard()

    def _unbind(self) -> None:
        self._call: Call | None = None
        self._received.clear()

    def _discard(self) -> None:
        self._unbind()
        self._calls.clear()
        self._variables.clear()
        if self._compiled:
            self._compiled.close()
        self._compiled = None

    def _is_resized(self) -> bool:
        return self._shapes != [port.shape for port in self.signature.inputs]

    def _gather_evidence(self) -> None:
        self.evidence = gather_evidence(
            self.compiled, self._config, self._node_counts, self.signature.subgraph
        )
        self.evidence.cache = self._cache_state

    def _bind(self) -> Call:
        """The buffers for the selected signature at its present shapes."""
        subgraph = self.signature.subgraph
        call = self._calls.get(subgraph)
        if call is None or call.shapes != self._shapes:
            if self._config.is_accelerator and self._cache_state and self._is_resized():
                self._discard()  # The GPU finds a cached program by its tensors' sizes, not by their shapes.
            try:
                call = self._calls[subgraph] = self._allocate()
            except Unsupported:
                self._calls.pop(subgraph, None)
                if self._config.is_accelerator:
                    self._discard()  # After a failure the interpreter drops its delegates and goes on.
                raise
        ports = zip(self.signature.inputs, self._shapes, strict=True)
        self._expected = [(port.dtype, shape, byte_size(port.dtype, shape)) for port, shape in ports]
        self._call = call
        return call

    def _allocate(self) -> Call:
        compiled, signature = self.compiled, self.signature
        compiled.operators.check_resolved(compiled.graph.steps(signature.subgraph))
        is_sunk = signature.subgraph in self._sunk
        shapes_text = ", ".join(str(list(shape)) for shape in self._shapes)
        with compiled.runtime.explained(f"prepare the model for inputs of shape {shapes_text}"):
            output_shapes = compiled.allocate(
                signature, self._shapes, 0 if is_sunk else len(signature.outputs)
            )
            obstacle = "" if is_sunk else self._find_obstacle(output_shapes)
            if not obstacle:
                call = Call(compiled, signature, self._shapes, output_shapes)
        if not obstacle:
            self._find_variables()
            self._gather_evidence()  # A delegate chooses its nodes again after a resize.
            return call
        if self._config.is_accelerator:
            raise Unsupported(f"LiteRT cannot run this model on an accelerator: {obstacle}.")
        self._sunk.add(signature.subgraph)
        self._discard()
        return self._allocate()

    def _find_obstacle(self, output_shapes: Sequence[Shape]) -> str:
        """Why the outputs cannot be given their buffers before the run, if they cannot."""
        if dynamic := find_dynamic_tensor(self.compiled, self._model, self.signature):
            return dynamic
        if self._config.kind == "npu":  # Its compiler numbers the tensors anew.
            fits = all(map(fits_buffer, [*self._shapes, *output_shapes]))
            return "" if fits else f"a tensor is empty or has more than {api.MAX_RANK} axes"
        tensors = self.compiled.graph.context(self.signature.subgraph).tensors
        for port in self.signature.outputs:
            tensor = tensors[port.index]
            if port.dtype == "string" or not fits_buffer(tuple(tflite.items(tensor.dims))):
                return (
                    f"the output {port.name!r} holds strings, is empty or has more than {api.MAX_RANK} axes"
                )
            if tensor.allocation_type == tflite.ARENA_PERSISTENT:
                return f"the output {port.name!r} is kept from one run to the next"
        return ""

    def _find_variables(self) -> None:
        for subgraph in range(len(self._node_counts)):
            if variables := self.compiled.graph.context(subgraph).variable_tensors():
                self._variables[subgraph] = variables

    def _check(self, position: int, value: Value) -> None:
        dtype, shape, size = self._expected[position]
        if dtype == "string" == value.dtype and value.shape == shape:
            if len(unpack_strings(value.data)) == byte_size("uint8", shape):
                return
        elif (value.dtype, tuple(value.shape), len(value.data)) == (dtype, shape, size):
            return
        raise InputError(
            f"The input {self.signature.inputs[position].name!r} takes {dtype} of shape {list(shape)}, "
            f"but was given {value.dtype} of shape {list(value.shape)} in {len(value.data):,} bytes."
        )

    def _fail(self, status: int) -> None:
        self._received.clear()
        self.compiled.operators.raise_failure()
        # Capturing the log would slow every run, so a run that failed is repeated to hear why.
        with self.compiled.runtime.explained("run the model"):
            self._bind().run()
            raise api.StatusError("RunCompiledModel", status)


def find_dynamic_tensor(compiled: Compiled, model: ModelFile, signature: Signature) -> str:
    """Names a tensor whose shape only a run can settle, if the allocated signature has one."""
    context = compiled.graph.context(signature.subgraph)
    steps = compiled.graph.steps(signature.subgraph)
    dynamic = context.dynamic_tensors(steps, survey.tensor_count(model, signature.subgraph))
    dynamic -= {port.index for port in signature.inputs}
    if not dynamic:
        return ""
    name = (context.tensors[min(dynamic)].name or b"").decode(errors="replace")
    return f"tensor {min(dynamic)} ({name}) is dynamic: its shape is settled only while the model runs"


def _sink(received: list[Value | None]) -> Callable[[list[Value | None], bytes], list[Value]]:
    def receive(inputs: list[Value | None], _options: bytes) -> list[Value]:
        received[:] = inputs
        return []

    return receive
