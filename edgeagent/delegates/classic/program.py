"""A model as the classic runtime takes it, and what must be known of it beforehand."""

import os

from edgeagent.delegates.classic.api import runtime_name
from edgeagent.delegates.classic.library import Library
from edgeagent.delegates.log import capture, summarize
from edgeagent.delegates.survey import has_hidden_state
from edgeagent.errors import ModelError, Unsupported
from edgeagent.flex import has_flex_operators
from edgeagent.model.file import ModelFile


class Program:
    """A TfLiteModel. It must outlive its interpreters."""

    def __init__(self, runtime: Library, model: ModelFile) -> None:
        self.runtime = runtime
        self.model = model
        self.name = runtime_name(runtime)
        self.subgraph_count = model.root().span(2)[1]
        self.has_flex_operators = has_flex_operators(model)
        # State beyond variable tensors, which only a new interpreter forgets.
        self.has_hidden_state = self.has_flex_operators or has_hidden_state(model)
        source = _with_inline_weights(model)
        with capture() as log:
            if source.path:
                self.address = runtime.ModelCreateFromFile(os.fsencode(source.path))
            else:
                self._bytes = _as_bytes(source.data)  # The runtime makes no copy.
                self.address = runtime.ModelCreate(self._bytes, len(self._bytes))
        if not self.address:
            reason = summarize(log.errors())
            raise ModelError(
                f"{model.label} cannot be loaded by {self.name}: {reason}. Export or copy it again."
            )

    def close(self) -> None:
        if self.address:
            self.runtime.ModelDelete(self.address)
            self.address = None


def _with_inline_weights(model: ModelFile) -> ModelFile:
    """The C API overlooks weights that are stored after the FlatBuffer."""
    if not any(buffer.scalar(1, "Q") > 1 for buffer in model.root().tables(4)):
        return model
    from edgeagent.model.write import MAX_INLINE_BYTES, write_model

    if len(model.data) > MAX_INLINE_BYTES:
        raise Unsupported(f"{model.label} is larger than the 2 GB that the classic runtime's C API can load.")
    return write_model(model.read())


def _as_bytes(view: memoryview) -> bytes:

    return view.obj if isinstance(view.obj, bytes) and len(view.obj) == len(view) else bytes(view)
