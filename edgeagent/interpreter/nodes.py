"""One subgraph's nodes with their kernels and constants: what stays the same whatever the shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgeagent.arrays import blank
from edgeagent.errors import Cancelled, Unsupported
from edgeagent.interpreter.operators import Operator, Run, UserKernel, storage_dtype
from edgeagent.kernels import Precision, build_kernel, constant_array
from edgeagent.model.effects import RANDOM_OPS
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
        self._own_kernel = own_kernel
        self._constants: dict[int, np.ndarray] = {}
        for position, node in enumerate(source.nodes):
            self._initialize(position, node)
        self._random = [number for number in self.shape_inputs if source.nodes[number].op in RANDOM_OPS]

    def reseed(self) -> None:
        """Start the random operators' sequences again, as LiteRT does when it prepares them."""
        for number in self._random:
            self._initialize(number, self.source.nodes[number])

    def _initialize(self, number: int, node: Node) -> None:
        settings, tensors = self.settings, self.source.tensors
        try:
            if operator := settings.custom_ops.get(node.op.removeprefix(CUSTOM_PREFIX)):
                outputs = [tensors[index] for index in node.outputs]
                self.user_kernels[number] = UserKernel(operator(node, tensors), outputs, settings.precision)
                self.runs[number] = self.user_kernels[number].run
            elif run := self._own_kernel(node):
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
        """The tensors whose values the file holds."""
        source = self.source
        stored = {
            i for i, tensor in enumerate(source.tensors) if tensor.data is not None or 0 in tensor.shape
        }
        # Old converters give a RESHAPE its shape in its options, and a stub with no value as its second input.
        stubs = (index for node in source.nodes if node.op == "RESHAPE" for index in node.inputs[1:2])
        stored.update(index for index in stubs if index != OMITTED and len(source.tensors[index].shape) != 1)
        written = (index for node in source.nodes for index in node.outputs)
        return stored.difference(written, source.inputs, self.variables)

    @cached_property
    def variables(self) -> set[int]:
        return {index for index, tensor in enumerate(self.source.tensors) if tensor.is_variable}

    def constant(self, index: int) -> np.ndarray:
        if index not in self._constants:
            tensor = self.source.tensors[index]
            self._constants[index] = (
                constant_array(tensor) if tensor.data else blank(tensor.shape, self.dtype(index))
            )
        return self._constants[index]

    def dtype(self, index: int) -> np.dtype:
        return storage_dtype(self.source.tensors[index], self.settings.precision)

    def inputs_of(self, number: int) -> list[int]:
        return [index for index in self.source.nodes[number].inputs if index != OMITTED]

    def free(self) -> None:
        while self.user_kernels:
            self.user_kernels.popitem()[1].operator.free()
