"""From a Flex node to its numpy kernel."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgeagent.errors import Unsupported
from edgeagent.flex import PREFIX, operators  # noqa: F401 - importing the operators fills OPERATORS
from edgeagent.flex.node_def import DataType, attributes
from edgeagent.flex.registry import OPERATORS, Operator, Site, Store
from edgeagent.flex.threads import Threads
from edgeagent.interpreter.operators import OPAQUE_DTYPES, storage_dtype
from edgeagent.model.graph import OMITTED, Node, Tensor

# In TensorFlow's DataType: the quantised types, bfloat16, and from 24 on those of 8 bits or fewer.
_FOREIGN_TYPES = {11, 12, 13, 14, 15, 16, *range(24, 100)}


class OwnNode:
    """Runs one node. A variant or a resource is a Python object, and any other tensor an array."""

    source = f"numpy {np.__version__}"

    def __init__(self, node: Node, tensors: Sequence[Tensor], store: Store, threads: Threads) -> None:
        """Raises `Unsupported`, with the bare cause, if no kernel handles this node."""
        operator = OPERATORS.get(node.op.removeprefix(PREFIX))
        if operator is None:
            raise Unsupported("the numpy kernels have no such operator")
        if OMITTED in node.inputs or OMITTED in node.outputs:
            raise Unsupported("one of its tensors is missing")
        inputs, outputs = ([tensors[index] for index in side] for side in (node.inputs, node.outputs))
        if not operator.holds_objects and any(tensor.dtype in OPAQUE_DTYPES for tensor in inputs + outputs):
            raise Unsupported("its numpy kernel takes no tensor lists or resources")
        dtypes = [storage_dtype(tensor, "float32") for tensor in outputs]
        self._site = Site(dtypes, store, (*(tensor.name for tensor in outputs), bytes(node.custom_options)))
        self._is_opaque = [tensor.dtype in OPAQUE_DTYPES for tensor in outputs]
        # numpy's own float16 arithmetic is slow, and rounds inside sums.
        halves = [position for position, tensor in enumerate(inputs) if tensor.dtype == "float16"]
        self._halves = [] if operator.is_literal else halves
        self._function = _bound(operator, node, self._site)
        if operator.is_elementwise:
            self._function = partial(threads.map_elements, self._function)

    def run(self, inputs: list[Any]) -> list[Any]:
        for position in self._halves:
            inputs[position] = inputs[position].astype(np.float32)
        results = self._function(*inputs)
        if type(results) not in (tuple, list):
            results = () if results is None else (results,)
        if len(results) != len(self._is_opaque):
            raise ValueError(f"it gave {len(results)} outputs, and the node has {len(self._is_opaque)}")
        typed = zip(results, self._site.dtypes, self._is_opaque, strict=True)
        return [result if is_opaque else np.asarray(result, dtype) for result, dtype, is_opaque in typed]

    def reset(self) -> None:
        self._site.state = None

    def close(self) -> None:
        self.reset()


def _bound(operator: Operator, node: Node, site: Site) -> Callable[..., Any]:
    try:
        given = attributes(node)
    except ValueError:
        raise Unsupported("its options are damaged") from None
    for name, value in given.items():
        is_foreign = isinstance(value, DataType) and value in _FOREIGN_TYPES
        if is_foreign or (name in operator.only and not operator.only[name](value)):
            raise Unsupported(f"its numpy kernel does not handle {name} = {_shown(value)}")
    function = operator.function
    if isinstance(function, np.ufunc):
        # One array more would be taken as the place for the result.
        if len(node.inputs) != function.nin:
            raise Unsupported(f"it has {len(node.inputs)} inputs, not {function.nin}")
        return function
    signature = inspect.signature(function)
    wanted = {
        name for name, parameter in signature.parameters.items() if parameter.kind is parameter.KEYWORD_ONLY
    }
    keywords = {name: value for name, value in (given | {"site": site}).items() if name in wanted}
    try:
        signature.bind(*node.inputs, **keywords)
    except TypeError as error:
        raise Unsupported(f"its inputs or attributes do not suit the operator ({error})") from None
    return partial(function, **keywords)


def _shown(value: Any) -> str:
    if isinstance(value, DataType):
        return f"TensorFlow's type number {value}"
    return repr(value).removeprefix("b") if isinstance(value, bytes) else repr(value)
