"""Lookup tables that are filled when the model loads. LiteRT's map only between strings and int64."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeagent.model.graph import DTYPES
from edgehost.savedmodel.ir.arithmetic import binary, cast, reduce, select
from edgehost.savedmodel.ir.emit import emit_stateful
from edgehost.savedmodel.ir.graph import Value, constant
from edgehost.savedmodel.ir.layout import expand_dims, gather, reshape
from edgehost.savedmodel.locate import read_file
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.lowering.variables import as_value, resource_name
from edgehost.savedmodel.refusal import Refused
from edgehost.savedmodel.tracing.handles import Resource, Table, Traced
from edgehost.savedmodel.tracing.node import Node

_WHOLE_LINE, _LINE_NUMBER = -2, -1
_FIRST_ID = 1 << 20  # LiteRT numbers variables from 0, in the same space as tables.


@lowers("HashTableV2 HashTable MutableHashTableV2 MutableHashTable")
def _table(node: Node) -> Resource:
    name = resource_name(node)
    keys, values = (constant([], node.attr(attribute)) for attribute in ("key_dtype", "value_dtype"))
    return node.program.resources.setdefault(name, Table(name, keys, values))


@lowers("LookupTableImportV2 LookupTableImport InitializeTableV2 InitializeTable", takes_handles=True)
def _import(node: Node, table: Traced, keys: Traced, values: Traced) -> Sequence[Traced]:
    if not isinstance(table, Table) or not node.program.is_loading:
        raise Refused("only a plain hash table that is filled when the model loads can be converted")
    table.keys, table.values = (
        constant(column.constant.ravel(), column.dtype) for column in (as_value(keys), as_value(values))
    )
    table.problem = ""
    return ()


@lowers("InitializeTableFromTextFileV2 InitializeTableFromTextFile", takes_handles=True)
def _import_text(node: Node, table: Table, filename: Traced) -> Sequence[Traced]:
    path = Path(os.fsdecode(as_value(filename).constant.item()))
    if path not in node.program.assets.values():
        raise Refused(f"{path} is not one of the model's assets")
    lines = read_file(path).replace(b"\r", b"").splitlines()
    if (count := node.attr("vocab_size", -1)) >= 0:
        lines = lines[:count]

    def column(index: int, dtype: str) -> Value:
        if index == _LINE_NUMBER:
            return constant(np.arange(len(lines)) + node.attr("offset", 0), dtype)
        delimiter = node.attr("delimiter", "\t").encode()
        cells = lines if index == _WHOLE_LINE else [line.split(delimiter)[index] for line in lines]
        return constant(cells if dtype == "string" else np.array(cells).astype(dtype), dtype)

    keys = column(node.attr("key_index"), table.keys.dtype)
    return _import(node, table, keys, column(node.attr("value_index"), table.values.dtype))


@lowers("LookupTableSizeV2 LookupTableSize", takes_handles=True)
def _size(node: Node, table: Traced) -> Value:
    return constant(len(set(_loaded(table).keys.constant.tolist())), "int64")


@lowers("LookupTableFindV2 LookupTableFind", takes_handles=True)
def _find(node: Node, handle: Traced, wanted: Value, default: Value) -> Value:
    table = _loaded(handle)
    keys, values, default = table.keys, table.values, reshape(default, ())
    if keys.dtype != "string":
        keys, wanted = cast(keys, "int64"), cast(wanted, "int64")
    if {keys.dtype, values.dtype} == {"string", "int64"}:
        return _look_up(node, table, keys, values, wanted, default)
    # Other types go by way of each key's place, where 0 stands for the default.
    places = constant(np.arange(keys.constant.size) + 1, "int64")
    if keys.dtype == "string":
        found = _look_up(node, table, keys, places, wanted, constant(0, "int64"))
    else:
        matches = binary("EQUAL", expand_dims(wanted, -1), keys)
        found = reduce("REDUCE_MAX", select(matches, cast(places, "int32"), 0), [-1])
    return gather(constant(np.append(default.constant, values.constant), values.dtype), found)


def _loaded(table: Traced) -> Table:
    if not isinstance(table, Table):
        raise Refused("only a plain hash table can be converted")
    if table.problem:
        raise Refused(f"the table {table.name!r} cannot be used, as {table.problem}")
    return table


def _look_up(node: Node, table: Table, keys: Value, values: Value, wanted: Value, default: Value) -> Value:
    program = node.program
    is_new = table not in program.initialized
    number = program.initialized.setdefault(table, len(program.initialized))

    def handle() -> Value:
        options = {"keyDtype": DTYPES.index(keys.dtype), "valueDtype": DTYPES.index(values.dtype)}
        return emit_stateful("HASHTABLE", [], [("resource", (1,))], tableId=_FIRST_ID + number, **options)[0]

    if is_new:
        with program.initializer.building():
            emit_stateful("HASHTABLE_IMPORT", [handle(), keys, values], [])
    return emit_stateful("HASHTABLE_FIND", [handle(), wanted, default], [(values.dtype, wanted.known_shape)])[
        0
    ]
