"""Gives a node to its lowering, or else makes it a Flex operator, or else refuses it by name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from edgeagent.errors import EdgeError
from edgehost.savedmodel.ir.dims import is_static
from edgehost.savedmodel.ir.graph import Value, current_graph
from edgehost.savedmodel.lowering import LOWERINGS
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.refusal import ConversionError, ListsNeedFlex, NoBuiltin, Refused
from edgehost.savedmodel.tracing.flex import emit_flex
from edgehost.savedmodel.tracing.half import in_float32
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
        is_open = isinstance(result, Value) and result.graph is graph and not is_static(result.known_shape)
        sizes = node.recorded_shape(position) if is_open else None
        if sizes is not None and isinstance(result, Value) and result.producer:
            result.refine(sizes)
    return results


def _lower(node: Node, arguments: Sequence[Traced]) -> Sequence[Traced]:
    if node.op in node.program.functions:
        return node.program.call(node.op, arguments)
    lowering, is_list = LOWERINGS.get(node.op), node.op.startswith("TensorList")
    if lowering is None or (is_list and node.program.flex_lists):
        reason = "its list cannot be held as one tensor" if lowering else "LiteRT has no such builtin"
        return emit_flex(node, list(map(as_value, arguments)), reason)

    def run(inputs: Sequence[Traced]) -> Sequence[Any]:
        results = lowering.function(node, *inputs)
        return results if isinstance(results, list | tuple) else (results,)

    if not lowering.takes_handles:
        return _lower_on_tensors(node, run, list(map(as_value, arguments)))
    try:
        return run(arguments)
    except NoBuiltin:
        if is_list:
            raise ListsNeedFlex from None
        raise


def _lower_on_tensors(
    node: Node, run: Callable[[Sequence[Value]], Sequence[Any]], inputs: list[Value]
) -> Sequence[Traced]:
    try:
        try:
            return run(inputs)
        except NoBuiltin:
            if node.op in ("Cast", "Bitcast") or all(x.dtype != "float16" for x in inputs):
                raise
            return in_float32(run, inputs)
    except NoBuiltin as error:
        return emit_flex(node, inputs, str(error))


def _refusal(node: Node, cause: str) -> ConversionError:
    return ConversionError(
        f"Cannot convert the node {node.name!r} ({node.op}) of {node.program.file}: {cause}. "
        "Export the model without it, or choose another signature."
    )
