"""One LiteRtCompiledModel, with all that must live as long as it does."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from edgeagent.delegates import survey
from edgeagent.delegates.base import Monitor
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.cancellation import Cancellation
from edgeagent.delegates.litert.loader import load_model
from edgeagent.delegates.litert.operators import Operator, PythonOperators
from edgeagent.delegates.litert.options import Options, to_toml
from edgeagent.delegates.litert.repair import with_sound_signatures
from edgeagent.delegates.litert.runtime import Runtime
from edgeagent.delegates.litert.unbuffered import Disguise
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile, Signature

Shape = tuple[int, ...]

_SPARE_LAYOUTS = 8  # LiteRT writes past a layout's end for a rank above 8.


class Compiled:
    def __init__(
        self, runtime: Runtime, model: ModelFile, options: Options, operators: Mapping[str, Operator]
    ) -> None:
        self.runtime = runtime
        self.cache_status = ""
        self.cancellation: Cancellation | None = None
        self._model = model = with_sound_signatures(model)
        self.library = library = runtime.library
        self.operators = PythonOperators(operators)
        self._signatures = [definition.subgraph for definition in model.signature_defs] or [0]
        self._shapes: dict[int, list[Shape]] = {}
        self._disguises: dict[int, Disguise] = {}
        texts = {name: to_toml(block) for name, block in options.blocks.items()}
        with runtime.explained("compile the model") as self.log, ExitStack() as stack:
            loaded, memory = load_model(runtime, model, for_npu=bool(options.hardware & api.NPU))
            stack.callback(library.call, "DestroyModel", loaded)
            self.options = library.get("CreateOptions")
            stack.callback(library.call, "DestroyOptions", self.options)
            library.call("SetOptionsHardwareAccelerators", self.options, options.hardware)
            for name, text in texts.items():
                block = library.get("CreateOpaqueOptions", name.encode(), text, api.KEEP)
                library.call("AddOpaqueOptions", self.options, block)
            self.handle, self.graph = runtime.observer.compile(loaded, self.options)
            stack.callback(library.call, "DestroyCompiledModel", self.handle)
            self.operators.install(self.graph, model.root().span(2)[1])
            self._finalizer = weakref.finalize(self, _destroy, stack.pop_all(), memory, texts)
            self._finalizer.atexit = False  # Drivers may be gone by then.

    def close(self) -> None:
        with self.runtime.capture():
            self._finalizer()

    def obey(self, monitor: Monitor) -> None:
        if self.cancellation is None:
            self.cancellation = Cancellation(self.library, self.handle, monitor)

    def signature_index(self, signature: Signature) -> int:
        return self._signatures.index(signature.subgraph)

    def disguise(self, subgraph: int) -> Disguise:
        if subgraph not in self._disguises:
            self._disguises[subgraph] = Disguise(self.graph.context(subgraph))
        self._disguises[subgraph].attach(self.graph.steps(subgraph))
        return self._disguises[subgraph]

    def dynamic_tensors(self, subgraph: int) -> set[int]:
        """Of an allocated subgraph: tensors that nodes compute, whose shapes only a run can settle."""
        table = self._model.root().item(2, subgraph, "subgraph")
        dynamic = self.graph.context(subgraph).dynamic_tensors(self.graph.steps(subgraph), table.span(0)[1])
        return dynamic - set(table.numbers(1))

    def check_static(self, subgraph: int) -> None:
        if dynamic := self.dynamic_tensors(subgraph):
            name = self._model.root().item(2, subgraph, "subgraph").item(0, min(dynamic), "tensor").text(3)
            raise Unsupported(
                f"LiteRT's accelerators take no model with a dynamic tensor, and the shape of tensor "
                f"{min(dynamic)} ({name}) is settled only while the model runs."
            ) from None

    def check_outputs_are_written(self, signature: Signature) -> None:
        """A delegate folds a node that unpacks a constant into the nodes that read it, and writes nothing."""
        if unpackers := survey.constant_unpackers(self._model, signature):
            taken = {node for step in self.graph.steps(signature.subgraph) for node in step.replaced_nodes}
            if lost := sorted(taken & unpackers.keys()):
                raise Unsupported(
                    f"This backend would never write the output {unpackers[lost[0]]!r}, which node {lost[0]} "
                    "unpacks from a constant. The builtin backend does."
                )

    def allocate(self, signature: Signature, shapes: Sequence[Shape]) -> list[Shape] | None:
        """Give the inputs these shapes, and prepare the nodes. Returns the outputs' shapes, if all fit."""
        output_count = len(signature.outputs)
        current = self._shapes.setdefault(signature.subgraph, [port.shape for port in signature.inputs])
        for position, shape in enumerate(shapes):
            if shape != current[position]:
                self._resize(signature, position, shape, current[position])
                current[position] = shape
        layouts = (api.Layout * (output_count + _SPARE_LAYOUTS))()
        index = self.signature_index(signature)
        try:
            self.library.call(
                "GetCompiledModelOutputTensorLayouts", self.handle, index, output_count, layouts, True
            )
        except api.StatusError as error:
            # With no outputs it allocates, and only then complains.
            if output_count or error.status != api.INVALID_ARGUMENT:
                raise
        fitting = layouts[:output_count]
        if any(layout.rank > api.MAX_RANK for layout in fitting):
            return None
        return [tuple(layout.dimensions[: layout.rank]) for layout in fitting]

    def _resize(self, signature: Signature, position: int, shape: Shape, old: Shape) -> None:
        # The API refuses scalars and empty tensors. Any other change of shape has it prepare the graph again.
        accepted = shape if shape and all(shape) else (1,) * (len(old) + 1)
        dims = (ctypes.c_int * len(accepted))(*accepted)
        index = self.signature_index(signature)
        self.library.call(
            "CompiledModelResizeInputTensorNonStrict", self.handle, index, position, dims, len(dims)
        )
        if accepted != shape:
            context = self.graph.context(signature.subgraph)
            context.resize(context.tensors[signature.inputs[position].index], shape)


def _destroy(handles: ExitStack, *_borrowed_memory: object) -> None:
    handles.close()
