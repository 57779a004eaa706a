"""Forms of JSON values, checked where they come in so that nothing later meets a value it cannot use.

A form is `Any`, `object` (anything, not even looked into), str, bool, float (NaN too), an enum of texts,
`[item]`, `{str: item}`, or an instance of a class below.
"""

import reprlib
import sys
from dataclasses import MISSING, dataclass, field, fields
from enum import EnumType
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

MAX_DEPTH = 32


class Misfit(Exception):
    """A value does not have its form. `path` is filled in from the inside out."""

    def __init__(self, complaint: str) -> None:
        super().__init__(complaint)
        self.path = ""


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    is_whole: bool = False


@dataclass(frozen=True)
class Record:
    """An object. Unless it is closed, keys that are not listed may hold anything."""

    required: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)  # Absent, null or of that form.
    unless_absent: dict[str, Any] = field(default_factory=dict)  # Absent or of that form.
    is_closed: bool = False


@dataclass(frozen=True)
class OrNull:
    form: Any


@dataclass(frozen=True)
class Row:
    """A list with a form for each place."""

    forms: tuple[Any, ...]


@dataclass(frozen=True)
class Some:
    """A list that is not empty."""

    item: Any


REAL = Number(-sys.float_info.max, sys.float_info.max)
WHOLE = Number(-(2**63), 2**63, is_whole=True)
COUNT = Number(0, 2**63, is_whole=True)
SIZE = Number(0, REAL.high)
TIME = Number(0, 1e15)
DATE = Number(0, 3e10)
READING = Number(-1e6, 1e6)

_NAMES = {str: "text", float: "a number", bool: "true or false", list: "a list", dict: "an object"}
_CONTAINERS = {Record: dict, Row: list, Some: list}


def record_of(kind: type, **forms: Any) -> Record:
    """A dataclass's form follows its annotations, and `forms` says what they cannot. Defaults are optional."""
    record = Record()
    for known in fields(kind):
        is_required = known.default is MISSING and known.default_factory is MISSING
        side = record.required if is_required else record.optional
        side[known.name] = forms.get(known.name) or _from_annotation(known.type)
    return record


def arguments_of(kind: type, **forms: Any) -> Record:
    """As `record_of`, for an object that holds every field and no more, and null only where annotated."""
    record = record_of(kind, **forms)
    required = record.required | record.optional
    for known in fields(kind):
        if NoneType in get_args(known.type):
            required[known.name] = OrNull(required[known.name])
    return Record(required, is_closed=True)


def check(value: Any, form: Any, depth: int = 1) -> None:
    """Raises Misfit."""
    if isinstance(form, Number):
        if type(value) not in ((int,) if form.is_whole else (int, float)):
            raise _not("a whole number" if form.is_whole else "a number", value)
        if not form.low <= value <= form.high:
            raise _not(f"a number from {form.low:g} to {form.high:g}", value)
    elif isinstance(form, OrNull):
        if value is not None:
            check(value, form.form, depth)
    elif isinstance(form, EnumType):
        if value not in list[Any](form):
            raise _not(f"one of {', '.join(form)}", value)
    elif form is Any:
        if isinstance(value, list | dict):
            _check_items(value, [Any] if isinstance(value, list) else {str: Any}, depth)
    else:
        kind = form if isinstance(form, type) else _CONTAINERS.get(type(form), type(form))
        if not isinstance(value, kind):
            raise _not(_NAMES[kind], value)
        if kind in (list, dict):
            _check_items(value, form, depth)


def _check_items(container: Any, form: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Misfit(f"is nested more than {MAX_DEPTH} levels deep, which is the limit")
    if isinstance(form, Record):
        if absent := form.required.keys() - container.keys():
            raise Misfit(f"has no {min(absent)!r}")
        if form.is_closed and (strange := container.keys() - form.required.keys()):
            raise Misfit(f"has the unknown key {reprlib.repr(min(strange))}")
    elif (isinstance(form, Some) and not container) or (
        isinstance(form, Row) and len(container) != len(form.forms)
    ):
        raise Misfit(f"cannot have {len(container):,} items")
    for key, item in enumerate(container) if isinstance(container, list) else container.items():
        try:
            check(item, _inner(form, key, item), depth + 1)
        except Misfit as misfit:
            misfit.path = (f"[{key}]" if isinstance(key, int) else f".{key[:40]}") + misfit.path
            raise


def _inner(form: Any, key: Any, item: Any) -> Any:
    if isinstance(form, Record):
        strict = form.required.get(key) or form.unless_absent.get(key)
        return strict or (Any if item is None else form.optional.get(key, Any))
    if isinstance(form, list):
        return form[0]
    if isinstance(form, dict):
        return form[str]
    return form.item if isinstance(form, Some) else form.forms[key]


def _from_annotation(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        kinds = [kind for kind in arguments if kind is not NoneType]
        return _from_annotation(kinds[0]) if len(kinds) == 1 else Any
    if origin in (list, tuple):
        return [_from_annotation(arguments[0])]
    if origin is dict:
        return {str: _from_annotation(arguments[1])}
    if isinstance(annotation, EnumType):
        return annotation
    return {int: WHOLE, float: REAL, str: str, bool: bool}.get(annotation, Any)


def _not(wanted: str, value: Any) -> Misfit:
    return Misfit(f"is {'null' if value is None else reprlib.repr(value)}, not {wanted}")
