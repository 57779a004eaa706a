"""Values, operators and graphs. New operators go to the graph of the innermost `with graph.building()`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgehost.savedmodel.ir.dims import Dim, Shape, Unknown, from_sizes
from edgehost.savedmodel.messages.tensors import array_dtype
from edgehost.savedmodel.refusal import NoBuiltin

_BUILDING: ContextVar[Graph] = ContextVar("graph")


class Value:
    def __init__(self, dtype: str, shape: Shape | None, array: np.ndarray | None = None, name: str = ""):
        self.dtype = dtype
        self.known_shape = shape  # None if even the rank is unknown.
        self.array = array  # A constant's values.
        self.graph = _BUILDING.get(None)
        self.name = name or (self.graph.label if self.graph else "")
        self.producer: Op | None = None
        # What is known of a short list of sizes that is not constant. None stands for any number.
        self.sizes: list[Dim | None] | None = None
        self._claim_symbols()

    def refine(self, sizes: tuple[int, ...]) -> None:
        """Add what TensorFlow knew of the shape. Sizes that it did not know are -1."""
        if self.known_shape is None:
            self.known_shape = from_sizes(sizes)
            self._claim_symbols()
        elif len(sizes) == self.rank:
            pairs = zip(self.shape, sizes, strict=True)
            self.known_shape = tuple(
                size if size >= 0 and isinstance(dim, Unknown) else dim for dim, size in pairs
            )

    def _claim_symbols(self) -> None:
        for axis, dim in enumerate(self.known_shape or ()):
            if isinstance(dim, Unknown) and dim.factor == len(dim.symbols) == 1:
                dim.symbols[0].origin = dim.symbols[0].origin or (self, axis)

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise NoBuiltin("the rank of an input is unknown (--input-shape may settle it)")
        return self.known_shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def constant(self) -> np.ndarray:
        if self.array is None:
            raise NoBuiltin("an input that must be constant is computed at run time")
        return self.array

    def made_by(self, *kinds: str) -> Op | None:
        return self.producer if self.producer and self.producer.kind in kinds else None


@dataclass(eq=False)
class Op:
    kind: str  # A builtin's name, or CUSTOM:Flex<name>.
    inputs: list[Value]
    outputs: list[Value]
    options: dict[str, Any] = field(default_factory=dict)  # By the schema's field names.
    subgraphs: dict[str, Graph] = field(default_factory=dict)  # By the option that holds the index.
    has_effect: bool = False  # It must run even if nothing reads its outputs.
    custom_options: bytes = b""
    flex_reason: str = ""


class Graph:
    def __init__(self, name: str, parent: Graph | None = None) -> None:
        self.name = name
        self.parent = parent  # Until a graph is closed, it may use the values of those around it.
        self.inputs: list[Value] = []
        self.ops: list[Op] = []
        self.outputs: list[Value] = []
        self.label: str = parent.label if parent else name  # The name for new values.
        self.emitted: dict[Any, list[Value]] = {}

    @contextmanager
    def building(self) -> Iterator[Graph]:
        token = _BUILDING.set(self)
        try:
            yield self
        finally:
            _BUILDING.reset(token)

    def add_input(self, dtype: str, shape: Shape | None, name: str = "") -> Value:
        with self.building():
            self.inputs.append(Value(dtype, shape, name=name))
        return self.inputs[-1]

    def add(self, op: Op) -> list[Value]:
        for output in op.outputs:
            output.producer = op
        self.ops.append(op)
        return op.outputs

    def can_see(self, value: Value) -> bool:
        return value.graph is self or (self.parent is not None and self.parent.can_see(value))

    def uses(self) -> Counter[Value]:
        return Counter([*(value for op in self.ops for value in op.inputs), *self.outputs])

    def substitute(self, replacements: dict[Value, Value]) -> None:
        for op in self.ops:
            op.inputs = [replacements.get(value, value) for value in op.inputs]
        self.outputs = [replacements.get(value, value) for value in self.outputs]

    def walk(self) -> Iterator[Graph]:
        """This graph, and those that its operators run."""
        yield self
        for op in self.ops:
            for subgraph in op.subgraphs.values():
                yield from subgraph.walk()


def current_graph() -> Graph:
    return _BUILDING.get()


def constant(values: Any, dtype: str = "int32", name: str = "") -> Value:
    array = np.asarray(values, array_dtype(dtype))
    return Value(dtype, array.shape, array, name)


def scalar_of(value: Value) -> Any:
    """The number that a constant of one element holds, else None."""
    return value.array.item() if value.array is not None and value.array.size == 1 else None


def key_of(value: Value) -> Any:
    """Equal for values that are surely the same. Large constants are told apart by where they lie."""
    array = value.array
    if array is None:
        return value
    content = array.tobytes() if array.size <= 4096 else (array.__array_interface__["data"], array.strides)
    return value.dtype, array.shape, content
