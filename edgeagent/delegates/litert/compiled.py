"""One LiteRtCompiledModel, with all that must live as long as it does."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.loader import load_model
from edgeagent.delegates.litert.operators import Operator, PythonOperators
from edgeagent.delegates.litert.options import Options, to_toml
from edgeagent.delegates.litert.runtime import Runtime
from edgeagent.delegates.log import capture
from edgeagent.model.file import ModelFile, Signature

Shape = tuple[int, ...]

_SPARE_LAYOUTS = 8  # LiteRT writes past a layout's end for a rank above 8.


class Compiled:
    def __init__(
        self, runtime: Runtime, model: ModelFile, options: Options, operators: Mapping[str, Operator]
    ) -> None:
        self.runtime = runtime
        self.library = library = runtime.library
        self.operators = PythonOperators(operators)
        self._signatures = [definition.subgraph for definition in model.signature_defs] or [0]
        self._shapes: dict[int, list[Shape]] = {}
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
        with capture():
            self._finalizer()

    def signature_index(self, signature: Signature) -> int:
        return self._signatures.index(signature.subgraph)

    def allocate(self, signature: Signature, shapes: Sequence[Shape], output_count: int) -> list[Shape]:
        """Give the inputs these shapes, and prepare the nodes. Returns the outputs' shapes, up to 8 axes."""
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
        return [tuple(layout.dimensions[: layout.rank]) for layout in layouts[:output_count]]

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
