"""What the host asks a device to run: a model's hash, then sets of nodes, each with a configuration."""

from dataclasses import asdict, dataclass, field
from typing import Any

from edgeagent.errors import InputError


@dataclass(frozen=True)
class Config:
    """A backend and its settings."""

    backend: str  # cpu, builtin, gpu:fp32, gpu:fp16, nnapi[:NAME], npu, external:PATH or numpy
    threads: int = 1
    runtime: str = "litert"  # Or "classic": the TfLite* interpreter that most apps ship.
    options: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def kind(self) -> str:
        """The backend without what follows its colon."""
        return self.backend.partition(":")[0]

    @property
    def variant(self) -> str:
        """What follows the colon: a precision, an accelerator's name or a path."""
        return self.backend.partition(":")[2]

    @property
    def is_classic(self) -> bool:
        """Whether the classic runtime serves it. NNAPI and plug-ins have no other."""
        return self.kind in ("nnapi", "external") or (self.runtime == "classic" and self.kind != "numpy")

    @property
    def is_accelerator(self) -> bool:
        return self.kind not in ("cpu", "builtin", "numpy")

    def switch(self, name: str, *, default: bool) -> bool:
        """An option that is true or false."""
        value = self.options.get(name, str(default)).lower()
        if value not in ("true", "false"):
            raise InputError(f"The option {name} of {self.backend} is {value!r}. Use true or false.")
        return value == "true"


@dataclass(frozen=True)
class Part:
    config: Config
    nodes: tuple[int, ...] | None = None  # In the signature's subgraph. None: all that no other part has.


@dataclass(frozen=True)
class Cut:
    """A piece of the signature's subgraph, run as a model of its own."""

    nodes: tuple[int, ...]
    outputs: tuple[int, ...] | None = None  # Tensor indices. None: those that the rest of the graph reads.
    shapes: tuple[tuple[int, tuple[int, ...]], ...] = ()  # Tensor indices, each with its real shape.


@dataclass(frozen=True)
class Plan:
    """A whole model on one backend is a plan of one part. Node numbers are always the uncut model's."""

    model: str  # The sha256 of the file.
    parts: tuple[Part, ...]
    signature: str | None = None
    cut: Cut | None = None
    cores: str = "all"  # Or "big", or a list such as "4-7".

    @property
    def is_whole(self) -> bool:
        """Whether one backend gets the file as it is."""
        return self.cut is None and len(self.parts) == 1 and self.parts[0].nodes is None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Plan":
        def numbers(items: list[int] | None) -> tuple[int, ...] | None:
            return None if items is None else tuple(items)

        parts = tuple(Part(Config(**part["config"]), numbers(part["nodes"])) for part in data["parts"])
        if cut := data["cut"]:
            shapes = tuple((index, tuple(shape)) for index, shape in cut["shapes"])
            cut = Cut(tuple(cut["nodes"]), numbers(cut["outputs"]), shapes)
        return cls(data["model"], parts, data["signature"], cut, data["cores"])
