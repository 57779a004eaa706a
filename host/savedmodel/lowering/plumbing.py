"""Constants, calls and nodes that pass their inputs on."""

from collections.abc import Sequence

from edgehost.savedmodel.ir.graph import Value
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.refusal import Refused
from edgehost.savedmodel.tracing.handles import Traced, Unusable, Variable
from edgehost.savedmodel.tracing.node import Node


@lowers("Const HostConst")
def _const(node: Node) -> Value:
    array = node.attr("value")
    return Value(node.attr("dtype"), array.shape, array)


@lowers("Identity Snapshot NextIteration", takes_handles=True)
def _identity(node: Node, x: Traced) -> Traced:
    return as_value(x) if isinstance(x, Variable) and x.is_reference else x


@lowers("IdentityN RefIdentity RefNextIteration", takes_handles=True)
def _identities(node: Node, *inputs: Traced) -> Sequence[Traced]:
    return inputs


@lowers("StopGradient PreventGradient CheckNumerics CheckNumericsV2 EnsureShape PlaceholderWithDefault Print")
@lowers("DeepCopy GuaranteeConst DebugIdentityV2")
def _first(node: Node, x: Value, *ignored: Value) -> Value:
    return x


@lowers("NoOp DisableCopyOnRead TensorArrayCloseV3", takes_handles=True)
def _nothing(node: Node, *inputs: Traced) -> Sequence[Traced]:
    return ()


@lowers("OptionalFromValue OptionalNone FakeParam", takes_handles=True)
def _for_gradients(node: Node, *inputs: Traced) -> Unusable:
    """Branches return these for a backward pass to use."""
    return Unusable(f"{node.op} cannot be converted")


@lowers("Placeholder PlaceholderV2")
def _placeholder(node: Node) -> Value:
    raise Refused("the outputs depend on it, but it is not an input of the signature")


@lowers("PartitionedCall StatefulPartitionedCall", takes_handles=True)
def _call(node: Node, *arguments: Traced) -> Sequence[Traced]:
    return node.program.call(node.attr("f"), arguments)
