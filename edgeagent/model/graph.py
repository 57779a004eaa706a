"""A model as plain, editable objects. Nodes and subgraphs refer to tensors by index, as the file does."""

from dataclasses import dataclass, field
from typing import Any

from edgeagent.values import Bytes

# In the order of the schema's TensorType.
DTYPES = (
    "float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8",
    "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16",
    "int2", "uint4", "float8_e4m3fn", "float8_e5m2",
)  # fmt: skip

OMITTED = -1  # An optional input that a node does without.


@dataclass(slots=True)
class Quantization:
    """real = scale * (q - zero point). Several scales run along `axis`."""

    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    axis: int = 0
    details: Any = None  # A schema object, such as BlockwiseQuantizationT, which overrides the above.


@dataclass(slots=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    data: Bytes | None = None  # A constant's bytes; for a file that was read, a view of that file.
    quantization: Quantization | None = None
    shape_signature: tuple[int, ...] | None = None  # The shape, with -1 for axes that may be resized.
    is_variable: bool = False
    has_rank: bool = True
    sparsity: Any = None  # The schema's SparsityParametersT.
    variant_tensors: Any = None  # A list of the schema's VariantSubTypeT.


@dataclass(slots=True)
class Node:
    op: str  # A builtin's name such as CONV_2D, or CUSTOM:<its name>.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Any = None  # A schema object, such as Conv2DOptionsT.
    custom_options: Bytes = b""
    version: int = 1
    intermediates: tuple[int, ...] = ()
    mutating_inputs: tuple[bool, ...] = ()


@dataclass(slots=True)
class Subgraph:
    tensors: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    name: str = ""

    def add_tensor(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1


@dataclass(slots=True)
class SignatureDef:
    """Names for a subgraph's inputs and outputs, each mapped to a tensor index."""

    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(slots=True)
class Model:
    subgraphs: list[Subgraph] = field(default_factory=list)
    signatures: list[SignatureDef] = field(default_factory=list)
    metadata: dict[str, Bytes] = field(default_factory=dict)
    description: str = ""
