"""What `Interpreter`'s methods work on: an executor, or one kernel that has the whole model."""

from functools import cached_property
from typing import Protocol

import numpy as np

from edgeagent.arrays import blank, numpy_dtype, to_array, to_value
from edgeagent.delegates.base import Kernel
from edgeagent.errors import InputError, NotAllocated
from edgeagent.model.file import ModelFile
from edgeagent.values import Value

Shape = tuple[int, ...]


class Entry(Protocol):
    """A subgraph that can be run, with its tensors addressed by index. The executor's `Graph` is one."""

    def resize(self, index: int, shape: Shape) -> None: ...
    def allocate(self) -> None: ...
    def shape(self, index: int) -> Shape: ...
    def write(self, index: int, array: np.ndarray) -> None: ...
    def invoke(self) -> None: ...
    def read(self, index: int) -> np.ndarray: ...


class Session(Protocol):
    def entry(self, subgraph: int) -> Entry: ...
    def reset_variables(self) -> None: ...
    def close(self) -> None: ...


class KernelSession:
    """A whole model on one kernel, here or on a device. The graph is parsed only for what ports do not tell."""

    def __init__(self, file: ModelFile, kernel: Kernel, ports: tuple[Shape, Shape] | None = None) -> None:
        """For a kernel of a cut, `ports` are the indices of its inputs and outputs in the main subgraph."""
        self.file = file
        self.kernel = kernel
        self._is_cut = ports is not None
        self._entries = {0: KernelEntry(self, 0, ports)}
        self._selected = self._entries[0]

    def entry(self, subgraph: int) -> "KernelEntry":
        if subgraph not in self._entries:
            self._entries[subgraph] = KernelEntry(self, subgraph, None)
        return self._entries[subgraph]

    def select(self, entry: "KernelEntry") -> None:
        if entry is not self._selected:
            if self._is_cut:
                raise InputError("With all tensors preserved, only the model's main subgraph can run here.")
            self._selected.step_aside()
            self.kernel.select(entry.key)
            self._selected = entry

    @cached_property
    def _has_variable_tensors(self) -> bool:
        tensors = (tensor for subgraph in self.file.root().tables(2) for tensor in subgraph.tables(0))
        return any(tensor.scalar(5, "B") for tensor in tensors)

    def reset_variables(self) -> None:
        # A kernel's reset also clears resource variables, which `reset_all_variables` leaves alone.
        if self._has_variable_tensors:
            self._selected.step_aside()
            self.kernel.reset()

    def close(self) -> None:
        for entry in self._entries.values():
            entry.release()
        self.kernel.close()


class KernelEntry:
    """Keeps a copy of each input, since a kernel's cannot be read back and do not outlive a resize."""

    def __init__(self, session: KernelSession, subgraph: int, ports: tuple[Shape, Shape] | None) -> None:
        self._session = session
        self._kernel = session.kernel
        self._subgraph = subgraph
        keys = (
            definition.key for definition in session.file.signature_defs if definition.subgraph == subgraph
        )
        self.key = next(keys, None) if subgraph else None
        signature = session.file.signature(self.key) if self.key or not subgraph else None
        self._input_ports = {port.index: port for port in signature.inputs} if signature else {}
        self._output_ports = {port.index: port for port in signature.outputs} if signature else {}
        if signature and not ports:
            ports = tuple(p.index for p in signature.inputs), tuple(p.index for p in signature.outputs)
        self._fed, outputs = ports or ((), ())
        self._positions = {index: position for position, index in enumerate(outputs)}
        self._shapes = {index: port.shape for index, port in self._input_ports.items()}
        self._inputs: dict[int, np.ndarray] = {}
        self._values: dict[int, Value] = {}  # Views of the inputs, except of strings, which must be packed.
        self._saved_outputs: dict[int, np.ndarray] = {}
        self._inferred: list[Shape | None] | None = None
        self._is_allocated = False
        self._is_bound = False  # The kernel has this signature selected, and holds these inputs.
        self._has_outputs = False

    def resize(self, index: int, shape: Shape) -> None:
        if shape != self._shapes[index]:
            self._shapes[index] = shape
            self._inferred = None
            self.release()

    def allocate(self) -> None:
        if not self._is_allocated:
            for index, shape in self._shapes.items():
                if index not in self._inputs or self._inputs[index].shape != shape:
                    self._inputs[index] = _blank(shape, self._input_ports[index].dtype)
                    if not self._inputs[index].dtype.hasobject:
                        self._values[index] = to_value(self._inputs[index])
            self._bind()
            self._is_allocated = True

    def shape(self, index: int) -> Shape:
        if index in self._shapes:
            return self._shapes[index]
        if index in self._saved_outputs or (self._has_outputs and index in self._positions):
            return self.read(index).shape
        stated = (
            self._session.file.root().item(2, self._subgraph, "subgraph").item(0, index, "tensor").numbers(0)
        )
        is_resized = any(port.shape != self._shapes[port.index] for port in self._input_ports.values())
        if not self._is_allocated or (stated and not is_resized):
            return stated
        if self._is_bound and index in self._positions and (shapes := self._kernel.output_shapes()):
            return shapes[self._positions[index]]
        inferred = self._infer_shapes()[index]
        return stated if inferred is None else inferred

    def write(self, index: int, array: np.ndarray) -> None:
        self._require_allocated()
        if index not in self._inputs:
            raise InputError(f"Tensor {index} is not an input. Only backend='numpy' lets a variable be set.")
        self._inputs[index][...] = array
        if self._is_bound and index in self._fed:
            self._kernel.write(self._fed.index(index), self._value(index))

    def invoke(self) -> None:
        if not self._is_bound:
            self._require_allocated()
            self._bind()
        self._has_outputs = False
        self._kernel.invoke()
        self._has_outputs = True

    def read(self, index: int) -> np.ndarray:
        if index not in self._shapes and index not in self._positions:
            return self._constant(index)
        self._require_allocated()
        if index in self._inputs:
            return self._inputs[index]
        if self._has_outputs:
            return to_array(self._kernel.read(self._positions[index]))
        if index in self._saved_outputs:
            return self._saved_outputs[index]
        if index not in self._output_ports:
            raise InputError(f"Tensor {index} has no value yet. Call invoke() first.")
        return _blank(self.shape(index), self._output_ports[index].dtype)

    def step_aside(self) -> None:
        """Copy the outputs, since the kernel is about to do something else."""
        if self._has_outputs:
            self._saved_outputs = {index: self.read(index).copy() for index in self._positions}
        self._is_bound = self._has_outputs = False

    def release(self) -> None:
        """Forget the outputs, and be unusable until the next `allocate`."""
        self._saved_outputs = {}
        self._is_allocated = self._is_bound = self._has_outputs = False

    def _bind(self) -> None:
        self._session.select(self)
        for position, index in enumerate(self._fed):
            self._kernel.resize(position, self._shapes[index])
        for position, index in enumerate(self._fed):
            self._kernel.write(position, self._value(index))
        self._is_bound = True

    def _value(self, index: int) -> Value:
        return self._values.get(index) or to_value(self._inputs[index])

    def _require_allocated(self) -> None:
        if not self._is_allocated:
            raise NotAllocated("Tensors are not allocated. Call allocate_tensors() first.")

    def _infer_shapes(self) -> list[Shape | None]:
        from edgeagent.interpreter.executor import Executor

        if self._inferred is None:
            graph = Executor(self._session.file).graphs[self._subgraph]
            for index, shape in self._shapes.items():
                graph.resize(index, shape)
            self._inferred = graph.shapes.of
        return self._inferred

    def _constant(self, index: int) -> np.ndarray:
        from edgeagent.kernels import constant_array
        from edgeagent.model.cut import shared_model

        tensor = shared_model(self._session.file).subgraphs[self._subgraph].tensors[index]
        if tensor.data is None:
            raise unreadable(index)
        return constant_array(tensor)


def unreadable(index: int) -> InputError:
    return InputError(
        f"Tensor {index} is neither an input nor an output, so its memory is reused. "
        "Set experimental_preserve_all_tensors to read it."
    )


def _blank(shape: Shape, dtype: str) -> np.ndarray:
    return blank(shape, numpy_dtype(dtype))
