"""Building a model node by node, with every index checked as it is given."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from edgeagent.arrays import to_value
from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import DTYPES, OMITTED, Model, Node, Quantization, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import CUSTOM_PREFIX, OPERATOR_NAMES
from edgeagent.model.write import save_model, write_model
from edgeagent.values import Bytes

_BUILTINS = set(OPERATOR_NAMES.values())


class GraphBuilder:
    """One subgraph of a model. The first is the main one; `add_subgraph` gives builders for others."""

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model()
        self.number = len(self.model.subgraphs)
        self.graph = Subgraph()
        self.model.subgraphs.append(self.graph)
        self._written: set[int] = set()

    def add_subgraph(self) -> "GraphBuilder":
        """Its `number` is what a WHILE, IF or CALL_ONCE node's options name."""
        return GraphBuilder(self.model)

    def add_tensor(
        self,
        name: str,
        dtype: str = "float32",
        shape: Sequence[int] = (),
        *,
        quantization: Quantization | None = None,
        is_variable: bool = False,
    ) -> int:
        """An axis of -1 may be resized, and starts at 1."""
        if dtype not in DTYPES:
            raise InputError(
                f"Tensor {name!r} has the unknown type {dtype!r}. Choose from: {', '.join(DTYPES)}."
            )
        if min(shape, default=0) < -1:
            raise InputError(f"Tensor {name!r} has the shape {list(shape)}. Give lengths from 0 up, or -1.")
        signature = tuple(shape) if -1 in shape else None
        return self.graph.add_tensor(
            Tensor(name, dtype, tuple(map(abs, shape)), None, quantization, signature, is_variable)
        )

    def add_input(
        self,
        name: str,
        dtype: str = "float32",
        shape: Sequence[int] = (),
        *,
        quantization: Quantization | None = None,
    ) -> int:
        index = self.add_tensor(name, dtype, shape, quantization=quantization)
        self.graph.inputs += (index,)
        self._written.add(index)
        return index

    def add_constant(self, name: str, values: ArrayLike, *, quantization: Quantization | None = None) -> int:
        value = to_value(values)
        index = self.add_tensor(name, value.dtype, value.shape, quantization=quantization)
        self.graph.tensors[index].data = bytes(value.data)
        self._written.add(index)
        return index

    def add_node(
        self,
        op: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        options: Any = None,
        custom_options: Bytes = b"",
    ) -> int:
        """`op` is a builtin's name or `CUSTOM:<name>`; `options` is a schema object. Returns its number."""
        if op not in _BUILTINS and not op.startswith(CUSTOM_PREFIX):
            raise InputError(f"There is no builtin operator {op!r}. For your own, write {CUSTOM_PREFIX}{op}.")
        self._check_indices([index for index in inputs if index != OMITTED], f"an input of {op}")
        self._check_indices(outputs, f"an output of {op}")
        for position, index in enumerate(outputs):
            if index in inputs:
                raise InputError(
                    f"Tensor {index} is both an input and an output of {op}. Add another tensor."
                )
            if index in self._written or index in outputs[:position]:
                raise InputError(f"Tensor {index} has a value already, so it cannot be an output of {op}.")
        self._written.update(outputs)
        self.graph.nodes.append(Node(op, tuple(inputs), tuple(outputs), options, custom_options))
        return len(self.graph.nodes) - 1

    def set_outputs(self, outputs: Sequence[int]) -> None:
        self._check_indices(outputs, "an output of the subgraph")
        self.graph.outputs = tuple(outputs)

    def add_signature(self, key: str, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        if not (
            set(inputs.values()) <= set(self.graph.inputs)
            and set(outputs.values()) <= set(self.graph.outputs)
        ):
            raise InputError(f"Signature {key!r} may name only the subgraph's own inputs and outputs.")
        if any(signature.key == key for signature in self.model.signatures):
            raise InputError(f"The model has a signature {key!r} already. Choose another key.")
        self.model.signatures.append(SignatureDef(key, self.number, dict(inputs), dict(outputs)))

    def drop_unused_inputs(self) -> None:
        """Remove the inputs that no node reads and that are not outputs, from the signatures too."""
        used = {index for node in self.graph.nodes for index in node.inputs}.union(self.graph.outputs)
        self.graph.inputs = tuple(index for index in self.graph.inputs if index in used)
        for signature in self.model.signatures:
            if signature.subgraph == self.number:
                signature.inputs = {name: index for name, index in signature.inputs.items() if index in used}

    def build(self) -> ModelFile:
        """The whole model as a file in memory. Its `data` serves as `model_content`."""
        return write_model(self.model)

    def save(self, path: str | Path) -> None:
        save_model(self.model, Path(path))

    def _check_indices(self, indices: Sequence[int], role: str) -> None:
        for index in indices:
            if not 0 <= index < len(self.graph.tensors):
                raise InputError(
                    f"Tensor {index} cannot be {role}: there are only {len(self.graph.tensors)}."
                )
