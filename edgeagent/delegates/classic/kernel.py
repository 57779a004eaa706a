"""A model prepared on the classic runtime."""

from collections.abc import Callable
from ctypes import addressof, c_char, string_at

from edgeagent.delegates.base import Evidence, Kernel
from edgeagent.delegates.classic.backend import Backend
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.classic.session import Session
from edgeagent.delegates.log import summarize
from edgeagent.delegates.tflite import Context, Tensor, items, reachable_subgraphs
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import Port, Signature
from edgeagent.values import Value, unpack_strings


class ClassicKernel(Kernel):
    _context: Context  # The selected signature's subgraph, once it is allocated.

    def __init__(
        self, backend: Backend, program: Program, signature: Signature, profiler: int | None = None
    ) -> None:
        """Takes over the program."""
        self.signature = signature
        self.evidence = Evidence(program.model.node_count, 0, runtime=program.name)
        self._backend = backend
        self._program = program
        self._profiler = profiler
        self._shapes: dict[tuple[Signature, int], tuple[int, ...]] = {}
        self._input_shapes = [port.shape for port in signature.inputs]
        self._session: Session | None = None
        self._invoke: Callable[[], int] | None = None  # None until the signature's tensors are allocated.

    def load(self) -> None:
        """Compile and allocate now. On the CPU, a model may wait for the real sizes of its open axes."""
        self._session = self._start()
        try:
            self._ready()
        except Unsupported:
            has_open_axes = any(-1 in port.shape_signature for port in self.signature.inputs)
            if self._backend.accelerator or not has_open_axes:
                raise

    def select(self, key: str | None) -> None:
        self.signature = signature = self._program.model.signature(key)
        self._input_shapes = [
            self._shapes.get((signature, position), port.shape)
            for position, port in enumerate(signature.inputs)
        ]
        self._invoke = None

    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        if shape == self._input_shapes[position]:
            return
        # In place, the runtime would apply an accelerator again behind the cache's back. So it starts afresh,
        # unless that would lose the model's state; such models have no cache.
        if self._backend.accelerator and not self._program.has_hidden_state:
            self._stop()
        self._invoke = None
        if self._session:
            self._session.resize(self.signature, position, shape)
        self._input_shapes[position] = self._shapes[self.signature, position] = shape
        if shape == self.signature.inputs[position].shape:
            del self._shapes[self.signature, position]

    def write(self, position: int, value: Value) -> None:
        port = self.signature.inputs[position]
        tensor = self._tensor(port)
        data = memoryview(value.data).cast("B")
        if value.dtype != port.dtype or value.shape != self._input_shapes[position]:
            raise _mismatch(port, self._input_shapes[position], value)
        if port.dtype == "string":
            unpack_strings(data)  # The runtime trusts the offsets.
            self._program.runtime.TensorRealloc(len(data), addressof(tensor))
        if len(data) != tensor.bytes:
            raise InputError(f"The input {port.name} takes {tensor.bytes:,} bytes, not {len(data):,}.")
        if data and tensor.data:  # An input that no node reads may have no memory.
            memoryview((c_char * len(data)).from_address(tensor.data)).cast("B")[:] = data

    def invoke(self) -> None:
        invoke = self._invoke or self._ready()
        if (status := invoke()) and self._session:
            # Listening to the log would slow every run, so a failed one is repeated to learn the reason.
            self._session.check("run the model", lambda: invoke() or status)

    def read(self, position: int) -> Value:
        port = self.signature.outputs[position]
        tensor = self._tensor(port)
        if tensor.bytes and not tensor.data:
            raise Unsupported(f"The output {port.name} has no value. Run the model before reading it.")
        return Value(port.dtype, tuple(items(tensor.dims)), string_at(tensor.data, tensor.bytes))

    def reset(self) -> None:
        if self._session and (self._program.has_hidden_state or not self._session.reset_variables()):
            self._stop()
            self._ready()

    def close(self) -> None:
        self._stop()
        self._program.close()

    def _tensor(self, port: Port) -> Tensor:
        """Looked up each time, since a run may move the tensors."""
        if self._invoke is None:
            self._ready()
        return self._context.tensors[port.index]

    def _ready(self) -> Callable[[], int]:
        session = self._session = self._session or self._start()
        try:
            session.allocate(self.signature)
            self._count(session)
        except Unsupported:
            self._stop()  # The runtime drops its delegates when one fails, and would go on without them.
            raise
        self._context = session.subgraphs[self.signature.subgraph].context
        self._invoke = session.invoker(self.signature)
        return self._invoke

    def _start(self) -> Session:
        if not self._program.address:
            raise InputError("This model has been closed. Prepare it again.")
        return self._backend.start(self._program, self._shapes, self.evidence, self._profiler)

    def _stop(self) -> None:
        if self._session:
            self._session.close()
        self._session = self._invoke = None

    def _count(self, session: Session) -> None:
        plans = session.plans()
        if self._backend.config.kind == "builtin":
            taken = [[step.number for step in plan if not step.node.delegate] for plan in plans]
        else:
            taken = [session.delegated_nodes(plan) for plan in plans]
        self.evidence.delegated_nodes, self.evidence.nodes = sum(map(len, taken)), taken[0]
        accelerator = self._backend.accelerator
        if accelerator and not any(
            taken[number] for number in reachable_subgraphs(plans, self.signature.subgraph)
        ):
            reasons = summarize(self.evidence.refusals)
            raise Unsupported(f"{accelerator.label} took none of the model's nodes. {reasons}".strip())


def _mismatch(port: Port, shape: tuple[int, ...], value: Value) -> InputError:
    return InputError(
        f"The input {port.name} takes {port.dtype} {list(shape)}, not {value.dtype} {list(value.shape)}."
    )
