"""Places in one block of memory for tensors, shared by those whose lifetimes do not meet."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import NamedTuple

ALIGNMENT = 64


class Lifetime(NamedTuple):
    size_bytes: int
    first_step: int
    last_step: int


def plan_arena(lifetimes: Sequence[Lifetime]) -> tuple[list[int], int]:
    """An aligned offset for each tensor, and the arena's size. Each takes the smallest gap that holds it."""
    sizes = [max(-(-life.size_bytes // ALIGNMENT), 1) * ALIGNMENT for life in lifetimes]
    births = sorted(range(len(lifetimes)), key=lambda n: (lifetimes[n].first_step, -sizes[n]))
    deaths = sorted(range(len(lifetimes)), key=lambda n: lifetimes[n].last_step, reverse=True)
    offsets = [0] * len(lifetimes)
    gaps = _Gaps()
    for born in births:
        while lifetimes[deaths[-1]].last_step < lifetimes[born].first_step:
            dead = deaths.pop()
            gaps.give(offsets[dead], offsets[dead] + sizes[dead])
        offsets[born] = gaps.take(sizes[born])
    return offsets, gaps.top


class _Gaps:
    """The free ranges below `top`, merged with their neighbours."""

    def __init__(self) -> None:
        self.top = 0
        self._by_size: list[tuple[int, int]] = []
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def take(self, size: int) -> int:
        position = bisect_left(self._by_size, (size, 0))
        if position < len(self._by_size):
            start = self._by_size[position][1]
            end = self._remove(start)
            if start + size < end:
                self.give(start + size, end)
            return start
        start = self._start_of.get(self.top, self.top)
        if start < self.top:
            self._remove(start)
        self.top = start + size
        return start

    def give(self, start: int, end: int) -> None:
        if start in self._start_of:
            start = self._start_of[start]
            self._remove(start)
        if end in self._end_of:
            end = self._remove(end)
        self._end_of[start], self._start_of[end] = end, start
        insort(self._by_size, (end - start, start))

    def _remove(self, start: int) -> int:
        end = self._end_of.pop(start)
        del self._start_of[end]
        del self._by_size[bisect_left(self._by_size, (end - start, start))]
        return end
