"""What a builder is told about the node for which it builds a kernel."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from edgeagent.errors import Unsupported
from edgeagent.model.graph import Node, Tensor

Result = TypeVar("Result")


@dataclass(slots=True)
class Site:
    node: Node
    options: Any
    inputs: Sequence[Tensor | None]  # None where an optional input is omitted.
    outputs: Sequence[Tensor]
    tensors: Sequence[Tensor]  # The whole subgraph's.
    label: str

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise self.unsupported(f"its input {position} is missing")
        return tensor

    def is_constant(self, position: int) -> bool:
        """Whether this input is the same in every run, as an omitted one is."""
        tensor = self.optional(position)
        return tensor is None or (tensor.data is not None and not tensor.is_variable)

    def once(self, prepare: Callable[..., Result], *positions: int) -> Callable[..., Result]:
        """`prepare`, remembering its first result if the inputs at these positions are all constant."""
        if not all(map(self.is_constant, positions)):
            return prepare
        remembered: list[Result] = []

        def recall(*arguments: Any) -> Result:
            if not remembered:
                remembered.append(prepare(*arguments))
            return remembered[0]

        return recall

    def require(self, tensor: Tensor, dtypes: Collection[str]) -> None:
        if tensor.dtype not in dtypes:
            raise self.unsupported(f"tensor {tensor.name!r} is {tensor.dtype}, not {' or '.join(dtypes)}")

    def require_outputs(self, count: int) -> None:
        if len(self.outputs) != count:
            raise self.unsupported(f"it has {len(self.outputs)} outputs, not {count}")

    def require_state(self, position: int) -> None:
        if not self.input(position).is_variable:
            raise self.unsupported(f"its state {self.input(position).name!r} is not a variable tensor")

    def unsupported(self, cause: str) -> Unsupported:
        return refusal(self.label, self.node, cause)


def refusal(label: str, node: Node, cause: str) -> Unsupported:
    return Unsupported(f"The numpy kernels cannot run {label} ({node.op}): {cause}. Use another backend.")
