"""Sizes of axes. One that is settled only at run time is a product of symbols, such as 49 x batch.

Knowing which sizes are equal lets most shape arithmetic vanish while the batch size stays dynamic.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgehost.savedmodel.refusal import Mismatch, Refused


@dataclass(order=True, unsafe_hash=True)
class Symbol:
    number: int = field(default_factory=itertools.count().__next__)
    origin: Any = field(default=None, compare=False, repr=False)  # The first (value, axis) of this size.
    broadcast_of: Sequence[Dim] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Unknown:
    factor: int
    symbols: tuple[Symbol, ...]

    def __mul__(self, other: Dim) -> Dim:
        other = _as_unknown(other)
        return _dim(self.factor * other.factor, [*self.symbols, *other.symbols])

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return "?"


Dim = int | Unknown
Shape = tuple[Dim, ...]


def fresh() -> Unknown:
    """A size that is related to no other."""
    return Unknown(1, (Symbol(),))


def from_sizes(sizes: Iterable[Dim | None]) -> Shape:
    """None and -1 stand for sizes of which nothing is known."""
    return tuple(fresh() if size is None or size == -1 else size for size in sizes)


def to_sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(dim if isinstance(dim, int) else -1 for dim in shape)


def is_static(shape: Sequence[Any] | None) -> bool:
    return shape is not None and all(isinstance(dim, int) for dim in shape)


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)


def quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """None unless the division is exact for all values of the symbols."""
    dividend, divisor = _as_unknown(dividend), _as_unknown(divisor)
    symbols = list(dividend.symbols)
    for symbol in divisor.symbols:
        if symbol not in symbols:
            return None
        symbols.remove(symbol)
    if not divisor.factor or dividend.factor % divisor.factor:
        return None
    return _dim(dividend.factor // divisor.factor, symbols)


def plus(*dims: Dim) -> Dim:
    unknown = [dim for dim in dims if isinstance(dim, Unknown)]
    known = sum(dim for dim in dims if isinstance(dim, int))
    if not unknown:
        return known
    if known or any(dim.symbols != unknown[0].symbols for dim in unknown):
        return fresh()
    return Unknown(sum(dim.factor for dim in unknown), unknown[0].symbols)


def agreed(*dims: Dim) -> Dim:
    """The most that is known of sizes that must be equal."""
    known = {dim for dim in dims if isinstance(dim, int)}
    if len(known) > 1:
        raise Mismatch(f"the sizes {sorted(known)} should be equal")
    return known.pop() if known else dims[0]


def broadcast(*shapes: Shape) -> Shape:
    dims = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        sizes = list(dict.fromkeys(dim for dim in column if dim != 1)) or [1]
        is_open = len(sizes) > 1 and not any(isinstance(dim, int) for dim in sizes)
        dims.append(Unknown(1, (Symbol(broadcast_of=sizes),)) if is_open else agreed(*sizes))
    return tuple(reversed(dims))


def either(first: Shape | None, second: Shape | None) -> Shape | None:
    """The shape of a value that may have either of these."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else fresh() for a, b in zip(first, second, strict=True))


def replaced(shape: Shape, axis: int, *dims: Dim) -> Shape:
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def checked_axis(axis: int, rank: int) -> int:
    """Counted from the front."""
    if not -rank <= axis < rank:
        raise Refused(f"there is no axis {axis} in a tensor of rank {rank}")
    return axis % rank


def _as_unknown(dim: Dim) -> Unknown:
    return dim if isinstance(dim, Unknown) else Unknown(int(dim), ())


def _dim(factor: int, symbols: list[Symbol]) -> Dim:
    return Unknown(factor, tuple(sorted(symbols))) if symbols and factor else factor
