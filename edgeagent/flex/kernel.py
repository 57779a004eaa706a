"""A run of Flex nodes behind the `Kernel` interface."""

from collections.abc import Sequence
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from edgeagent.arrays import blank, numpy_dtype, to_array, to_value
from edgeagent.delegates.base import Event, Evidence, Kernel
from edgeagent.errors import Unsupported
from edgeagent.flex import PREFIX
from edgeagent.interpreter.operators import OPAQUE_DTYPES
from edgeagent.kernels import constant_array
from edgeagent.model.cut import shared_model
from edgeagent.model.file import ModelFile, Signature
from edgeagent.values import Value


class NodeRunner(Protocol):
    source: str  # Whose kernel it is, such as "numpy 2.2.0".

    def run(self, inputs: list[Any]) -> list[Any]: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...


class FlexKernel(Kernel):
    """Tensors stay arrays or Python objects in here. Only an output that is read becomes bytes."""

    def __init__(self, model: ModelFile, signature: Signature, runners: Sequence[NodeRunner]) -> None:
        self.signature = signature
        self._model = model
        self._graph = graph = shared_model(model).subgraphs[signature.subgraph]
        self._runners = runners
        sources = ", ".join(dict.fromkeys(runner.source for runner in runners))
        self.evidence = Evidence(model.node_count, len(runners), list(range(len(runners))), runtime=sources)
        self._values: dict[int, Any] = {}
        last_step = {
            index: step for step, node in enumerate(graph.nodes) for index in (*node.inputs, *node.outputs)
        }
        made = {index for node in graph.nodes for index in node.outputs}
        for index in last_step.keys() - made - set(graph.inputs):
            tensor = graph.tensors[index]
            self._values[index] = (
                constant_array(tensor) if tensor.data else blank(tensor.shape, numpy_dtype(tensor.dtype))
            )
        self._releases: list[list[int]] = [[] for _ in graph.nodes]
        for index in made.difference(graph.outputs):
            self._releases[last_step[index]].append(index)

    def select(self, key: str | None) -> None:
        if self._model.signature(key).subgraph != self.signature.subgraph:
            raise Unsupported("The Flex delegate runs one subgraph at a time. Prepare it for that signature.")

    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        """Shapes are taken from the values."""

    def write(self, position: int, value: Value) -> None:
        content = value.data if value.dtype in OPAQUE_DTYPES else to_array(value)
        self._values[self.signature.inputs[position].index] = content

    @np.errstate(all="ignore")  # Infinities and NaNs are results like any other.
    def invoke(self) -> None:
        values, monitor = self._values, self.monitor
        for number, node in enumerate(self._graph.nodes):
            started_ns = perf_counter_ns()
            try:
                results = self._runners[number].run([values[index] for index in node.inputs])
            except Exception as error:
                cause = str(error) or type(error).__name__
                raise Unsupported(f"Flex{node.op.removeprefix(PREFIX)}: {cause}") from error
            values.update(zip(node.outputs, results, strict=True))
            for index in self._releases[number]:
                del values[index]
            if monitor:
                if monitor.events is not None:
                    elapsed_us = (perf_counter_ns() - started_ns) / 1000
                    monitor.events.append(Event(node.op, started_ns / 1000, elapsed_us, number))
                monitor.check()
        self._detach_outputs()

    def read(self, position: int) -> Value:
        port = self.signature.outputs[position]
        content = self._values[port.index]
        return Value(port.dtype, (), content) if port.dtype in OPAQUE_DTYPES else to_value(content)

    def reset(self) -> None:
        for runner in self._runners:
            runner.reset()

    def close(self) -> None:
        self._values.clear()
        for runner in self._runners:
            runner.close()

    def _detach_outputs(self) -> None:
        """The caller may reuse the inputs' memory before it reads an output that is a view of it."""
        values = self._values
        inputs = [values[index] for index in self._graph.inputs if isinstance(values[index], np.ndarray)]
        for index in self._graph.outputs:
            output = values[index]
            if isinstance(output, np.ndarray) and any(np.may_share_memory(output, array) for array in inputs):
                values[index] = output.copy()
