"""A TensorFlow node, as its lowering sees it."""

from typing import TYPE_CHECKING, Any

from edgehost.savedmodel.messages.tensors import dtype_name, shape_of, tensor_array
from edgehost.savedmodel.refusal import Refused

if TYPE_CHECKING:
    from edgehost.savedmodel.tracing.program import Program

_READERS = {
    "s": lambda text: text.decode(errors="replace"),
    "type": dtype_name,
    "shape": shape_of,
    "tensor": tensor_array,
    "func": lambda function: function.name,
}
_REQUIRED: Any = object()


class Node:
    def __init__(self, message: Any, program: Program) -> None:
        self.message = message
        self.program = program
        self.name: str = message.name
        self.op: str = message.op
        self.definition: Any = program.definitions.get(self.op)

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """As plain values. `default` is TensorFlow's own, for files whose list of operators omits this one."""
        if name in self.message.attr:
            return _plain(self.message.attr[name])
        for declared in self.definition.attr if self.definition else ():
            if declared.name == name and declared.HasField("default_value"):
                return _plain(declared.default_value)
        if default is _REQUIRED:
            raise Refused(f"it lacks the attribute {name}")
        return default

    def outputs(self) -> list[tuple[str, str]]:
        """The name and type of each output. The members of a list share a name."""
        if self.definition is None:
            raise Refused("it has no builtin, and the SavedModel does not say what types it gives")
        outputs = []
        for output in self.definition.output_arg:
            if output.type_list_attr:
                dtypes = self.attr(output.type_list_attr)
            else:
                dtypes = [self.attr(output.type_attr) if output.type_attr else dtype_name(output.type)]
                dtypes *= self.attr(output.number_attr) if output.number_attr else 1
            outputs += [(output.name, dtype) for dtype in dtypes]
        return outputs

    def output_position(self, name: str) -> int:
        """Where the output of this name starts, among all outputs."""
        if self.definition is None or len(self.definition.output_arg) == 1:
            return 0
        return [output for output, _ in self.outputs()].index(name)

    def recorded_shape(self, position: int) -> tuple[int, ...] | None:
        """What TensorFlow inferred for an output."""
        shapes = self.attr("_output_shapes", [])
        return shapes[position] if position < len(shapes) else None


def _plain(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "list":
        fields = value.list.ListFields()
        return [_read(field.name, item) for field, items in fields for item in items]
    return _read(kind, getattr(value, kind)) if kind else []


def _read(kind: str, item: Any) -> Any:
    return _READERS[kind](item) if kind in _READERS else item
