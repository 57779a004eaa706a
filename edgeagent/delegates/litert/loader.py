"""Giving LiteRT a model's bytes without copying them, and getting past its loader's objections."""

import ctypes
import os
from typing import Any

from edgeagent.delegates import survey
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.runtime import Runtime
from edgeagent.errors import ModelError, Unsupported
from edgeagent.model.file import ModelFile

_EXTERNAL_BUFFERS = 9  # A slot of the Model table.


def load_model(runtime: Runtime, model: ModelFile, *, for_npu: bool) -> tuple[api.Handle, Any]:
    """A LiteRtModel, and the memory that must outlive it."""
    if survey.highest_rank(model) > api.MAX_RANK:  # The loader would write past the end of a layout.
        if for_npu:
            raise Unsupported(f"LiteRT's NPU compilers take no tensor with more than {api.MAX_RANK} axes.")
        return _load_unseen(runtime, model)
    if model.path and (for_npu or model.root().span(_EXTERNAL_BUFFERS)[1]):
        # Vendors' libraries want a file descriptor, and weights in other files are sought beside this one.
        return runtime.library.get("CreateModelFromFile", runtime.handle, os.fsencode(model.path)), None
    try:
        # Unlike loading from a file, this verifies the flatbuffer.
        return _load(runtime, _memory(model, writable=False), len(model.data))
    except api.StatusError as error:
        if error.status == api.INVALID_FLATBUFFER:
            raise ModelError(
                f"{model.label} is truncated or damaged: LiteRT cannot read it. Export or copy it again."
            ) from None
        if for_npu:
            raise
    return _load_unseen(runtime, model)


def _load(runtime: Runtime, memory: Any, size: int) -> tuple[api.Handle, Any]:
    return runtime.library.get("CreateModelFromBuffer", runtime.handle, memory, size), memory


def _load_unseen(runtime: Runtime, model: ModelFile) -> tuple[api.Handle, Any]:
    """Show the loader an empty graph, then put the real one back.

    The loader builds a graph that only NPU compilers read, and refuses variable and variant tensors,
    intermediates and unknown ranks. The interpreter, which handles them all, reads the bytes anew.
    """
    root = model.root()
    vectors = [root.span(7)]
    for subgraph in root.tables(2):
        vectors += [subgraph.span(slot) for slot in range(4)]  # Tensors, inputs, outputs, operators.
    memory = _memory(model, writable=True)
    counts = [(ctypes.c_uint32.from_buffer(memory, start - 4), count) for start, count in vectors if count]
    try:
        for stored, _ in counts:
            stored.value = 0
        return _load(runtime, memory, len(model.data))
    finally:
        for stored, count in counts:
            stored.value = count


def _memory(model: ModelFile, *, writable: bool) -> Any:
    """The model's bytes, as something that ctypes passes by address. A write never reaches a file."""
    owner: Any = model.data.obj
    is_whole = memoryview(owner).nbytes == len(model.data)
    if isinstance(owner, bytes) and is_whole and not writable:
        return owner
    if model.path and is_whole and not memoryview(owner).readonly:
        data = owner  # The copy-on-write mapping that `ModelFile.open` made.
    else:
        data = bytearray(model.data) if writable or model.data.readonly else model.data
    return (ctypes.c_char * len(data)).from_buffer(data)
