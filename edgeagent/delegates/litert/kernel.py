"""A model prepared on a LiteRT backend."""

import ctypes
import math
from collections.abc import Callable
from functools import cache

from edgeagent.delegates import survey, tflite
from edgeagent.delegates.base import Kernel
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.call import Call
from edgeagent.delegates.litert.compiled import Compiled, Shape
from edgeagent.delegates.litert.evidence import gather_evidence
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from edgeagent.values import Value, byte_size, unpack_strings

_MAX_AXIS = 2**31 - 1


class LiteRtKernel(Kernel):
    """`compiler` compiles the model, through the delegate cache only if its argument is true."""

    def __init__(
        self, compiler: Callable[[bool], Compiled], config: Config, model: ModelFile, key: str | None
    ) -> None:
        self._compiler = compiler
        self._config = config
        self._find_signature = cache(model.signature)
        self._node_counts = survey.node_counts(model)
        self._has_hidden_state = survey.has_hidden_state(model)
        self._compiled: Compiled | None = None
        self._is_closed = False
        # All by subgraph.
        self._all_shapes: dict[int, list[Shape]] = {}
        self._calls: dict[int, Call] = {}
        self._variables: dict[int, list[int]] | None = None
        self.select(key)
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        self._check_operators()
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
            self._compiled = self._compiler(not self._would_misuse_cache())
        return self._compiled

    def select(self, key: str | None) -> None:
        self.signature = self._find_signature(key)
        self._declared_shapes = [port.shape for port in self.signature.inputs]
        self._shapes = self._all_shapes.setdefault(self.signature.subgraph, self._declared_shapes.copy())
        self._call: Call | None = None

    def resize(self, position: int, shape: Shape) -> None:
        if shape != self._shapes[position]:
            if not all(0 <= length <= _MAX_AXIS for length in shape):
                name = self.signature.inputs[position].name
                raise InputError(f"The input {name!r} cannot have the shape {list(shape)}.")
            self._shapes[position] = tuple(shape)
            self._call = None

    def write(self, position: int, value: Value) -> None:
        call = self._call or self._bind()
        dtype, shape, data = value
        if (dtype, shape, len(data)) != self._expected[position]:
            self._check(position, value)
        call.inputs[position].write(data)

    def invoke(self) -> None:
        call = self._call or self._bind()
        if self.monitor:
            self.compiled.obey(self.monitor)
        if status := call.run():
            self._fail(status)

    def read(self, position: int) -> Value:
        return (self._call or self._bind()).outputs[position].read()

    def output_shapes(self) -> list[Shape] | None:
        return (self._call or self._bind()).output_shapes

    def reset(self) -> None:
        if self._has_hidden_state:
            self._discard()  # Only a new interpreter has no resource variables.
            self._bind()
            return
        graph = self.compiled.graph
        if self._variables is None:
            found = {
                number: graph.context(number).variable_tensors() for number in range(len(self._node_counts))
            }
            self._variables = {number: indices for number, indices in found.items() if indices}
        for subgraph, indices in self._variables.items():
            tensors = graph.context(subgraph).tensors
            for tensor in (tensors[index] for index in indices):
                # Lent memory is valid only while its subgraph has buffers.
                if tensor.data and (tensor.allocation_type != tflite.BORROWED or subgraph in self._calls):
                    zero = tensor.zero_point if tflite.ELEMENT_TYPES[tensor.type] == "int8" else 0
                    ctypes.memset(tensor.data, zero, tensor.bytes)

    def close(self) -> None:
        self._is_closed = True
        self._discard()

    def _discard(self) -> None:
        self._call = None
        self._calls.clear()
        if self._compiled:
            self._compiled.close()
        self._compiled = None

    def _would_misuse_cache(self) -> bool:
        """The GPU finds a cached program by its tensors' sizes, which another subgraph or shape may share.

        So a resize means a compile without the cache, and that would lose a stateful model's state.
        """
        is_ambiguous = len(self._node_counts) > 1 or self._shapes != self._declared_shapes
        return self._config.kind == "gpu" and (is_ambiguous or self._has_hidden_state)

    def _check_operators(self) -> None:
        self.compiled.operators.check_resolved(self.compiled.graph.steps(self.signature.subgraph))

    def _gather_evidence(self) -> None:
        self.evidence = gather_evidence(
            self.compiled, self._config, self._node_counts, self.signature.subgraph
        )

    def _bind(self) -> Call:
        """The buffers for the selected signature at its present shapes."""
        call = self._calls.pop(self.signature.subgraph, None)
        if call is None:
            call = self._allocate()
        elif call.shapes != self._shapes:
            call = self._reallocate()
        ports = zip(self.signature.inputs, self._shapes, strict=True)
        self._expected = [(port.dtype, shape, byte_size(port.dtype, shape)) for port, shape in ports]
        self._call = self._calls[self.signature.subgraph] = call
        return call

    def _reallocate(self) -> Call:
        try:
            return self._allocate()
        except Unsupported:
            if not self._config.is_accelerator or self._has_hidden_state:
                raise
        # A run leaves tensors of IF and WHILE dynamic, which an accelerator then refuses. A new compile has none.
        return self._allocate()

    def _allocate(self) -> Call:
        if self.compiled.cache_status and self._would_misuse_cache():
            self._discard()
        self._check_operators()
        shapes_text = ", ".join(str(list(shape)) for shape in self._shapes)
        try:
            with self.compiled.runtime.explained(f"prepare the model for inputs of shape {shapes_text}"):
                call = Call(self.compiled, self.signature, self._shapes, self._config.is_accelerator)
            self._gather_evidence()  # A delegate may choose other nodes after a resize.
        except Unsupported:
            if self._config.is_accelerator:
                self._discard()  # After a failure the interpreter drops its delegates and goes on.
            raise
        return call

    def _check(self, position: int, value: Value) -> None:
        dtype, shape, size = self._expected[position]
        if (value.dtype, tuple(value.shape)) == (dtype, shape):
            if dtype == "string" and len(unpack_strings(value.data)) == math.prod(shape):
                return
            if len(value.data) == size:
                return
        raise InputError(
            f"The input {self.signature.inputs[position].name!r} takes {dtype} of shape {list(shape)}, "
            f"but was given {value.dtype} of shape {list(value.shape)} in {len(value.data):,} bytes."
        )

    def _fail(self, status: int) -> None:
        self._raise_from_callbacks()
        # Capturing the log would slow every run, so a run that failed is repeated to hear why.
        with self.compiled.runtime.explained("run the model"):
            self._bind().run()
            self._raise_from_callbacks()
            raise api.StatusError("RunCompiledModel", status)

    def _raise_from_callbacks(self) -> None:
        if self.compiled.cancellation:
            self.compiled.cancellation.raise_cause()
        self.compiled.operators.raise_failure()
