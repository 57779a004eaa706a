"""The form that a saved report must have, so that no view or gate meets a value it cannot use."""

import reprlib
import sys
from dataclasses import MISSING, dataclass, field, fields
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from edgehost.results import Report, Result, Verdict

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
    """An object. Its optional keys may be absent or null, and keys that are not listed may hold anything."""

    required: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)


REAL = Number(-sys.float_info.max, sys.float_info.max)
WHOLE = Number(-(2**63), 2**63, is_whole=True)
COUNT = Number(0, 2**63, is_whole=True)
SIZE = Number(0, REAL.high)
TIME = Number(0, 1e15)
READING = Number(-1e6, 1e6)

_NAMES = {str: "text", bool: "true or false", list: "a list", dict: "an object"}


def _from_annotation(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        kinds = [kind for kind in arguments if kind is not NoneType]
        return _from_annotation(kinds[0]) if len(kinds) == 1 else Any
    if origin is list:
        return [_from_annotation(arguments[0])]
    if origin is dict:
        return {str: _from_annotation(arguments[1])}
    return {int: WHOLE, float: REAL, str: str, bool: bool, Verdict: Verdict}.get(annotation, Any)


def _record(kind: type, **forms: Any) -> Record:
    """A dataclass's form follows its annotations. `forms` says what they cannot."""
    record = Record()
    for known in fields(kind):
        is_required = known.default is MISSING and known.default_factory is MISSING
        side = record.required if is_required and known.name != "command" else record.optional
        side[known.name] = forms.get(known.name) or _from_annotation(known.type)
    return record


_READINGS = dict.fromkeys(("temperature_c", "thermal_status", "battery_percent"), READING)
_RESULT = _record(
    Result,
    **dict.fromkeys(("threads", "delegated_nodes", "total_nodes", "peak_memory_bytes"), COUNT),
    **dict.fromkeys(("init_ms", "warm_init_ms", "first_inference_ms"), TIME),
    error=Record(
        optional={
            "relative_l2": SIZE,
            **dict.fromkeys(("max_abs", "cosine", "snr_db", "top1_agreement"), REAL),
        }
    ),
    latency_ms=Record(
        optional={
            **dict.fromkeys(("median", "ci_low", "ci_high", "p90", "p99", "min", "max", "cool_median"), TIME),
            "runs": COUNT,
            "conditions": [str],
            "samples": [TIME],
        }
    ),
    culprits=[Record(optional={"node": COUNT, "op": str, "reason": str})],
    layers=[Record({"node": COUNT}, {"op": str, "relative_l2": SIZE})],
    partitions=[Record({"first": COUNT, "count": COUNT, "delegated": bool, "ops": {str: COUNT}})],
    state=Record(optional=dict.fromkeys(("before", "after"), Record(optional=_READINGS))),
    timeline=[Record({"time_s": TIME}, {"median_ms": TIME, "p90_ms": TIME, **_READINGS})],
    deadlines=Record({"rate_hz": TIME, "frames": COUNT, "missed": COUNT}),
    profile=[Record({"name": str, "elapsed_us": TIME}, {"kind": str})],
)
_CHANGE = Record(
    {**dict.fromkeys(("kind", "model", "device", "configuration", "message"), str), "fails": bool}
)
_FACTS = {**dict.fromkeys(("hardware_serial", "model", "soc", "abi", "build"), str), "api": COUNT}
REPORT = _record(
    Report,
    results=[_RESULT],
    devices={str: Record(optional=_FACTS)},
    errors=[Record({"message": str, "exit_status": Number(0, 255, is_whole=True)}, {"device": str})],
    comparison=Record({"summary": str, "exit_status": COUNT, "notes": [str], "changes": [_CHANGE]}),
    created=Number(0, 3e10),
)


def check(value: Any, form: Any, depth: int = 1) -> None:
    """Raises Misfit. A form is Any, str, bool, Verdict, a Number, a Record, [item] or {str: item}."""
    if isinstance(form, Number):
        if type(value) not in ((int,) if form.is_whole else (int, float)):
            raise _not("a whole number" if form.is_whole else "a number", value)
        if not form.low <= value <= form.high:
            raise _not(f"a number from {form.low:g} to {form.high:g}", value)
    elif form is Verdict:
        if value not in list(Verdict):
            raise _not(f"one of {', '.join(Verdict)}", value)
    elif form is Any:
        if isinstance(value, list | dict):
            _check_items(value, [Any] if isinstance(value, list) else {str: Any}, depth)
    else:
        kind = dict if isinstance(form, Record) else form if isinstance(form, type) else type(form)
        if not isinstance(value, kind):
            raise _not(_NAMES[kind], value)
        if kind in (list, dict):
            _check_items(value, form, depth)


def _check_items(container: Any, form: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Misfit(f"is nested more than {MAX_DEPTH} levels deep, which is the limit")
    if isinstance(form, Record) and (absent := form.required.keys() - container.keys()):
        raise Misfit(f"has no {min(absent)!r}")
    for key, item in enumerate(container) if isinstance(form, list) else container.items():
        if isinstance(form, Record):
            inner = form.required.get(key) or (Any if item is None else form.optional.get(key, Any))
        else:
            inner = form[0] if isinstance(form, list) else form[str]
        try:
            check(item, inner, depth + 1)
        except Misfit as misfit:
            misfit.path = (f"[{key}]" if isinstance(key, int) else f".{key[:40]}") + misfit.path
            raise


def _not(wanted: str, value: Any) -> Misfit:
    return Misfit(f"is {'null' if value is None else reprlib.repr(value)}, not {wanted}")
