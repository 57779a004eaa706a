"""One TfLiteInterpreter, with the delegates and signature runners that live as long as it does."""

from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_int
from functools import partial

from edgeagent.delegates import tflite
from edgeagent.delegates.classic.native import NativeDelegate
from edgeagent.delegates.classic.probe import Probe
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.log import Log, capture, summarize
from edgeagent.errors import Unsupported
from edgeagent.model.file import Signature

APPLICATION_ERROR = 3  # The status of a delegate that cannot work with this graph's dynamic tensors.
UNRESOLVED_OPERATORS = 7
_PER_OPERATOR_PROFILING = 4


class Session:
    def __init__(self, program: Program, threads: int, profiler: int | None = None) -> None:
        self.main_delegate: NativeDelegate | None = None  # The one that the backend is named after.
        self._program = program
        self._is_profiled = profiler is not None
        self._runtime = runtime = program.runtime
        self._runners: dict[int, int] = {}
        self._delegates = ExitStack()
        options = runtime.InterpreterOptionsCreate()
        runtime.InterpreterOptionsSetNumThreads(options, threads)
        if profiler:
            runtime.InterpreterOptionsSetTelemetryProfiler(options, profiler)
        with capture() as log:
            self._interpreter = runtime.InterpreterCreate(program.address, options)
        runtime.InterpreterOptionsDelete(options)
        if not self._interpreter:
            raise Unsupported(_creation_failure(program, log))
        self._probe = Probe(program.model)
        with capture() as log:
            status = runtime.InterpreterModifyGraphWithDelegate(self._interpreter, self._probe.address)
        if status:
            self.close()
            raise Unsupported(_creation_failure(program, log))
        self.subgraphs = self._probe.subgraphs

    def apply(self, delegate: NativeDelegate) -> tuple[int, Log]:
        """Offer the remaining nodes to a delegate, which this session then owns. Gives the status."""
        self._delegates.callback(lambda: delegate.delete(delegate.address))
        if self._is_profiled:  # A delegate that claims to profile itself gets no event for its partitions.
            tflite.Delegate.from_address(delegate.address).flags &= ~_PER_OPERATOR_PROFILING
        with capture() as log:
            return self._runtime.InterpreterModifyGraphWithDelegate(self._interpreter, delegate.address), log

    def plans(self) -> list[list[tflite.Step]]:
        """Each subgraph's execution plan."""
        numbers = range(self._program.subgraph_count)
        return [self.subgraphs[number].steps() if number in self.subgraphs else [] for number in numbers]

    def delegated_nodes(self, plan: list[tflite.Step]) -> list[int]:
        """The model's nodes that the main delegate runs."""
        if self.main_delegate is None:
            return []
        partitions = (step for step in plan if step.node.delegate == self.main_delegate.address)
        return sorted(node for step in partitions for node in step.replaced_nodes)

    def resize(self, signature: Signature, position: int, shape: tuple[int, ...]) -> None:
        port = signature.inputs[position]
        dims = (c_int * len(shape))(*shape)
        if signature.subgraph == 0:
            call = partial(self._runtime.InterpreterResizeInputTensor, self._interpreter, position)
        else:
            alias = (port.alias or port.name).encode()
            call = partial(self._runtime.SignatureRunnerResizeInputTensor, self._runner(signature), alias)
        self.check(f"give {port.name} the shape {list(shape)}", partial(call, dims, len(shape)))

    def allocate(self, signature: Signature) -> None:
        self.check("prepare the model", self._bind(signature, "AllocateTensors"))

    def invoker(self, signature: Signature) -> Callable[[], int]:
        return self._bind(signature, "Invoke")

    def reset_variables(self) -> bool:
        """False when that cannot be done, as while another signature's variables have no memory yet."""
        with capture():
            return not self._runtime.InterpreterResetVariableTensors(self._interpreter)

    def check(self, action: str, call: Callable[[], int]) -> None:
        with capture() as log:
            status = call()
        if status:
            raise Unsupported(f"The {self._program.name} runtime cannot {action}: {reason(status, log)}")

    def close(self) -> None:
        while self._runners:
            self._runtime.SignatureRunnerDelete(self._runners.popitem()[1])
        self._runtime.InterpreterDelete(self._interpreter)
        self._interpreter = None
        self._delegates.close()

    def _bind(self, signature: Signature, function: str) -> Callable[[], int]:
        """The main subgraph needs no runner, and without one any of its axes can be resized."""
        if signature.subgraph == 0:
            return partial(getattr(self._runtime, f"Interpreter{function}"), self._interpreter)
        return partial(getattr(self._runtime, f"SignatureRunner{function}"), self._runner(signature))

    def _runner(self, signature: Signature) -> int:
        if signature.subgraph not in self._runners:
            runner = self._runtime.InterpreterGetSignatureRunner(
                self._interpreter, (signature.key or "").encode()
            )
            if not runner or signature.subgraph not in self.subgraphs:
                raise Unsupported(
                    f"The {self._program.name} runtime cannot call the signature {signature.key!r}."
                )
            self._runners[signature.subgraph] = runner
        return self._runners[signature.subgraph]


def reason(status: int, log: Log) -> str:
    return summarize(errors(log) or log.text.splitlines()) or f"It gave only the status {status}."


def errors(log: Log) -> list[str]:
    """Without cache misses, which the runtime logs as errors."""
    return [line for line in log.errors() if "couldn't be opened for reading" not in line]


def _creation_failure(program: Program, log: Log) -> str:
    causes = summarize(log.errors())
    if "newer model" in causes:
        return f"The model is too new for the {program.name} runtime: {causes} Use a later runtime."
    return f"The {program.name} runtime cannot load the model: {causes}"
