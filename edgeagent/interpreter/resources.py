"""Resource variables and hash tables: state that all subgraphs of a model share."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from edgeagent.interpreter.operators import Run, boxed
from edgeagent.model.graph import Node


class Resources:
    """A handle is a key into these tables: a variable's name, or the number that older models use."""

    def __init__(self) -> None:
        self._variables: dict[Hashable, np.ndarray] = {}
        self._tables: dict[Hashable, dict[Any, Any]] = {}
        self.of_flex: dict[Hashable, Any] = {}  # The variables and tables of Flex nodes.
        self.initialized: set[int] = set()  # The subgraphs that CALL_ONCE has run.

    def clear(self) -> None:
        self._variables.clear()
        self._tables.clear()
        self.of_flex.clear()
        self.initialized.clear()

    @property
    def variable_bytes(self) -> int:
        return sum(value.nbytes for value in self._variables.values())

    def kernel(self, node: Node) -> Run | None:
        """What runs the node, if it is one of the operators on resources."""
        if node.op == "VAR_HANDLE":
            handle = boxed((node.options.container or b"", node.options.sharedName or b""))
            return lambda: [handle]
        if node.op == "HASHTABLE":
            handle = boxed(node.options.tableId)
            return lambda: [handle]
        kernels: dict[str, Run] = {
            "ASSIGN_VARIABLE": self._assign,
            "READ_VARIABLE": self._read,
            "HASHTABLE_IMPORT": self._import,
            "HASHTABLE_FIND": self._find,
            "HASHTABLE_SIZE": self._size,
        }
        return kernels.get(node.op)

    def _assign(self, handle: np.ndarray, value: np.ndarray) -> list[np.ndarray]:
        self._variables[handle.item()] = value.copy()
        return []

    def _read(self, handle: np.ndarray) -> list[np.ndarray]:
        if handle.item() not in self._variables:
            raise ValueError("the variable is read before anything is assigned to it")
        return [self._variables[handle.item()]]

    def _import(self, handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        # As in LiteRT, a table is filled only once, and the first of two equal keys wins.
        if handle.item() not in self._tables:
            pairs = zip(keys.ravel()[::-1].tolist(), values.ravel()[::-1].tolist(), strict=True)
            self._tables[handle.item()] = dict(pairs)
        return []

    def _find(self, handle: np.ndarray, keys: np.ndarray, default: np.ndarray) -> list[np.ndarray]:
        table = self._tables.get(handle.item())
        if table is None:
            raise ValueError("the hash table is used before it is filled")
        missing = default.flat[0]
        found = [table.get(key, missing) for key in keys.ravel().tolist()]
        return [np.array(found, default.dtype).reshape(keys.shape)]

    def _size(self, handle: np.ndarray) -> list[np.ndarray]:
        return [np.array([len(self._tables.get(handle.item(), ()))], np.int64)]
