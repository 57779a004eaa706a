"""Bytes as edits of a JSON value. Random bytes are seldom JSON, so they would test only the first check."""

import copy
import struct

_EDIT = struct.Struct("<HB")
_MAX_EDITS = 4
DELETE, DOUBLE, RENAME, NEST, BORROW = "delete", "double", "rename", "nest", "borrow"
CHANGES = (
    None, True, False, 0, 1, 2, -1, 7, 255, 2**31, 2**39, 2**64, 10**400, 0.0, 0.5, -0.5, 1e-320, 1e308,
    float("nan"), float("inf"), "", ".", "..", "../outside", "/", "a\0b", "\ud800", "\x1b[2J<&",
    "x" * 5000, "string", "int4", "int8", "bool", "float64", "pass", "wrong", "gpu", "nnapi:", "external:",
    "numpy", "{", "[]", "[[]]", "null",
    [], [None], [0], [-1], [2**39, 2**39, 0], [1] * 33, [""], [[]], [{}], {}, {"": None}, {"crash": 1}, {"hang": ""},
    DELETE, DOUBLE, RENAME, NEST, BORROW,
)  # fmt: skip


def edited(document, data):
    """A copy of a list or an object. Each 3 bytes pick a place in it, and a change to make there."""
    document = copy.deepcopy(document)
    for start in range(0, min(len(data) - _EDIT.size + 1, _MAX_EDITS * _EDIT.size), _EDIT.size):
        number, choice = _EDIT.unpack_from(data, start)
        if found := list(places(document)):
            holder, key = found[(number + choice // len(CHANGES) + 1) % len(found)]
            _change(*found[number % len(found)], CHANGES[choice % len(CHANGES)], holder[key])
    return document


def places(value):
    """Each list or object inside a value, with each of its keys. Of a long list, only the first few."""
    keys = value if isinstance(value, dict) else range(min(len(value), 4)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def _change(holder, key, change, neighbour):
    if change is DELETE:
        del holder[key]
    elif change is DOUBLE:
        holder[key] = holder[key] * 2 if isinstance(holder[key], list | str | int | float) else None
    elif change is RENAME:
        holder.update({"other": holder.pop(key)}) if isinstance(holder, dict) else holder.reverse()
    elif change is NEST:
        for _ in range(40):
            holder[key] = [holder[key]]
    else:
        holder[key] = copy.deepcopy(neighbour if change is BORROW else change)
