"""The interpreter behind the `Kernel` interface, with the evidence of what its accelerators took."""

from collections.abc import Sequence

from edgeagent.delegates.base import Kernel
from edgeagent.errors import Unsupported
from edgeagent.interpreter.delegation import as_array, as_value
from edgeagent.interpreter.evidence import gather_evidence, require_acceleration
from edgeagent.interpreter.executor import Executor
from edgeagent.values import Value


class GraphKernel(Kernel):
    """Memory is planned at the first write, when the inputs have their real shapes."""

    def __init__(
        self, executor: Executor, signature: str | None, numbers: Sequence[int] | None = None
    ) -> None:
        """For a cut-out model, `numbers` are its nodes' numbers in the uncut one."""
        self.executor = executor
        self._numbers = numbers
        try:
            self.select(signature)
            self._gather_evidence()
        except BaseException:
            executor.close()
            raise

    def select(self, key: str | None) -> None:
        signature = self.executor.file.signature(key)
        graph = self.executor.graphs[signature.subgraph]
        if error := graph.missing_kernel():
            raise error
        self.signature, self._graph = signature, graph

    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        self._graph.resize(self.signature.inputs[position].index, tuple(shape))

    def write(self, position: int, value: Value) -> None:
        port = self.signature.inputs[position]
        if value.dtype != port.dtype:
            raise Unsupported(f"Input {port.name!r} is {port.dtype}, not {value.dtype}.")
        self._allocate()
        self._graph.write(port.index, as_array(value))

    def invoke(self) -> None:
        self._allocate()
        if self.monitor:
            self.executor.monitor.check = self.monitor.check
        self._graph.invoke()
        self._graph.expects_resizes = True

    def read(self, position: int) -> Value:
        index = self.signature.outputs[position].index
        self._allocate()
        return as_value(self._graph.read(index), self._graph.source.tensors[index])

    def reset(self) -> None:
        self.executor.reset()

    def close(self) -> None:
        self.executor.close()

    def _allocate(self) -> None:
        if not self._graph.is_allocated:
            self._gather_evidence()
            self._graph.allocate(check_shapes=False)

    def _gather_evidence(self) -> None:
        require_acceleration(self.executor, self._graph, self.executor.delegations)
        evidence = gather_evidence(self.executor, self._graph)
        self.evidence = evidence.renumbered(self._numbers) if self._numbers else evidence
