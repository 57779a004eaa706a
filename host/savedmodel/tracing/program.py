"""One graph of a SavedModel, with its variables restored and its tables filled."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeagent.errors import InputError
from edgehost.savedmodel.ir.graph import Graph, constant
from edgehost.savedmodel.locate import damaged
from edgehost.savedmodel.messages.definitions import definitions
from edgehost.savedmodel.messages.folder import SavedModel, initializers
from edgehost.savedmodel.refusal import Refused
from edgehost.savedmodel.tracing.handles import Resource, Traced, Variable
from edgehost.savedmodel.tracing.scope import Body, Scope

MAX_CALL_DEPTH = 48
MAX_INLINED_NODES = 1_000_000  # Functions that each call the next twice grow without bound.


class Program:
    def __init__(self, saved: SavedModel, meta_graph: Any, checkpoint: Mapping[str, np.ndarray]) -> None:
        self.file = saved.file
        self.checkpoint = checkpoint
        self.definitions = definitions(meta_graph)
        self.functions = {found.signature.name: found for found in meta_graph.graph_def.library.function}
        self.resources: dict[str, Resource] = {}
        self.assets: dict[str, Path] = saved.assets(meta_graph)
        self.flex_lists = False
        self.initializer = Graph("initializer")  # Gives written variables and tables their first values.
        self.initialized: dict[Resource, int] = {}
        self._main = Body(meta_graph.graph_def.node, self)
        self._bodies: dict[str, Body] = {}
        self._depth = 0
        self._inlined_nodes = 0
        self.is_loading = True
        self._load(meta_graph)
        self.is_loading = False

    @property
    def variables(self) -> list[Variable]:
        return [resource for resource in self.resources.values() if isinstance(resource, Variable)]

    def run(self, feeds: Mapping[str, Traced], fetches: Sequence[str]) -> list[Traced]:
        """Trace the main graph. Names are of tensors, as in `node:1`, or of nodes, as in `^node`."""
        paths = {name: constant(bytes(path), "string") for name, path in self.assets.items()}
        return Scope(self._main, paths | dict(feeds)).evaluate(fetches)

    def call(self, name: str, arguments: Sequence[Traced]) -> list[Traced]:
        """Inline a function."""
        if self._depth == MAX_CALL_DEPTH:
            raise Refused(f"functions call each other more than {MAX_CALL_DEPTH} deep")
        function = self._function(name)
        self._inlined_nodes += len(function.node_def) + 1
        if self._inlined_nodes > MAX_INLINED_NODES:
            raise InputError(
                f"{self.file} unfolds to over {MAX_INLINED_NODES:,} nodes. Convert fewer signatures."
            )
        parameters = [parameter.name for parameter in function.signature.input_arg]
        returned = [function.ret.get(result.name, "") for result in function.signature.output_arg]
        effects = [f"^{node}" for node in sorted(function.control_ret.values())]
        scope = Scope(self._bodies[name], dict(zip(parameters, arguments, strict=True)))
        self._depth += 1
        try:
            return scope.evaluate([*returned, *effects])
        finally:
            self._depth -= 1

    def passed_through(self, name: str) -> set[int]:
        """The positions at which a function returns its argument unchanged."""
        function = self._function(name)
        pairs = enumerate(zip(function.signature.input_arg, function.signature.output_arg, strict=True))
        source = self._bodies[name].source
        return {
            index for index, (given, got) in pairs if source(function.ret.get(got.name, "")) == given.name
        }

    def restart(self) -> None:
        """Forget the signatures that were traced."""
        self.initializer = Graph("initializer")
        self.initialized.clear()

    def _function(self, name: str) -> Any:
        if name not in self.functions:
            raise damaged(self.file, f"the function {name!r} is missing")
        if name not in self._bodies:
            self._bodies[name] = Body(self.functions[name].node_def, self)
        return self.functions[name]

    def _load(self, meta_graph: Any) -> None:
        """Do as TensorFlow's loader does. This is what ties each variable to its checkpoint key."""
        saver = meta_graph.saver_def
        with Graph("loader").building():
            if saver.restore_op_name and self.checkpoint:
                self.run({saver.filename_tensor_name: constant(b"", "string")}, [f"^{saver.restore_op_name}"])
            self.run({}, [f"^{name.partition(':')[0]}" for name in initializers(meta_graph)])
