"""The table of TensorFlow operators that have numpy kernels.

A kernel is a plain function. Its positional parameters are the node's inputs. Its keyword-only parameters
are the node's attributes, under TensorFlow's names and with TensorFlow's defaults, and `site` if it needs one.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from edgeagent.flex import PREFIX, is_flex
from edgeagent.model.graph import Node

Function = TypeVar("Function", bound=Callable[..., Any])
Store = dict[Hashable, Any]  # The variables and tables of one model, by handle.


@dataclass
class Site:
    """What a kernel may know of its node, besides the attributes."""

    dtypes: list[np.dtype]  # Of the outputs.
    store: Store
    name: Hashable  # The same for this node alone, however often it is prepared.
    state: Any = None  # The kernel's own, such as a generator. A reset makes it None again.


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    # For some attributes, a test of the values that the kernel handles. The default always passes.
    only: Mapping[str, Callable[[Any], bool]] = field(default_factory=dict)
    holds_objects: bool = False  # It takes or gives tensor lists or resources, as Python objects.
    is_elementwise: bool = False  # Of one input, so that threads can share the work.
    is_literal: bool = False  # It wants float16 values as they are, not widened.


OPERATORS: dict[str, Operator] = {}


def flex(*names: str, **details: Any) -> Callable[[Function], Function]:
    """Register a kernel. `details` are the fields of `Operator`."""

    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names, Operator(function, **details)))
        return function

    return register


def flex_table(functions: Mapping[str, Callable[..., Any]], **details: Any) -> None:
    """Register several kernels. A key may hold several names, with spaces between them."""
    for names, function in functions.items():
        flex(*names.split(), **details)(function)


def keeps_shape(node: Node) -> bool:
    """Whether this is a Flex node whose one output is known to have the shape of its one input."""
    operator = OPERATORS.get(node.op.removeprefix(PREFIX)) if is_flex(node) else None
    return bool(operator and operator.is_elementwise and len(node.inputs) == len(node.outputs) == 1)


def one_of(*values: Any) -> Callable[[Any], bool]:
    return values.__contains__
