"""One subgraph's nodes with their kernels and constants: what stays the same whatever the shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgeagent.errors import Cancelled, Unsupported
from edgeagent.interpreter.operators import Operator, Run, UserKernel, storage_dtype
from edgeagent.kernels import Precision, build_kernel, constant_array
from edgeagent.model.graph import OMITTED, Node, Subgraph
from edgeagent.model.schema import CUSTOM_PREFIX


@dataclass(frozen=True)
class Settings:
    precision: Precision = "float32"
    dequantized: bool = False  # Quantised nodes compute in real numbers, as a GPU does.
    preserve_all_tensors: bool = False
    custom_ops: Mapping[str, type[Operator]] = field(default_factory=dict)  # By custom or builtin name.


class Nodes:
    def __init__(
        self, source: Subgraph, number: int, settings: Settings, own_kernel: Callable[[Node], Run | None]
    ) -> None:
        """`own_kernel` gives the kernels of control flow and resources, which reach beyond one subgraph."""
        self.source = source
        self.number = number
        self.settings = settings
        self.runs: dict[int, Run] = {}
        self.shape_inputs: dict[int, tuple[int, ...]] = {}  # Only for nodes on the numpy kernels.
        self.user_kernels: dict[int, UserKernel] = {}
        self.refusals: dict[int, str] = {}  # Why a node has no kernel. A delegate may yet take it.
        self._constants: dict[int, np.ndarray] = {}
        for position, node in enumerate(source.nodes):
            self._initialize(position, node, own_kernel)

    def _initialize(self, number: int, node: Node, own_kernel: Callable[[Node], Run | None]) -> None:
        settings, tensors = self.settings, self.source.tensors
        try:
            if operator := settings.custom_ops.get(node.op.removeprefix(CUSTOM_PREFIX)):
                outputs = [tensors[index] for index in node.outputs]
                self.user_kernels[number] = UserKernel(operator(node, tensors), outputs, settings.precision)
                self.runs[number] = self.user_kernels[number].run
            elif run := own_kernel(node):
                self.runs[number] = run
            else:
                self.runs[number], self.shape_inputs[number] = build_kernel(
                    node,
                    tensors,
                    settings.precision,
                    dequantized=settings.dequantized,
                    label=self.label(number),
                )
        except Unsupported as error:
            self.refusals[number] = str(error)
        except Exception as error:
            raise self.failure(number, error) from error

    def label(self, number: int) -> str:
        return f"node {number} of subgraph {self.number}" if self.number else f"node {number}"

    def failure(self, number: int, error: Exception) -> Exception:
        """The error to raise for one that a node's kernel raised."""
        if isinstance(error, Cancelled):
            return Cancelled(str(error))
        op = self.source.nodes[number].op
        message = f"{self.label(number).capitalize()} ({op}) failed: {str(error) or type(error).__name__}"
        return Unsupported(message, node=number, subgraph=self.number)

    def run(self, number: int, inputs: Sequence[np.ndarray | None]) -> Sequence[np.ndarray]:
        try:
            return self.runs[number](*inputs)
        except Exception as error:
            raise self.failure(number, error) from error

    @cached_property
    def constants(self) -> set[int]:
        """The tensors whose values the file holds. An empty tensor needs no bytes."""
        source = self.source
        written = {index for node in source.nodes for index in node.outputs}.union(source.inputs)
        return {
            index
            for index, tensor in enumerate(source.tensors)
            if (tensor.data is not None or 0 in tensor.shape)
            and not tensor.is_variable
            and index not in written
        }

    @cached_property
    def variables(self) -> set[int]:
        return {index for index, tensor in enumerate(self.source.tensors) if tensor.is_variable}

    def constant(self, index: int) -> np.ndarray:
        if index not in self._constants:
            self._constants[index] = constant_array(self.source.tensors[index])
        return self._constants[index]

    def dtype(self, index: int) -> np.dtype:
        return storage_dtype(self.source.tensors[index], self.settings.precision)

    def inputs_of(self, number: int) -> list[int]:
        return [index for index in self.source.nodes[number].inputs if index != OMITTED]

    def free(self) -> None:
        while self.user_kernels:
            self.user_kernels.popitem()[1].operator.free()
