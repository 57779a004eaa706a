"""What a Flex node's options hold: a FlexBuffer of the operator's name and TensorFlow's NodeDef."""

import struct
from typing import Any

from flatbuffers import flexbuffers

from edgeagent.flex.wire import Message
from edgeagent.model.graph import Node

# The field numbers of AttrValue, which its ListValue shares.
_LIST, _STRING, _INT, _FLOAT, _BOOL, _TYPE, _SHAPE = range(1, 8)
_NODE_ATTRIBUTES = 5


class DataType(int):
    """An attribute that holds a number from TensorFlow's DataType enum."""


def node_def(node: Node) -> bytes:
    """The serialised NodeDef. Raises ValueError for damaged options."""
    try:
        return bytes(flexbuffers.GetRoot(bytes(node.custom_options)).AsVector[1].AsStringBytes)
    except (ValueError, TypeError, LookupError, AssertionError, struct.error):
        raise ValueError("its options are damaged") from None


def attributes(node: Node) -> dict[str, Any]:
    """By name. Those at their defaults may be missing. Strings are bytes; tensors and functions are None."""
    found: dict[str, Any] = {}
    for name, value in Message(node_def(node)).mapping(_NODE_ATTRIBUTES).items():
        is_list = _LIST in value.fields
        values = _values(value.message(_LIST) if is_list else value)
        found[name.decode()] = values if is_list else next(reversed(values), None)
    return found


def _values(message: Message) -> list[Any]:
    return [
        *message.strings(_STRING),
        *message.integers(_INT),
        *message.floats(_FLOAT),
        *map(bool, message.integers(_BOOL)),
        *map(DataType, message.integers(_TYPE)),
        *map(_shape, message.messages(_SHAPE)),
    ]


def _shape(shape: Message) -> tuple[int, ...] | None:
    """Unknown sizes are -1; an unknown rank is None."""
    if any(shape.integers(3)):
        return None
    return tuple((axis.integers(1) or [0])[-1] for axis in shape.messages(2))
