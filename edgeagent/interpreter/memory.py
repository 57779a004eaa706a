"""Where a subgraph's tensors live: in the file, in the arena, in a user's buffer or, if dynamic, on the heap."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgeagent.errors import InputError, Unsupported
from edgeagent.interpreter.arena import ALIGNMENT, Lifetime, plan_arena
from edgeagent.interpreter.delegation import Step
from edgeagent.interpreter.nodes import Nodes
from edgeagent.interpreter.operators import Shape, blank
from edgeagent.interpreter.shapes import Shapes
from edgeagent.model.graph import OMITTED


@dataclass(frozen=True)
class MemoryInfo:
    """What is allocated now. Weights are not: they are mapped from the file."""

    arena_bytes: int = 0
    dynamic_bytes: int = 0
    variable_bytes: int = 0  # Variable tensors and resource variables.


class Memory:
    """`values` has each tensor's current array. A static tensor's is always its `homes` entry."""

    def __init__(
        self,
        nodes: Nodes,
        shapes: Shapes,
        steps: Sequence[Step],
        placed: Mapping[int, np.ndarray],
        is_called: bool,
    ) -> None:
        """`placed` tensors have memory already. A called subgraph's ports are its caller's arrays."""
        source = nodes.source
        self.values: dict[int, np.ndarray | None] = {OMITTED: None}
        self.homes = dict(placed)
        self.kept = {*source.inputs, *source.outputs, *placed}  # Readable after an inference.
        first = dict.fromkeys(source.inputs, 0)
        last: dict[int, int] = {}
        for position, step in enumerate(steps):
            for index in step.inputs:
                last[index] = position
            for index in step.outputs:
                first.setdefault(index, position)
                last[index] = position
        for index in (*last, *source.outputs):
            if index != OMITTED and shapes.is_known(index):
                self.values[index] = shapes.value(index)
        if nodes.settings.preserve_all_tensors:
            self.kept.update(first)
        last.update(dict.fromkeys(self.kept, len(steps)))

        homeless = {OMITTED, *placed, *(index for step in steps if step.partition for index in step.outputs)}
        if is_called:
            homeless.update(source.inputs, source.outputs)
        layouts: dict[int, tuple[Shape, np.dtype]] = {}
        for index in first:
            if index not in homeless and (shape := shapes.of[index]) is not None:
                dtype = nodes.dtype(index)
                if not dtype.hasobject:
                    layouts[index] = shape, dtype
                elif index in source.inputs:
                    self.homes[index] = blank(shape, dtype).view()
        lifetimes = [
            Lifetime(math.prod(shape) * dtype.itemsize, first[index], last[index])
            for index, (shape, dtype) in layouts.items()
        ]
        offsets, self.arena_bytes = plan_arena(lifetimes)
        arena = aligned_bytes(self.arena_bytes)
        for (index, (shape, dtype)), offset in zip(layouts.items(), offsets, strict=True):
            self.homes[index] = np.ndarray(shape, dtype, arena, offset)
        self.values.update(self.homes)

        # For each step, the heap tensors that no later step reads.
        self.releases: list[list[int]] = [[] for _ in steps]
        for index in first.keys() - self.kept - self.homes.keys() - {OMITTED}:
            self.releases[last[index]].append(index)
        self._written = first.keys()

    def store(self, index: int, array: np.ndarray) -> None:
        home = self.homes.get(index)
        if home is not None and home.shape == array.shape:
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
    try:
        block = np.zeros(size_bytes + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise Unsupported(
            f"The model's tensors need {size_bytes:,} bytes, which is more than there is."
        ) from None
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
