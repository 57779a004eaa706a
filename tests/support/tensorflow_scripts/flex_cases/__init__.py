"""Small graphs, by name, that between them use every TensorFlow operator with a numpy kernel."""

from flex_cases.arrays import ARRAYS
from flex_cases.elementwise import ELEMENTWISE
from flex_cases.makers import F32, I32, TEXTS, floats, op
from flex_cases.networks import NETWORKS
from flex_cases.reductions import REDUCTIONS
from flex_cases.structures import STRUCTURES

CASES = ELEMENTWISE | ARRAYS | REDUCTIONS | NETWORKS | STRUCTURES


def list_without_a_kernel():
    whole = op("TensorListFromTensor", floats(2, 3), [3])
    return op("TensorListStack", op("AddN", [whole, whole]), [3], element_dtype=F32)


def counter_without_a_kernel():
    handle = op("VarHandleOp", dtype=I32, shape=[], shared_name="count")
    was_there = op("VarIsInitializedOp", handle)
    op("AssignVariableOp", handle, 5)
    return was_there, op("ReadVariableOp", handle, dtype=I32)


# What the numpy kernels lack: an operator, an attribute's value, a pattern, and operators on lists and variables.
BORROWED = {
    "borrowed_operator": lambda: op("Erf", op("Digamma", floats(5) ** 2)),
    "borrowed_unit": lambda: op("StringLength", TEXTS, unit="UTF8_CHAR"),
    "borrowed_pattern": lambda: op("StaticRegexReplace", TEXTS, pattern=r"\p{Lu}", rewrite="_"),
    "borrowed_variable": counter_without_a_kernel,
    "borrowed_list": list_without_a_kernel,
}
