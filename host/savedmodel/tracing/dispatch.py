"""Gives a node to its lowering, or else makes it a Flex operator, or else refuses it by name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from edgeagent.errors import EdgeError
from edgehost.savedmodel.ir.dims import is_static
from edgehost.savedmodel.ir.graph import Value, current_graph
from edgehost.savedmodel.lowering import LOWERINGS
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.refusal import ConversionError, ListsNeedFlex, NoBuiltin, Refused
from edgehost.savedmodel.tracing.flex import emit_flex
from edgehost.savedmodel.tracing.handles import Resource, Traced
from edgehost.savedmodel.tracing.node import Node


@contextmanager
def naming(node: Node) -> Iterator[None]:
    """Turn a failure into an error that names the node."""
    try:
        yield
    except EdgeError:
        raise
    except Refused as error:
        raise _refusal(node, str(error)) from None
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise _refusal(node, f"its inputs or attributes are not as expected ({error})") from error


def lower(node: Node, arguments: Sequence[Traced]) -> Sequence[Traced]:
    graph = current_graph()
    graph.label = node.name
    try:
        with naming(node):
            results = _lower(node, arguments)
    except (ConversionError, ListsNeedFlex) as error:
        if not node.program.is_loading:
            raise
        # Loading also restores things that inference never touches, such as the state of a data set.
        for resource in arguments:
            if isinstance(resource, Resource):
                resource.problem = f"it is loaded by {node.op}, which failed ({error})"
        return ()
    for position, result in enumerate(results):
        is_vague = isinstance(result, Value) and not is_static(result.known_shape)
        if isinstance(result, Value) and is_vague and result.producer and result.graph is graph:
            if (sizes := node.recorded_shape(position)) is not None:
                result.refine(sizes)
    return results


def _lower(node: Node, arguments: Sequence[Traced]) -> Sequence[Traced]:
    if node.op in node.program.functions:
        return node.program.call(node.op, arguments)
    lowering = LOWERINGS.get(node.op)
    if lowering is None or (node.program.flex_lists and node.op.startswith("TensorList")):
        return emit_flex(node, [as_value(argument) for argument in arguments], "LiteRT has no such builtin")
    if not lowering.takes_handles:
        arguments = [as_value(argument) for argument in arguments]
    try:
        results = lowering.function(node, *arguments)
    except NoBuiltin as error:
        if node.op.startswith("TensorList"):
            raise ListsNeedFlex from None
        if lowering.takes_handles:
            raise
        return emit_flex(node, [as_value(argument) for argument in arguments], str(error))
    return results if isinstance(results, list | tuple) else (results,)


def _refusal(node: Node, cause: str) -> ConversionError:
    return ConversionError(
        f"Cannot convert the node {node.name!r} ({node.op}) of {node.program.file}: {cause}. "
        "Export the model without it, or choose another signature."
    )
