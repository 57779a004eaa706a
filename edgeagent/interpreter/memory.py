"""Where a subgraph's tensors live: in the file, in the arena, in a user's buffer or, if dynamic, on the heap."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgeagent.arrays import blank
from edgeagent.errors import InputError
from edgeagent.interpreter.arena import ALIGNMENT, Lifetime, plan_arena
from edgeagent.interpreter.delegation import Step
from edgeagent.interpreter.nodes import Nodes
from edgeagent.interpreter.operators import Shape
from edgeagent.interpreter.shapes import Shapes
from edgeagent.model.graph import OMITTED


@dataclass(frozen=True)
class MemoryInfo:
    """What is allocated now. Weights are not: they are mapped from the file."""

    arena_bytes: int = 0
    dynamic_bytes: int = 0
    variable_bytes: int = 0  # Variable tensors and resource variables.


class Footprint:
    """When each tensor that a plan writes is alive, and where the static ones lie in the arena."""

    def __init__(
        self,
        nodes: Nodes,
        shapes: Shapes,
        steps: Sequence[Step],
        placed: Collection[int],
        is_called: bool = False,
    ) -> None:
        """`placed` tensors have memory already. A called subgraph's ports are its caller's arrays."""
        source = nodes.source
        self.first_step = dict.fromkeys(source.inputs, 0)
        self.last_step: dict[int, int] = {}
        for position, step in enumerate(steps):
            for index in step.inputs:
                self.last_step[index] = position
            for index in step.outputs:
                self.first_step.setdefault(index, position)
                self.last_step[index] = position
        self.first_step.pop(OMITTED, None)
        self.kept = {*source.inputs, *source.outputs, *placed}  # Readable after an inference.
        if nodes.settings.preserve_all_tensors:
            self.kept.update(self.first_step)
        self.last_step.update(dict.fromkeys(self.kept, len(steps)))

        elsewhere = {*placed, *(index for step in steps if step.partition for index in step.outputs)}
        if is_called:
            elsewhere.update(source.inputs, source.outputs)
        lifetimes = {}
        for index, first in self.first_step.items():
            if index not in elsewhere and (shape := shapes.of[index]) is not None:
                dtype = nodes.dtype(index)
                if not dtype.hasobject:
                    lifetimes[index] = Lifetime(
                        math.prod(shape) * dtype.itemsize, first, self.last_step[index]
                    )
        offsets, self.arena_bytes = plan_arena(list(lifetimes.values()))
        self.offsets = dict(zip(lifetimes, offsets, strict=True))


class Memory:
    """`values` has each tensor's current array. For a static tensor, that is its place in `homes`."""

    def __init__(
        self,
        nodes: Nodes,
        shapes: Shapes,
        steps: Sequence[Step],
        placed: Mapping[int, np.ndarray],
        is_called: bool,
    ) -> None:
        footprint = Footprint(nodes, shapes, steps, placed, is_called)
        self.kept = footprint.kept
        self.arena_bytes = footprint.arena_bytes
        self.homes = dict(placed)
        arena = aligned_bytes(self.arena_bytes)
        for index, offset in footprint.offsets.items():
            self.homes[index] = np.ndarray(shapes.of[index] or (), nodes.dtype(index), arena, offset)
        for index in () if is_called else nodes.source.inputs:
            if index not in self.homes and (shape := shapes.of[index]) is not None:
                self.homes[index] = blank(shape, nodes.dtype(index)).view()
        self.values: dict[int, np.ndarray | None] = {OMITTED: None, **self.homes}
        for index in filter(shapes.is_known, footprint.last_step):
            self.values[index] = shapes.value(index)
        self._written = footprint.first_step.keys()
        # For each step, the tensors outside the arena that no later step reads.
        self.releases: list[list[int]] = [[] for _ in steps]
        for index in self._written - self.kept - self.homes.keys():
            self.releases[footprint.last_step[index]].append(index)

    def store(self, index: int, array: np.ndarray) -> None:
        home = self.homes.get(index)
        if home is not None and home.shape == array.shape and home.dtype == array.dtype:
            home[...] = array
            self.values[index] = home
        else:
            # A view may be of the arena, or of a delegate's buffer, which a later step overwrites.
            self.values[index] = array if array.base is None else array.copy()

    @property
    def dynamic_bytes(self) -> int:
        held = ((index, self.values.get(index)) for index in self._written)
        return sum(a.nbytes for index, a in held if a is not None and a is not self.homes.get(index))


def aligned_bytes(size_bytes: int) -> np.ndarray:
    """Zeros that start on the boundary that tensors need."""
    block = blank((size_bytes + ALIGNMENT,), np.dtype(np.uint8))
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size_bytes]


def view_of_buffer(buffer: np.ndarray, index: int, shape: Shape | None, dtype: np.dtype) -> np.ndarray:
    """A tensor, laid in the bytes of a user's buffer."""
    if shape is None or dtype.hasobject:
        raise InputError(f"Tensor {index} is dynamic, so it cannot live in a buffer of a fixed size.")
    needed = math.prod(shape) * dtype.itemsize
    if buffer.nbytes < needed:
        raise InputError(
            f"The buffer for tensor {index} has {buffer.nbytes:,} bytes, but its shape {list(shape)} "
            f"needs {needed:,}. Set a larger one."
        )
    return np.ndarray(shape, dtype, buffer)
