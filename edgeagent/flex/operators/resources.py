"""Variables, hash tables and TensorFlow 1's tensor arrays.

A variable's or a table's handle is its key in the model's store. A tensor array lasts for one inference, so
its handle is the array itself.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from edgeagent.flex.operators.lists import Pattern, TensorList, scatter_into
from edgeagent.flex.registry import Site, flex
from edgeagent.kernels.operators.gather import gather

_resource_operator = partial(flex, holds_objects=True, is_literal=True)


@_resource_operator("VarHandleOp", "HashTableV2", "MutableHashTableV2")
def _handle(*, site: Site, container: bytes = b"", shared_name: bytes = b"") -> list[Hashable]:
    return [(container, shared_name or site.name)]


@_resource_operator("AssignVariableOp")
def _assign(handle: Hashable, values: np.ndarray, *, site: Site) -> None:
    site.store[handle] = values.copy()


@_resource_operator("ReadVariableOp")
def _read(handle: Hashable, *, site: Site) -> np.ndarray:
    if handle not in site.store:
        raise ValueError("the variable is read before anything is assigned to it")
    return site.store[handle]


@_resource_operator("AssignAddVariableOp")
def _add(handle: Hashable, values: np.ndarray, *, site: Site) -> None:
    site.store[handle] = np.asarray(_read(handle, site=site) + values)


@_resource_operator("AssignSubVariableOp")
def _subtract(handle: Hashable, values: np.ndarray, *, site: Site) -> None:
    site.store[handle] = np.asarray(_read(handle, site=site) - values)


@_resource_operator("ResourceGather")
def _gather(handle: Hashable, indices: np.ndarray, *, site: Site, batch_dims: int = 0) -> np.ndarray:
    axis = batch_dims + indices.ndim * (batch_dims < 0)
    return gather(_read(handle, site=site), indices, axis, axis)


@_resource_operator("LookupTableInsertV2")
def _insert(handle: Hashable, keys: np.ndarray, values: np.ndarray, *, site: Site) -> None:
    site.store.setdefault(handle, {}).update(zip(keys.ravel().tolist(), values.ravel().tolist(), strict=True))


@_resource_operator("LookupTableImportV2", "InitializeTableV2")
def _import(handle: Hashable, keys: np.ndarray, values: np.ndarray, *, site: Site) -> None:
    site.store.pop(handle, None)
    _insert(handle, keys, values, site=site)


@_resource_operator("LookupTableFindV2")
def _find(handle: Hashable, keys: np.ndarray, default: np.ndarray, *, site: Site) -> np.ndarray:
    pairs = zip(keys.ravel().tolist(), np.broadcast_to(default, keys.shape).ravel().tolist(), strict=True)
    table = site.store.get(handle, {})
    return np.array([table.get(key, missing) for key, missing in pairs], default.dtype).reshape(keys.shape)


@_resource_operator("LookupTableSizeV2")
def _size(handle: Hashable, *, site: Site) -> int:
    return len(site.store.get(handle, ()))


@dataclass
class _TensorArray:
    """The `flow` that its operators pass on is a number that only keeps them in order."""

    content: TensorList
    may_grow: bool


@_resource_operator("TensorArrayV3")
def _new_array(
    size: np.ndarray, *, element_shape: Pattern = None, dynamic_size: bool = False
) -> tuple[Any, float]:
    return _TensorArray(TensorList((None,) * size.item(), element_shape), dynamic_size), 0.0


@_resource_operator("TensorArrayWriteV3")
def _write_item(array: _TensorArray, index: np.ndarray, item: np.ndarray, flow: np.ndarray) -> np.ndarray:
    array.content = array.content.written(index.item(), item, array.may_grow)
    return flow


@_resource_operator("TensorArrayScatterV3")
def _write_items(
    array: _TensorArray, indices: np.ndarray, values: np.ndarray, flow: np.ndarray
) -> np.ndarray:
    if not array.may_grow and indices.max(initial=-1) >= array.content.size:
        raise IndexError(f"an array of {array.content.size} has no item {indices.max()}")
    array.content = scatter_into(array.content, values, indices)
    return flow


@_resource_operator("TensorArrayReadV3")
def _read_item(array: _TensorArray, index: np.ndarray, _flow: np.ndarray, *, site: Site) -> np.ndarray:
    return array.content.filled([array.content.item(index.item())], None, site.dtypes[0])[0]


@_resource_operator("TensorArrayGatherV3")
def _read_items(
    array: _TensorArray, indices: np.ndarray, _flow: np.ndarray, *, site: Site, element_shape: Pattern = None
) -> np.ndarray:
    items = [array.content.item(index) for index in indices.tolist()]
    return array.content.stacked(items, element_shape, site.dtypes[0])


@_resource_operator("TensorArraySizeV3")
def _array_size(array: _TensorArray, _flow: np.ndarray) -> int:
    return array.content.size
