"""Asking the GPU which nodes it would take, without having it compile any."""

import ctypes
from typing import Any

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.compiled import Compiled
from edgeagent.errors import Unsupported

_ReplaceNodes = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, tflite.Registration, tflite.IntArray, ctypes.c_void_p
)


def offered_nodes(compiled: Compiled, accelerator: api.Handle, subgraph: int) -> set[int]:
    """`compiled` has the GPU's options but ran no delegate. It is unfit to run afterwards.

    The GPU takes only the largest run of nodes that it supports, and that is the answer. It takes nothing
    from a graph with dynamic tensors: there the answer is each supported node that touches none.
    """
    supported: set[int] = set()
    chosen: set[int] = set()

    def preview(context: int, nodes: Any, partitions: int, count: Any) -> int:
        supported.update(tflite.items(nodes))
        return real_preview(context, nodes, partitions, count)

    def replace(_context: int, _registration: tflite.Registration, nodes: Any, _delegate: int) -> int:
        chosen.update(tflite.items(nodes))
        return tflite.OK

    dynamic = compiled.dynamic_tensors(subgraph)
    steps = compiled.graph.steps(subgraph)
    tensors = {
        step.number: {*tflite.items(step.node.inputs), *tflite.items(step.node.outputs)} for step in steps
    }
    hooks = tflite.PreviewPartitions(preview), _ReplaceNodes(replace)
    wrapper = compiled.runtime.observer.create_delegate(accelerator, compiled.options)
    try:
        delegate = compiled.library.get("UnwrapDelegate", wrapper).value
        with compiled.graph.as_delegate(subgraph) as context:  # Leaving it takes the hooks out again.
            real_preview = tflite.PreviewPartitions(context.PreviewDelegatePartitioning)
            context.PreviewDelegatePartitioning = ctypes.cast(hooks[0], ctypes.c_void_p)
            context.ReplaceNodeSubsetsWithDelegateKernels = ctypes.cast(hooks[1], ctypes.c_void_p)
            prepare = tflite.Delegate.from_address(delegate).Prepare
            if not prepare or prepare(ctypes.addressof(context), delegate):
                raise Unsupported("LiteRT's GPU library does not say which nodes it supports.")
    finally:
        compiled.library.call("DestroyDelegateWrapper", wrapper)
    if dynamic:
        return {node for node in supported if not tensors[node] & dynamic}
    return chosen
