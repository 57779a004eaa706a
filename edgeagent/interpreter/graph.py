"""One subgraph as it runs: its execution plan, shapes, memory and the loop over its steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeagent.delegates.base import Event, Kernel
from edgeagent.errors import Cancelled, InputError, ModelError, NotAllocated, Unsupported
from edgeagent.interpreter.arena import ALIGNMENT
from edgeagent.interpreter.delegation import Layout, Partition, Partitioner, Step, as_array
from edgeagent.interpreter.memory import Memory, MemoryInfo, view_of_buffer
from edgeagent.interpreter.nodes import Nodes
from edgeagent.interpreter.operators import Shape
from edgeagent.interpreter.order import Edge
from edgeagent.interpreter.session import unreadable
from edgeagent.interpreter.shapes import Shapes
from edgeagent.kernels import initial_state
from edgeagent.model.graph import OMITTED

if TYPE_CHECKING:
    from edgeagent.interpreter.executor import Executor


class Graph:
    """Tensors are addressed by their index in the subgraph, and nodes by their number in the file."""

    def __init__(self, executor: Executor, nodes: Nodes, edges: list[Edge], is_called: bool) -> None:
        self.nodes = nodes
        self.source = nodes.source
        self.control_edges = edges
        self.layout: Layout | None = None
        # If set, a resize leaves the tensors dynamic, since preparing them costs as much as an inference.
        self.expects_resizes = False
        self._executor = executor
        self._is_called = is_called
        self._plan = tuple(range(len(self.source.nodes)))
        self._input_shapes: dict[int, Shape | None] = {}
        for index in self.source.inputs:
            tensor = self.source.tensors[index]
            is_open = is_called and (not tensor.shape or -1 in (tensor.shape_signature or ()))
            self._input_shapes[index] = None if is_open else tensor.shape
        self._shapes: Shapes | None = None
        self._memory: Memory | None = None
        self._variables: dict[int, np.ndarray] = {}
        self._buffers: dict[int, np.ndarray] = {}
        self._inputs: dict[int, np.ndarray] = {}  # Set by the user, and to be carried into new memory.
        self._unread: dict[int, tuple[Kernel, int]] = {}  # Results still in a delegate's buffer.

    @property
    def plan(self) -> tuple[int, ...]:
        """The nodes to run, in order. Any order that respects data and control edges may be set."""
        return self._plan

    @plan.setter
    def plan(self, numbers: Iterable[int]) -> None:
        plan = tuple(numbers)
        place = {number: position for position, number in enumerate(plan)}
        if len(place) < len(plan) or not all(0 <= number < len(self.source.nodes) for number in plan):
            raise InputError(f"A plan lists nodes from 0 to {len(self.source.nodes) - 1}, each at most once.")
        for first, second in self.control_edges:
            if place.get(first, -1) > place.get(second, len(plan)):
                raise InputError(f"The model requires node {first} to run before node {second}.")
        if cause := self._disorder(plan):
            raise InputError(f"In this plan, {cause}. Put the node that makes it first.")
        self._plan = plan
        self._forget_shapes()

    @property
    def shapes(self) -> Shapes:
        if self._shapes is None:
            if cause := self._disorder(self._plan):
                raise ModelError(f"{self._executor.file.label} cannot run: {cause}. Export it again.")
            ordered = {number for edge in self.control_edges for number in edge}
            is_lazy = self.expects_resizes and not self._buffers and self._executor.allows_dynamic_tensors
            self._shapes = Shapes(self.nodes, self._plan, self._input_shapes, ordered, is_lazy)
        return self._shapes

    @property
    def steps(self) -> list[Step]:
        """The plan as it runs: partitions in place of their nodes, and without nodes folded to constants."""
        layout = self.layout
        if layout is None or layout.shapes is not self._shapes:
            layout = self.partitioner().lay_out(self._executor.delegations, layout)
            self.adopt(layout)
        return layout.steps

    @property
    def is_allocated(self) -> bool:
        return self._memory is not None

    def partitioner(self) -> Partitioner:
        executor = self._executor
        return Partitioner(
            executor.file, self.nodes, self._plan, self.control_edges, self.shapes, executor.monitor
        )

    def adopt(self, layout: Layout | None) -> None:
        """Run by this layout from now on, and close the kernels that only the old one used."""
        self._drop_memory()
        if self.layout:
            self.layout.close(keep=layout)
        self.layout = layout

    def resize(self, index: int, shape: Shape | None) -> None:
        """Set an input's shape. Unless it is the same, the graph must then be allocated again."""
        if index not in self._input_shapes:
            raise InputError(f"Tensor {index} is not an input, so it cannot be resized.")
        if shape != self._input_shapes[index]:
            self._input_shapes[index] = shape
            self._variables.clear()
            self._forget_shapes()

    def allocate(self, *, check_shapes: bool = True) -> None:
        """Prepare the nodes, apply the delegates and plan the memory. Costs nothing when already done.

        Without `check_shapes`, a node that the input shapes do not suit fails only if they are run.
        """
        if check_shapes and self.shapes.failure:
            raise self.shapes.failure
        if self._memory is not None:
            return
        steps = self.steps
        if not self._is_called and (error := self.missing_kernel()):
            raise error
        for index in self.nodes.variables - self._variables.keys():
            # A view, so that `Memory.store` copies it if a node passes it on.
            self._variables[index] = self._initial_state(index).view()
        placed = dict(self._variables)
        for index, buffer in self._buffers.items():
            placed[index] = view_of_buffer(buffer, index, self.shapes.of[index], self.nodes.dtype(index))
        self._memory = Memory(self.nodes, self.shapes, steps, placed, self._is_called)
        for index, array in self._inputs.items():
            if index not in placed and array.shape == self._input_shapes[index]:
                self._memory.store(index, array)
        self._inputs.clear()

    def missing_kernel(self) -> Unsupported | None:
        """The error that names a node, here or in a subgraph that this one runs, that nothing can run."""
        if any(graph.nodes.refusals for graph in self._executor.graphs):
            for graph, step in self._executor.reachable_steps(self):
                if not step.partition and (refusal := graph.nodes.refusals.get(step.nodes[0])):
                    causes = graph.layout.refusals(step.nodes[0]) if graph.layout else []
                    message = " ".join([*causes, refusal])
                    return Unsupported(message, node=step.nodes[0], subgraph=graph.nodes.number)
        return None

    def shape(self, index: int) -> Shape:
        """A tensor's shape, as far as it is known. A dynamic tensor's is that of its last value."""
        if self._memory is not None and index in self._memory.kept:
            return self.read(index).shape
        shape = self._shapes.of[index] if self._shapes else self._input_shapes.get(index)
        return self.source.tensors[index].shape if shape is None else shape

    def read(self, index: int) -> np.ndarray:
        """A tensor's array, not a copy: the next inference overwrites it."""
        if index in self.nodes.constants:
            return self.nodes.constant(index)
        memory = self._allocated()
        if index in self.shapes.folded:
            return self.shapes.value(index)
        if index not in memory.kept:
            raise unreadable(index)
        if index in self._unread:
            memory.store(index, self._fetch(index))
        array = memory.values.get(index)
        if array is None:
            shape = self.shapes.of[index]
            return np.zeros(
                self.source.tensors[index].shape if shape is None else shape, self.nodes.dtype(index)
            )
        return array

    def write(self, index: int, array: np.ndarray) -> None:
        """Set an input or a variable tensor, from an array of its shape."""
        home = self._allocated().homes.get(index)
        if home is None or not (index in self._input_shapes or index in self._variables):
            raise InputError(f"Tensor {index} is neither an input nor a variable, so it cannot be set.")
        if array.shape != home.shape:
            raise InputError(f"Tensor {index} has the shape {list(home.shape)}, not {list(array.shape)}.")
        home[...] = array

    def invoke(self) -> None:
        self._executor.start_inference()
        self._execute()

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One inference. Inputs take the arrays' shapes; the next inference overwrites the outputs."""
        for index, array in zip(self.source.inputs, inputs, strict=True):
            self.resize(index, array.shape)
        self.allocate(check_shapes=False)
        for index, array in zip(self.source.inputs, inputs, strict=True):
            self.write(index, array)
        self.invoke()
        return [self.read(index) for index in self.source.outputs]

    def call(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Run as part of a control flow node. An input whose shape varies stays dynamic from then on."""
        if len(inputs) != len(self.source.inputs):
            raise ValueError(f"it passes {len(inputs)} inputs to a subgraph of {len(self.source.inputs)}")
        pairs = list(zip(self.source.inputs, inputs, strict=True))
        for index, array in pairs:
            if self._input_shapes[index] not in (None, array.shape):
                self.resize(index, None)
        self.allocate(check_shapes=False)
        memory = self._allocated()
        memory.values.update(pairs)
        self._execute()
        outputs = {index: self.read(index) for index in self.source.outputs}
        if not self._is_called:
            # This graph is an entry point too, so its ports have places in its arena.
            outputs = {index: array.copy() for index, array in outputs.items()}
            memory.values.update(memory.homes)
        return [outputs[index] for index in self.source.outputs]

    def reset_variables(self) -> None:
        """Reset the variable tensors, those inside delegates too. Resource variables keep their values."""
        for index in self._variables:
            state = self._memory.homes[index] if self._memory else self._variables[index]
            state[...] = self._initial_state(index)
        for step in self.layout.steps if self.layout else ():
            if step.partition:
                step.partition.kernel.reset()

    def set_buffer(self, index: int, buffer: Any, *, check_alignment: bool = True) -> None:
        """Keep a tensor in the caller's writable buffer. `allocate` checks its size, again after a resize."""
        if not 0 <= index < len(self.source.tensors) or self.shapes.is_known(index):
            raise InputError(f"Tensor {index} is a constant or does not exist, so it cannot have a buffer.")
        view = memoryview(buffer)
        if view.readonly or not view.c_contiguous:
            raise InputError(f"The buffer for tensor {index} must be writable and contiguous.")
        block = np.frombuffer(view, np.uint8)
        if check_alignment and block.ctypes.data % ALIGNMENT:
            raise InputError(f"The buffer for tensor {index} must start on a multiple of {ALIGNMENT} bytes.")
        self._buffers[index] = block
        self._drop_memory()

    def release_memory(self) -> None:
        """Free the arena and the dynamic tensors until the next `allocate`. Variables keep their values."""
        self._drop_memory()
        self._inputs.clear()

    def memory_info(self) -> MemoryInfo:
        variable_bytes = sum(state.nbytes for state in self._variables.values())
        if self._memory is None:
            return MemoryInfo(variable_bytes=variable_bytes)
        return MemoryInfo(self._memory.arena_bytes, self._memory.dynamic_bytes, variable_bytes)

    def _execute(self) -> None:
        memory, monitor = self._allocated(), self._executor.monitor
        values, unread, events = memory.values, self._unread, monitor.events
        unread.clear()
        monitor.check()
        for step, releases in zip(self.steps, memory.releases, strict=True):
            started_ns = perf_counter_ns() if events is not None else 0
            if unread:
                for index in step.inputs:
                    if index in unread:
                        array = self._fetch(index)
                        values[index] = array.copy() if index in memory.kept else array
            inputs: list[Any] = [values[index] for index in step.inputs]
            if step.partition:
                self._run_partition(step, step.partition, inputs, memory)
            else:
                self._store(step, self.nodes.run(step.nodes[0], inputs), memory)
            for index in releases:
                values[index] = None
            if events is not None:
                elapsed_us = (perf_counter_ns() - started_ns) / 1000
                node = None if step.partition else step.nodes[0]
                events.append(Event(step.name, started_ns / 1000, elapsed_us, node, self.nodes.number))
            monitor.check()

    def _store(self, step: Step, results: Sequence[np.ndarray], memory: Memory) -> None:
        if len(results) != len(step.outputs):
            cause = ValueError(f"it gave {len(results)} outputs, and the node has {len(step.outputs)}")
            raise self.nodes.failure(step.nodes[0], cause)
        shapes = self.shapes
        for index, result in zip(step.outputs, results, strict=True):
            planned = shapes.of[index]
            if (
                planned != result.shape
                and planned is not None
                and (shapes.is_exact or index in self._buffers)
            ):
                cause = ValueError(f"it gave the shape {list(result.shape)}, not {list(planned)} as prepared")
                raise self.nodes.failure(step.nodes[0], cause)
            if index != OMITTED:
                memory.store(index, result)

    def _run_partition(
        self, step: Step, partition: Partition, inputs: list[np.ndarray], memory: Memory
    ) -> None:
        events = self._executor.monitor.events
        event_count = len(events or ())
        try:
            partition.run(*inputs)
        except Cancelled:
            raise
        except Exception as error:
            first, last = self.nodes.label(step.nodes[0]), step.nodes[-1]
            raise Unsupported(
                f"{step.name} failed on the partition from {first} to {last}: {error}"
            ) from error
        if events:
            # The kernel numbers its events as its cut-out model does.
            events[event_count:] = [
                event
                if event.node is None or event.subgraph
                else replace(event, node=partition.piece.nodes[event.node], subgraph=self.nodes.number)
                for event in events[event_count:]
            ]
        for position, index in enumerate(step.outputs):
            self._unread[index] = partition.kernel, position
            if index in self._buffers:
                memory.store(index, self._fetch(index))

    def _fetch(self, index: int) -> np.ndarray:
        kernel, position = self._unread.pop(index)
        return as_array(kernel.read(position))

    def _allocated(self) -> Memory:
        if self._memory is None:
            raise NotAllocated("Tensors are not allocated. Call allocate_tensors() first.")
        return self._memory

    def _initial_state(self, index: int) -> np.ndarray:
        return initial_state(self.source.tensors[index], self.nodes.settings.precision)

    def _forget_shapes(self) -> None:
        self._shapes = None
        self._drop_memory()

    def _drop_memory(self) -> None:
        if self._memory is not None:
            homes = self._memory.homes
            self._inputs = {index: homes[index].copy() for index in self.source.inputs if index in homes}
        self._memory = None
        self._unread.clear()

    def _disorder(self, plan: Sequence[int]) -> str:
        """Why the plan cannot run in this order, if it cannot."""
        ready = {OMITTED, *self.source.inputs, *self.nodes.constants, *self.nodes.variables}
        for number in plan:
            node = self.source.nodes[number]
            for index in node.inputs:
                if index not in ready:
                    return (
                        f"{self.nodes.label(number)} ({node.op}) reads tensor {index} before it has a value"
                    )
            for index in node.outputs:
                if index in ready and index != OMITTED and index not in self.nodes.variables:
                    return f"{self.nodes.label(number)} ({node.op}) writes tensor {index}, which has a value"
                ready.add(index)
        return ""
