"""Variables. Those that no signature writes become constants; the rest become LiteRT's resource variables."""

from collections.abc import Sequence

from edgehost.savedmodel.checkpoint.slices import parse_spec, region
from edgehost.savedmodel.ir.arithmetic import binary
from edgehost.savedmodel.ir.dims import from_sizes
from edgehost.savedmodel.ir.emit import emit_stateful
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.lowering.registry import LOWERINGS, lowers
from edgehost.savedmodel.refusal import ListsNeedFlex, Refused
from edgehost.savedmodel.tracing.handles import Resource, TensorList, Traced, Unusable, Variable
from edgehost.savedmodel.tracing.node import Node

_UPDATES = {
    "AssignAdd": "ADD",
    "AssignAddVariableOp": "ADD",
    "AssignSub": "SUB",
    "AssignSubVariableOp": "SUB",
}
_READERS = {"ResourceGather": "GatherV2", "ResourceGatherNd": "GatherNd", "VariableShape": "Shape"}


def as_value(traced: Traced) -> Value:
    """For an operator that takes only tensors."""
    if isinstance(traced, Value):
        return traced
    if isinstance(traced, Variable) and traced.is_reference:
        return _read(traced)
    if isinstance(traced, TensorList):
        raise ListsNeedFlex
    if isinstance(traced, Unusable):
        raise Refused(traced.reason)
    raise Refused(f"there is no builtin for this use of the resource {traced.name!r}")


def resource_name(node: Node) -> str:
    return node.attr("shared_name", "") or node.name


@lowers("VarHandleOp VariableV2 Variable")
def _handle(node: Node) -> Resource:
    name = resource_name(node)
    variable = Variable(name, sizes=node.attr("shape"), is_reference=node.op != "VarHandleOp")
    return node.program.resources.setdefault(name, variable)


@lowers("RestoreV2")
def _restore(node: Node, prefix: Value, keys: Value, specs: Value) -> Sequence[Traced]:
    if not node.program.is_loading:
        raise Refused("it reads a checkpoint at run time")
    results: list[Traced] = []
    for key, spec, dtype in zip(keys.constant, specs.constant, node.attr("dtypes"), strict=True):
        name = key.decode()
        if name in node.program.checkpoint:
            array = node.program.checkpoint[name][region(parse_spec(spec.decode()))]
            results.append(Value(dtype, array.shape, array, name))
        else:
            results.append(Unusable(f"the checkpoint has no key {name!r}"))
    return results


@lowers("ReadVariableOp", takes_handles=True)
def _read_variable(node: Node, handle: Traced) -> Value:
    return _read(handle)


@lowers(" ".join(_READERS), takes_handles=True)
def _read_part(node: Node, handle: Traced, *indices: Value) -> Value:
    if node.op == "ResourceGather":
        indices = (*indices, constant(node.attr("batch_dims", 0)))
    return LOWERINGS[_READERS[node.op]].function(node, _read(handle), *indices)


@lowers("VarIsInitializedOp IsVariableInitialized", takes_handles=True)
def _is_initialized(node: Node, variable: Resource) -> Value:
    return constant(not variable.problem, "bool")


@lowers(" ".join(["Assign AssignVariableOp", *_UPDATES]), takes_handles=True)
def _assign(node: Node, variable: Traced, given: Traced) -> Sequence[Traced]:
    value = as_value(given)
    if node.op in _UPDATES:
        value = binary(_UPDATES[node.op], _read(variable), value)
    if not isinstance(variable, Variable):
        raise Refused("what it assigns to is not a variable")
    program = node.program
    if program.is_loading:
        if value.array is None:
            raise Refused("the value is not constant")
        variable.initial, variable.problem = value, ""
        return [variable]
    variable.is_written = True
    if variable not in program.initialized:
        program.initialized[variable] = len(program.initialized)
        with program.initializer.building():
            emit_stateful("ASSIGN_VARIABLE", [_handle_value(variable), _initial(variable)], [])
    emit_stateful("ASSIGN_VARIABLE", [_handle_value(variable), value], [])
    return [variable]


def _initial(variable: Variable) -> Value:
    if variable.problem or variable.initial is None:
        raise Refused(f"the variable {variable.name!r} cannot be used, as {variable.problem}")
    return variable.initial


def _read(variable: Traced) -> Value:
    if not isinstance(variable, Variable):
        raise Refused(
            variable.reason if isinstance(variable, Unusable) else "what it reads is not a variable"
        )
    initial = _initial(variable)
    if not variable.is_written:
        return initial
    shape = None if variable.sizes is None else from_sizes(variable.sizes)
    return emit_stateful("READ_VARIABLE", [_handle_value(variable)], [(initial.dtype, shape)])[0]


def _handle_value(variable: Variable) -> Value:
    return emit_stateful("VAR_HANDLE", [], [("resource", ())], container="", sharedName=variable.name)[0]
