"""The table of lowerings. Each takes the node and its inputs, and gives its output or a list of them.

A lowering raises `NoBuiltin` for a form that it cannot express. Whatever it had emitted is then pruned.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Lowering(NamedTuple):
    function: Callable[..., Any]
    takes_handles: bool  # Its inputs may be variables, tables and lists, as well as tensors.


LOWERINGS: dict[str, Lowering] = {}


def lowers[Function: Callable[..., Any]](
    ops: str, *, takes_handles: bool = False
) -> Callable[[Function], Function]:
    """`ops` holds one name, or several with spaces between them."""

    def register(function: Function) -> Function:
        LOWERINGS.update(dict.fromkeys(ops.split(), Lowering(function, takes_handles)))
        return function

    return register
