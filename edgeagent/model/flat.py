"""Bounds-checked access to FlatBuffer tables, with the standard library alone.

The generated schema would do, but it loads numpy, checks no bounds and is several times slower.
"""

import struct
from typing import Any

from edgeagent.errors import ModelError

# Tables may share one vector, so a small file could decode to a huge graph. Honest files stay far below this.
MAX_ITEMS_PER_BYTE = 8


class Flat:
    """One FlatBuffer's bytes."""

    def __init__(self, view: memoryview, label: str) -> None:
        self.view = view
        self.label = label
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._items_left = MAX_ITEMS_PER_BYTE * len(view) + 1_000_000

    def damaged(self, cause: str) -> ModelError:
        return ModelError(f"{self.label} is truncated or damaged: {cause}. Export or copy it again.")

    def unpack(self, layout: str, position: int) -> tuple[Any, ...]:
        if position >= 0:
            try:
                return struct.unpack_from(layout, self.view, position)
            except struct.error:
                pass
        raise self.damaged(f"it refers to byte {position:,} but has only {len(self.view):,}")

    def slice(self, start: int, size: int) -> memoryview:
        if start + size > len(self.view):
            raise self.damaged(f"it refers to byte {start + size:,} but has only {len(self.view):,}")
        return self.view[start : start + size]

    def spend(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise self.damaged("it lists more items than a file of its size can hold")

    def table(self, reference: int) -> "Table":
        """The table that the offset stored at `reference` points to. The root's offset is at 0."""
        position = reference + self.unpack("<I", reference)[0]
        vtable = position - self.unpack("<i", position)[0]
        slots = self._vtables.get(vtable)
        if slots is None:
            count = max(self.unpack("<H", vtable)[0] // 2 - 2, 0)
            self.spend(count)
            slots = self._vtables[vtable] = self.unpack(f"<{count}H", vtable + 4)
        return Table(self, position, slots)


class Table:
    """Fields are read by slot, their place in the schema's table. `code` is a `struct` format character."""

    __slots__ = ("_slots", "flat", "position")

    def __init__(self, flat: Flat, position: int, slots: tuple[int, ...]) -> None:
        self.flat = flat
        self.position = position
        self._slots = slots

    def field(self, slot: int) -> int:
        """Where in the file a field is stored, or 0 if it is absent."""
        if slot < len(self._slots) and (offset := self._slots[slot]):
            return self.position + offset
        return 0

    def scalar(self, slot: int, code: str, default: int = 0) -> Any:
        position = self.field(slot)
        return self.flat.unpack("<" + code, position)[0] if position else default

    def table(self, slot: int) -> "Table | None":
        position = self.field(slot)
        return self.flat.table(position) if position else None

    def span(self, slot: int) -> tuple[int, int]:
        """Where a vector's items start, and their count. The count is stored in the 4 bytes before them."""
        position = self.field(slot)
        if not position:
            return 0, 0
        position += self.flat.unpack("<I", position)[0]
        return position + 4, self.flat.unpack("<I", position)[0]

    def numbers(self, slot: int, code: str = "i") -> tuple[Any, ...]:
        start, count = self.span(slot)
        if not count:
            return ()
        numbers = self.flat.unpack(f"<{count}{code}", start)
        self.flat.spend(count)
        return numbers

    def blob(self, slot: int) -> memoryview:
        return self.flat.slice(*self.span(slot))

    def text(self, slot: int) -> str:
        blob = self.blob(slot)
        self.flat.spend(len(blob))
        return str(blob, "utf-8", "replace")

    def tables(self, slot: int) -> "list[Table]":
        start, count = self.span(slot)
        self.flat.slice(start, 4 * count)
        self.flat.spend(8 * count)
        return [self.flat.table(start + 4 * index) for index in range(count)]

    def item(self, slot: int, index: int, what: str) -> "Table":
        """One table of a vector, without reading the others."""
        start, count = self.span(slot)
        if not 0 <= index < count:
            raise self.flat.damaged(f"it refers to {what} {index} but has only {count}")
        return self.flat.table(start + 4 * index)
