"""Operators on strings, which are `bytes` in object arrays."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeagent.flex.fingerprint import fingerprint
from edgeagent.flex.operators.sparse import sparse_rows
from edgeagent.flex.patterns import is_portable, matches_whole, replace
from edgeagent.flex.registry import Site, flex, flex_table, one_of

_IN_BYTES = {"unit": one_of(b"BYTE")}


def each(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """The function's results for Python's own values of these broadcast arrays, as an object array."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


@flex("AsString")
def _format(
    values: np.ndarray,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: bytes = b"",
) -> np.ndarray:
    if values.dtype == bool:
        return each(lambda value: b"true" if value else b"false", values)
    start = (
        b"%" + fill + (b"%d" % width if width >= 0 else b"") + (b".%d" % precision if precision >= 0 else b"")
    )
    real = b"g" if shortest else b"e" if scientific else b"f"
    if values.dtype.kind == "c":
        return each(
            lambda value: b"(%b,%b)" % ((start + real) % value.real, (start + real) % value.imag), values
        )
    form = start + {"f": real, "O": b"b"}.get(values.dtype.kind, b"d")
    return each(lambda value: form % value, values)


@flex("StringToNumber")
def _to_number(texts: np.ndarray, *, site: Site) -> np.ndarray:
    parse = float if site.dtypes[0].kind == "f" else int

    def number(text: bytes) -> float:
        if b"_" in text:  # Python alone allows it.
            raise ValueError(f"{text!r} is not a number")
        return parse(text)

    return each(number, texts)


@flex("ReduceJoin")
def _reduce_join(
    texts: np.ndarray, axes: np.ndarray, *, keep_dims: bool = False, separator: bytes = b""
) -> Any:
    """The axes are joined in the order in which they are named."""
    for axis in axes.ravel().tolist():
        rows = np.moveaxis(texts, axis, -1)
        joined = [separator.join(rows[index]) for index in np.ndindex(rows.shape[:-1])]
        texts = np.expand_dims(np.array(joined, object).reshape(rows.shape[:-1]), axis)
    return texts if keep_dims else texts.squeeze(tuple(axes.ravel().tolist()))


@flex("StringSplitV2")
def _split_at_text(texts: np.ndarray, separator: np.ndarray, *, maxsplit: int = -1) -> Any:
    rows = [text.split(separator.item() or None, maxsplit if maxsplit > 0 else -1) for text in texts]
    if not separator.item() and maxsplit > 0:
        # After its last split at white space, TensorFlow keeps the rest even if it is empty.
        rows = [[*row, b""] if len(row) == maxsplit else row for row in rows]
    return sparse_rows(rows, texts.dtype)


@flex("StringSplit")
def _split_at_any_byte(texts: np.ndarray, separators: np.ndarray, *, skip_empty: bool = True) -> Any:
    def parts(text: bytes) -> list[bytes]:
        if not separators.item():
            return [bytes([byte]) for byte in text]
        found = re.split(b"[%b]" % re.escape(separators.item()), text) if text else []
        return [part for part in found if part or not skip_empty]

    return sparse_rows([parts(text) for text in texts], texts.dtype)


@flex("Substr", only=_IN_BYTES)
def _substring(texts: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    def part(text: bytes, start: int, length: int) -> bytes:
        if abs(start) > len(text):
            raise IndexError(f"a string of {len(text)} bytes has no position {start}")
        return text[start:][: length if length >= 0 else None]

    return each(part, texts, starts, lengths)


def _case_changer(method: str) -> Any:
    """Without an encoding, only ASCII letters change."""

    def change(text: bytes, encoding: bytes) -> bytes:
        return (
            getattr(text.decode(errors="replace"), method)().encode() if encoding else getattr(text, method)()
        )

    return lambda texts, *, encoding=b"": each(lambda text: change(text, encoding), texts)


@flex("StaticRegexReplace", only={"pattern": is_portable})
def _replace(texts: np.ndarray, *, pattern: bytes, rewrite: bytes, replace_global: bool = True) -> np.ndarray:
    return each(lambda text: replace(pattern, rewrite, text, replace_global), texts)


@flex("StaticRegexFullMatch", only={"pattern": is_portable})
def _match(texts: np.ndarray, *, pattern: bytes) -> np.ndarray:
    return each(lambda text: matches_whole(pattern, text), texts)


flex("StringLength", only=_IN_BYTES)(lambda texts: each(len, texts))
flex_table(
    {
        "StringJoin": lambda *arrays, separator=b"": each(lambda *parts: separator.join(parts), *arrays),
        "StringLower": _case_changer("lower"),
        "StringStrip": lambda texts: each(bytes.strip, texts),
        "StringToHashBucketFast": lambda texts, *, num_buckets: each(
            lambda text: fingerprint(text) % num_buckets, texts
        ),
        "StringUpper": _case_changer("upper"),
    }
)
