"""A whole model as it runs: its subgraphs, the state they share and the delegates applied to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Self

import numpy as np

from edgeagent.delegates.base import Delegate, Event, Monitor
from edgeagent.errors import Cancelled, InputError, ModelError
from edgeagent.interpreter.control import check_calls, control_kernel
from edgeagent.interpreter.delegation import Delegation, Layout, Step
from edgeagent.interpreter.graph import Graph
from edgeagent.interpreter.memory import MemoryInfo
from edgeagent.interpreter.nodes import Nodes, Settings
from edgeagent.interpreter.operators import Operator, Run
from edgeagent.interpreter.order import control_edges
from edgeagent.interpreter.resources import Resources
from edgeagent.kernels import Precision
from edgeagent.model.cut import Piece, shared_model
from edgeagent.model.effects import called_subgraphs
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Node

PRECISIONS = ("float32", "float64", "float16")


class Executor:
    """Runs a model on the numpy kernels, except for the nodes that delegates take."""

    def __init__(
        self,
        file: ModelFile,
        *,
        signature: str | None = None,
        precision: Precision = "float32",
        dequantized: bool = False,
        preserve_all_tensors: bool = False,
        custom_ops: Mapping[str, type[Operator]] | None = None,
    ) -> None:
        """`signature` names the `main` graph. Other entry points are prepared when they are first used."""
        if precision not in PRECISIONS:
            raise InputError(f"There is no precision {precision!r}. Choose one of {', '.join(PRECISIONS)}.")
        main = file.signature(signature).subgraph
        self.file = file
        self.model = shared_model(file)
        check_calls(self.model, file.label)
        for tensor in (tensor for source in self.model.subgraphs for tensor in source.tensors):
            if min(tensor.shape, default=0) < 0:
                raise ModelError(
                    f"{file.label} gives tensor {tensor.name!r} a negative length. Export it again."
                )
        self.monitor = Monitor(self._check_cancelled)
        self.should_cancel: Callable[[], bool] | None = None  # Asked between nodes.
        self.delegations: tuple[Delegation, ...] = ()
        self._undone: tuple[Delegation, ...] = ()
        self._is_cancelled = False
        self.resources = Resources()
        settings = Settings(precision, dequantized, preserve_all_tensors, custom_ops or {})
        self._entries = {main, *(definition.subgraph for definition in file.signature_defs)}
        edges = control_edges(self.model)
        self.graphs = [
            Graph(self, Nodes(source, n, settings, self._own_kernel), edges[n], n not in self._entries)
            for n, source in enumerate(self.model.subgraphs)
        ]
        self.main = self.graphs[main]

    @property
    def allows_dynamic_tensors(self) -> bool:
        return all(delegation.delegate.allows_dynamic_tensors for delegation in self.delegations)

    def entry(self, subgraph: int) -> Graph:
        return self.graphs[subgraph]

    def add_delegate(
        self, delegate: Delegate, *, max_partitions: int | None = None, min_nodes: int = 1
    ) -> None:
        """Give a delegate the nodes that it supports and no earlier one took. If it fails, nothing changes."""
        self.set_delegations([*self.delegations, self._delegation(delegate, max_partitions, min_nodes)])

    def preview(
        self, delegate: Delegate, *, max_partitions: int | None = None, min_nodes: int = 1
    ) -> list[Piece]:
        """The partitions of the main graph that `add_delegate` would make. Nothing is compiled."""
        delegation = self._delegation(delegate, max_partitions, min_nodes)
        steps, partitioner = self.main.steps, self.main.partitioner()
        taken = {number for step in steps if step.partition for number in step.nodes}
        runs = partitioner.runs(delegation, self.delegations, [step.nodes for step in steps], taken)
        chosen = (tuple(group[0] for group in members) for is_chosen, members in runs if is_chosen)
        return [partitioner.piece(delegation, numbers) for numbers in chosen]

    def undo_delegates(self) -> None:
        """Give all nodes back to the numpy kernels, until `redo_delegates`."""
        undone = (*self._undone, *self.delegations)
        self.set_delegations(())
        self._undone = undone

    def redo_delegates(self) -> None:
        self.set_delegations([*self._undone, *self.delegations])
        self._undone = ()

    def remove_delegates(self) -> None:
        self.set_delegations(())
        self._undone = ()

    def set_delegations(self, delegations: Sequence[Delegation]) -> None:
        """Apply these in turn, in place of the current ones. If one fails, nothing changes."""
        entries = [self.graphs[number] for number in sorted(self._entries)]
        roots = [graph for graph in entries if graph is self.main or graph.layout]
        allocated = [graph for graph in roots if graph.is_allocated]
        layouts = self._layouts(roots, delegations)
        self.delegations = tuple(delegations)
        for graph in self.graphs:
            graph.adopt(layouts.get(graph))
        for graph in allocated:
            # With a delegate gone, a node may have no kernel. The next `allocate` then names it.
            if not graph.missing_kernel():
                graph.allocate(check_shapes=False)

    def reachable_steps(self, start: Graph) -> Iterator[tuple[Graph, Step]]:
        """The steps of a graph and of all that it runs, except the subgraphs that delegates claimed."""
        graphs = {start.nodes.number: start}
        pending = [start]
        for graph in pending:
            for step in graph.steps:
                yield graph, step
                for number in _callees(graph, step):
                    if number not in graphs:
                        graphs[number] = self.graphs[number]
                        pending.append(graphs[number])

    def cancel(self) -> None:
        """From any thread: make the inference that is running raise `Cancelled` after its current step."""
        self._is_cancelled = True

    def start_inference(self) -> None:
        self._is_cancelled = False

    @contextmanager
    def profile(self) -> Iterator[list[Event]]:
        """Time every step that runs inside the block."""
        events: list[Event] = []
        self.monitor.events = events
        try:
            yield events
        finally:
            self.monitor.events = None

    def reset_variables(self) -> None:
        for graph in self.graphs:
            graph.reset_variables()

    def reset(self) -> None:
        """Forget all state: variable tensors, resource variables, hash tables and random sequences."""
        self.reset_variables()
        self.resources.clear()
        for graph in self.graphs:
            graph.nodes.reseed()

    def release_memory(self) -> None:
        for graph in self.graphs:
            graph.release_memory()

    def memory_info(self) -> MemoryInfo:
        parts = [graph.memory_info() for graph in self.graphs]
        return MemoryInfo(
            sum(part.arena_bytes for part in parts),
            sum(part.dynamic_bytes for part in parts),
            sum(part.variable_bytes for part in parts) + self.resources.variable_bytes,
        )

    def close(self) -> None:
        for graph in self.graphs:
            graph.adopt(None)
            graph.release_memory()
            graph.nodes.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _delegation(self, delegate: Delegate, max_partitions: int | None, min_nodes: int) -> Delegation:
        if max_partitions is not None and max_partitions < 1:
            raise InputError("max_partitions must be at least 1, or None for no limit.")
        wants = cache(lambda subgraph: set(delegate.supported_nodes(self.file, subgraph)))
        return Delegation(delegate, wants, max_partitions, min_nodes)

    def _layouts(self, roots: list[Graph], delegations: Sequence[Delegation]) -> dict[Graph, Layout]:
        """New layouts for these graphs and all that they run. No graph is changed."""
        layouts: dict[Graph, Layout] = {}
        pending = list(roots)
        try:
            for graph in pending:
                if graph not in layouts:
                    layouts[graph] = graph.partitioner().lay_out(delegations, graph.layout)
                    pending += [
                        self.graphs[n] for step in layouts[graph].steps for n in _callees(graph, step)
                    ]
        except BaseException:
            for graph, layout in layouts.items():
                layout.close(keep=graph.layout)
            raise
        return layouts

    def _own_kernel(self, node: Node) -> Run | None:
        return self.resources.kernel(node) or control_kernel(node, self._call, self.resources.initialized)

    def _call(self, subgraph: int, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.graphs[subgraph].call(inputs)

    def _check_cancelled(self) -> None:
        if self._is_cancelled or (self.should_cancel and self.should_cancel()):
            raise Cancelled("The inference was cancelled.")


def _callees(graph: Graph, step: Step) -> list[int]:
    return [] if step.partition else called_subgraphs(graph.source.nodes[step.nodes[0]])
