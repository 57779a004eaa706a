"""What runs one node: a numpy kernel, or an operator that a user wrote in Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgeagent.kernels import Precision, array_dtype
from edgeagent.model.graph import Node, Tensor

Shape = tuple[int, ...]
Run = Callable[..., Sequence[np.ndarray]]

# A tensor of these types holds one Python object, in an array of rank 0.
OPAQUE_DTYPES = ("resource", "variant")


class Operator:
    """The base of operators written in Python. One is made for each node, before anything runs."""

    def __init__(self, node: Node, tensors: Sequence[Tensor]) -> None:
        """`node.custom_options` holds the node's own settings; `tensors` are those of its subgraph."""
        self.node = node
        self.tensors = tensors

    def prepare(self, *shapes: Shape | None) -> Sequence[Shape] | None:
        """The output shapes for these input shapes, or None if they depend on the values.

        Called before the first `invoke`, and whenever an input's shape changes. An omitted input is None.
        """
        return None

    def invoke(self, *inputs: Any) -> Sequence[np.ndarray] | np.ndarray:
        """The outputs. The inputs' memory is reused afterwards, so copy any that must be kept."""
        raise NotImplementedError(f"{type(self).__name__} has no invoke method")

    def free(self) -> None:
        """Called when the interpreter is closed."""


class UserKernel:
    """Drives an `Operator`: prepares it when shapes change, and gives its results their tensors' types."""

    def __init__(self, operator: Operator, outputs: Sequence[Tensor], precision: Precision) -> None:
        self.operator = operator
        self._dtypes = [storage_dtype(tensor, precision) for tensor in outputs]
        self._prepared_for: Sequence[Shape | None] | None = None

    def prepare(self, shapes: Sequence[Shape | None]) -> Sequence[Shape] | None:
        outputs = self.operator.prepare(*shapes)
        self._prepared_for = shapes
        return outputs

    def run(self, *inputs: np.ndarray | None) -> list[np.ndarray]:
        shapes = [None if array is None else array.shape for array in inputs]
        if shapes != self._prepared_for:
            self.prepare(shapes)
        results = self.operator.invoke(*inputs)
        if not isinstance(results, list | tuple):
            results = [np.asarray(results)]
        if len(results) != len(self._dtypes):
            raise ValueError(f"it gave {len(results)} outputs, and the node has {len(self._dtypes)}")
        return [np.asarray(result, dtype) for result, dtype in zip(results, self._dtypes, strict=True)]


def storage_dtype(tensor: Tensor, precision: Precision) -> np.dtype:
    return np.dtype(object) if tensor.dtype in OPAQUE_DTYPES else array_dtype(tensor, precision)


def boxed(content: object) -> np.ndarray:
    """The array that stands for a resource or variant tensor. `.item()` gives the content back."""
    box = np.empty((), object)
    box[()] = content
    return box
