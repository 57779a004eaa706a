"""From signatures to graphs of builtins."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgeagent.errors import InputError
from edgehost.savedmodel.ir.dims import from_sizes
from edgehost.savedmodel.ir.graph import Graph, Value
from edgehost.savedmodel.ir.prune import prune
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.messages.tensors import dtype_name, shape_of
from edgehost.savedmodel.refusal import ConversionError, ListsNeedFlex, Refused
from edgehost.savedmodel.tracing.program import Program

InputShapes = Mapping[str, Sequence[int]]


def trace_signatures(
    program: Program, signatures: Mapping[str, Any], input_shapes: InputShapes
) -> dict[str, Graph | ConversionError]:
    """Inputs and outputs are in the order of their names."""
    while True:
        program.restart()
        written = sum(variable.is_written for variable in program.variables)
        traced = {
            key: _attempt(program, key, signature, input_shapes) for key, signature in signatures.items()
        }
        # A variable that turned out to be written was read as a constant until then.
        if sum(variable.is_written for variable in program.variables) == written:
            return traced


def _attempt(
    program: Program, key: str, signature: Any, input_shapes: InputShapes
) -> Graph | ConversionError:
    try:
        program.flex_lists = False
        try:
            return _trace(program, key, signature, input_shapes)
        except ListsNeedFlex:
            program.flex_lists = True
            return _trace(program, key, signature, input_shapes)
    except (Refused, ListsNeedFlex) as error:
        cause = str(error) or "a TensorArray has items whose shape is not fixed"
        return ConversionError(
            f"Cannot convert the signature {key!r} of {program.file}: {cause}. Export it otherwise."
        )
    except ConversionError as error:
        return error


def _trace(program: Program, key: str, signature: Any, input_shapes: InputShapes) -> Graph:
    for name, info in (*signature.inputs.items(), *signature.outputs.items()):
        if not info.name:
            raise Refused(f"{name!r} is a sparse or ragged tensor, and LiteRT takes only dense ones")
    with Graph(key).building() as graph:
        feeds: dict[str, Value] = {}
        for name, info in sorted(signature.inputs.items()):
            sizes = _input_sizes(name, shape_of(info.tensor_shape), input_shapes.get(name))
            feeds[info.name] = graph.add_input(
                dtype_name(info.dtype), None if sizes is None else from_sizes(sizes), name
            )
        results = program.run(feeds, [signature.outputs[name].name for name in sorted(signature.outputs)])
        graph.outputs = [as_value(result) for result in results]
    prune(graph)
    return graph


def _input_sizes(
    name: str, declared: Sequence[int] | None, given: Sequence[int] | None
) -> Sequence[int] | None:
    if declared is None or given is None:
        return declared if given is None else given
    if len(given) != len(declared) or any(a not in (-1, b) for a, b in zip(declared, given, strict=True)):
        raise InputError(
            f"The input {name!r} has the shape {list(declared)}, so it cannot be {list(given)}. "
            "Change only the sizes that are -1."
        )
    return given
