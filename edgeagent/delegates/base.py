"""The one interface behind which every backend stands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from edgeagent.model.file import ModelFile, Signature
from edgeagent.plan import Config
from edgeagent.values import Value


@dataclass(frozen=True)
class Environment:
    """Where a delegate finds things on this device."""

    # The folders of installed runtime parts, by name: litert, classic, classic-gpu, npu, plugin, flex.
    # Without a `litert` folder, the ai-edge-litert wheel's is used.
    folders: dict[str, Path] = field(default_factory=dict)
    cache: Path | None = None  # The root of the delegate cache. None: compile afresh and keep nothing.
    build: str = ""  # Changes with each system update.


@dataclass
class Evidence:
    """What a backend really took of a model. Counts cover all subgraphs."""

    total_nodes: int
    delegated_nodes: int | None  # None: the runtime proves only that it took some.
    nodes: list[int] | None = None  # Those taken in the main subgraph, where the runtime tells.
    refusals: list[str] = field(default_factory=list)  # Why it left the others, in the runtime's words.
    runtime: str = ""  # Such as "LiteRT 2.2.0".
    api: str = ""  # Such as "OpenCL".
    driver: str = ""
    cache: str = ""  # hit, miss, read error or write error; empty when no cache was in use.

    def renumbered(self, numbers: Sequence[int]) -> "Evidence":
        """The evidence of a cut-out model whose node i is `numbers[i]` in the uncut one."""
        return self if self.nodes is None else replace(self, nodes=[numbers[node] for node in self.nodes])


@dataclass(frozen=True)
class Event:
    """One timed step of a profiled inference."""

    name: str  # An operator, or the delegate that ran a partition.
    start_us: float
    elapsed_us: float
    node: int | None = None
    subgraph: int = 0


@dataclass
class Monitor:
    """How an interpreter follows a kernel that runs its nodes one by one."""

    check: Callable[[], None]  # Call it between nodes. It raises `Cancelled`.
    events: list[Event] | None = None  # While there is a list, append an event for each node.


class Kernel(ABC):
    """A model, prepared on a backend. Use it only on the thread that prepared it, as OpenGL requires.

    Positions index the ports of `signature`. A failure raises `Unsupported`, with the runtime's reason.
    """

    signature: Signature
    evidence: Evidence
    monitor: Monitor | None = None  # Set when the kernel is a partition of a larger graph.

    @abstractmethod
    def select(self, key: str | None) -> None:
        """Address another signature from now on. Signatures share the model's state."""

    @abstractmethod
    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        """Set an input's shape. The same shape costs nothing; after another, write all inputs again."""

    @abstractmethod
    def write(self, position: int, value: Value) -> None:
        """Set an input, whose shape must be the current one."""

    @abstractmethod
    def invoke(self) -> None:
        """Start an inference. An accelerator may still be working when this returns; `read` waits."""

    @abstractmethod
    def read(self, position: int) -> Value:
        """An output. Its bytes may be overwritten by the next call that is not a `read`."""

    @abstractmethod
    def reset(self) -> None:
        """Put a stateful model back as it was when prepared. Costs nothing for other models."""

    @abstractmethod
    def close(self) -> None: ...

    def output_shapes(self) -> list[tuple[int, ...]] | None:
        """The shapes that the next inference will give, where the backend knows them beforehand."""
        return None

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        """One inference, from writing the inputs to readable outputs. Inputs take the values' shapes."""
        for position, value in enumerate(inputs):
            self.resize(position, value.shape)
        for position, value in enumerate(inputs):
            self.write(position, value)
        self.invoke()
        return [self.read(position) for position in range(len(self.signature.outputs))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Delegate(ABC):
    """A backend. Creating or preparing one that is missing, or that takes no node, raises `Unsupported`."""

    allows_dynamic_tensors = False
    # Whether it takes variant and resource tensors, as values whose data is any object.
    holds_objects = False

    def __init__(self, config: Config, environment: Environment) -> None:
        self.config = config
        self.environment = environment

    @abstractmethod
    def prepare(self, model: ModelFile, signature: str | None = None) -> Kernel: ...

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        """The nodes that this backend offers to run. By default, all."""
        return set(range(model.root().item(2, subgraph, "subgraph").span(3)[1]))

    def profile(self, model: ModelFile, signature: str | None, inputs: Sequence[Value]) -> list[Event]:
        """Time the steps of one inference, on a kernel of its own, since profiling slows or breaks some."""
        return []

    def describe(self) -> dict[str, Any]:
        """What can be learnt of the backend without a model, such as its `accelerators`."""
        return {}
