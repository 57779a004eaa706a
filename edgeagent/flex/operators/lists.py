"""Tensor lists, which loops use to hold a tensor for each step."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edgeagent.arrays import blank
from edgeagent.flex.operators.arrays import fits
from edgeagent.flex.registry import Site, flex
from edgeagent.kernels.operators.slicing import unstack

Pattern = tuple[int, ...] | None  # A shape with -1 for unknown sizes, or None for an unknown rank.
Item = np.ndarray | None  # None until it is set.

_list_operator = partial(flex, holds_objects=True, is_literal=True)


class TensorList:
    """A value that never changes. Writes are chained until someone reads, so a loop's cost stays linear."""

    def __init__(self, items: Iterable[Item], pattern: Pattern) -> None:
        self.pattern = pattern
        self._items = tuple(items)
        self.size = len(self._items)
        self._writes: Any = None  # (index, item, the earlier writes)
        self._write_count = 0

    @property
    def items(self) -> tuple[Item, ...]:
        if self._writes:
            latest: dict[int, Item] = {}
            while self._writes:
                index, item, self._writes = self._writes
                latest.setdefault(index, item)
            earlier = self._items + (None,) * (self.size - len(self._items))
            self._items = tuple(latest.get(index, item) for index, item in enumerate(earlier))
            self._write_count = 0
        return self._items

    def item(self, index: int) -> Item:
        if not 0 <= index < self.size:
            raise IndexError(f"a list of {self.size} has no item {index}")
        return self.items[index]

    def written(self, index: int, item: np.ndarray, may_grow: bool) -> "TensorList":
        if index < 0 or (index >= self.size and not may_grow):
            raise IndexError(f"a list of {self.size} has no item {index}")
        if not fits(item.shape, self.pattern):
            raise ValueError(f"a list of the shape {list(self.pattern or ())} cannot hold {list(item.shape)}")
        # Applying the writes now and then frees the items that later ones replaced.
        changed = TensorList(self.items if self._write_count > self.size else self._items, self.pattern)
        changed.size = max(self.size, index + 1)
        changed._writes, changed._write_count = (index, item.copy(), self._writes), self._write_count + 1
        return changed

    def filled(self, items: Sequence[Item], asked: Pattern, dtype: np.dtype) -> list[np.ndarray]:
        """These items, with zeros for those that were never set."""
        is_whole = all(item is not None for item in items)
        zeros: Any = None if is_whole else blank(self.item_shape(asked), dtype)
        return [zeros if item is None else item for item in items]

    def stacked(self, items: Sequence[Item], asked: Pattern, dtype: np.dtype) -> np.ndarray:
        if not items:
            return blank((0, *self.item_shape(asked)), dtype)
        return np.stack(self.filled(items, asked, dtype))

    def item_shape(self, asked: Pattern) -> tuple[int, ...]:
        pattern = _merged(self.pattern, asked)
        if pattern is None or -1 in pattern:
            pattern = next((item.shape for item in self.items if item is not None), None)
        if pattern is None:
            raise ValueError("an item that was never set is read, and its shape is not known")
        return pattern


def _pattern(shape: np.ndarray) -> Pattern:
    return tuple(shape.tolist()) if shape.ndim else None


def _merged(first: Pattern, second: Pattern) -> Pattern:
    if first is None or second is None:
        return second if first is None else first
    return tuple(max(sizes) for sizes in zip(first, second, strict=True))


@_list_operator("TensorListReserve")
def _reserve(shape: np.ndarray, count: np.ndarray) -> TensorList:
    return _resize(TensorList((), _pattern(shape)), count)


@_list_operator("EmptyTensorList")
def _empty(shape: np.ndarray, _max_count: np.ndarray) -> TensorList:
    return TensorList((), _pattern(shape))


@_list_operator("TensorListFromTensor")
def _from_tensor(values: np.ndarray, shape: np.ndarray) -> TensorList:
    return TensorList(unstack(values.copy(), 0), _pattern(shape))


@_list_operator("TensorListSplit")
def _split(values: np.ndarray, shape: np.ndarray, lengths: np.ndarray) -> TensorList:
    if lengths.sum() != len(values) or lengths.min(initial=0) < 0:
        raise ValueError(f"lengths {lengths.tolist()} do not add up to {len(values)}")
    bounds = pairwise(accumulate(lengths.tolist(), initial=0))
    return TensorList((values[start:stop].copy() for start, stop in bounds), _pattern(shape))


@_list_operator("TensorListResize")
def _resize(source: TensorList, count: np.ndarray) -> TensorList:
    if count < 0:
        raise ValueError(f"a list cannot have {count} items")
    return TensorList(source.items[: count.item()] + (None,) * (count.item() - source.size), source.pattern)


@_list_operator("TensorListSetItem")
def _set_item(
    source: TensorList, index: np.ndarray, item: np.ndarray, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    return source.written(index.item(), item, resize_if_index_out_of_bounds)


@_list_operator("TensorListPushBack")
def _push(source: TensorList, item: np.ndarray) -> TensorList:
    return source.written(source.size, item, may_grow=True)


@_list_operator("TensorListScatterIntoExistingList")
def scatter_into(source: TensorList, values: np.ndarray, indices: np.ndarray) -> TensorList:
    for index, item in zip(indices.tolist(), unstack(values, 0), strict=True):
        source = source.written(index, item, may_grow=True)
    return source


@_list_operator("TensorListScatter", "TensorListScatterV2")
def _scatter(values: np.ndarray, indices: np.ndarray, shape: np.ndarray, count: Any = 0) -> TensorList:
    return scatter_into(TensorList((None,) * int(count), _pattern(shape)), values, indices)


@_list_operator("TensorListGetItem")
def _get_item(source: TensorList, index: np.ndarray, shape: np.ndarray, *, site: Site) -> np.ndarray:
    return source.filled([source.item(index.item())], _pattern(shape), site.dtypes[0])[0]


@_list_operator("TensorListPopBack")
def _pop(source: TensorList, shape: np.ndarray, *, site: Site) -> tuple[TensorList, np.ndarray]:
    (last,) = source.filled([source.item(source.size - 1)], _pattern(shape), site.dtypes[1])
    return TensorList(source.items[:-1], source.pattern), last


@_list_operator("TensorListStack")
def _stack(source: TensorList, shape: np.ndarray, *, site: Site, num_elements: int = -1) -> np.ndarray:
    if num_elements not in (-1, source.size):
        raise ValueError(f"the list has {source.size} items, and the model expects {num_elements}")
    return source.stacked(source.items, _pattern(shape), site.dtypes[0])


@_list_operator("TensorListGather")
def _gather(source: TensorList, indices: np.ndarray, shape: np.ndarray, *, site: Site) -> np.ndarray:
    return source.stacked([source.item(index) for index in indices.tolist()], _pattern(shape), site.dtypes[0])


@_list_operator("TensorListConcatV2")
def _concatenate(
    source: TensorList, shape: np.ndarray, lengths: np.ndarray, *, site: Site
) -> tuple[Any, Any]:
    """`lengths` has the first sizes of items that were never set, where the list's own shape does not."""
    asked = _pattern(shape)
    pattern = _merged(source.pattern, asked and (-1, *asked[1:]))
    if all(item is not None for item in source.items) and source.size:
        parts: list[Any] = list(source.items)
    else:
        first = pattern[0] if pattern else -1
        rest = TensorList(source.items, pattern and (0, *pattern[1:])).item_shape(None)[1:]
        parts = [
            blank((lengths[index] if first < 0 else first, *rest), site.dtypes[0]) if item is None else item
            for index, item in enumerate(source.items)
        ]
        if not parts:
            return blank((0, *rest), site.dtypes[0]), np.zeros(0)
    return np.concatenate(parts), np.array([len(part) for part in parts])


@_list_operator("TensorListLength")
def _length(source: TensorList) -> int:
    return source.size


@_list_operator("TensorListElementShape")
def _element_shape(source: TensorList) -> np.ndarray:
    return np.array(-1 if source.pattern is None else source.pattern)
