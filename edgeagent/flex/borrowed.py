"""Running single nodes on TensorFlow's own kernels: an installed TensorFlow, or Google's select-ops library."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Environment, create_delegate
from edgeagent.errors import Unsupported
from edgeagent.flex.node_def import node_def
from edgeagent.flex.registry import Store
from edgeagent.interpreter.operators import OPAQUE_DTYPES, storage_dtype
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgeagent.plan import Config

_CONTAINER = "TensorFlow's container"  # Its key in the store.


def has_tensorflow() -> bool:
    return find_spec("tensorflow") is not None


@cache
def load_tensorflow(threads: int) -> Any:
    try:
        import tensorflow as tf
    except Exception as error:  # Beside a numpy that is too new, it fails in many ways.
        raise Unsupported(
            f"TensorFlow does not load beside numpy {np.__version__} ({error}). "
            "Install edge's extra `tensorflow`, which picks a pair that works"
        ) from None
    # TensorFlow fixes its thread count when it first runs, which the calling program may have made it do.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
    return tf


class TensorFlowNode:
    """A node as a TensorFlow function. That works in the releases whose `tf.lite` has no Flex, too."""

    def __init__(self, node: Node, tensors: Sequence[Tensor], threads: int, store: Store) -> None:
        self._tf = tf = load_tensorflow(threads)
        self.source = f"TensorFlow {tf.__version__}"
        self._inputs = [tensors[index] for index in node.inputs]
        self._outputs = [tensors[index] for index in node.outputs]
        self._node, self._store = node, store
        self._makes_resources = any(tensor.dtype == "resource" for tensor in self._outputs)
        try:
            self._load()
        except Exception as error:
            raise Unsupported(f"{self.source} refused it ({str(error).partition('. ')[0]})") from None

    def run(self, inputs: list[Any]) -> list[Any]:
        tf = self._tf
        if self._makes_resources and self._container != self._store.get(_CONTAINER):
            self._load()
        arguments = [
            value if tensor.dtype in OPAQUE_DTYPES else tf.constant(value.copy(), tensor.dtype)
            for value, tensor in zip(inputs, self._inputs, strict=True)
        ]
        _, *results = self._function(*arguments)
        return [
            result
            if tensor.dtype in OPAQUE_DTYPES
            else np.asarray(result.numpy(), storage_dtype(tensor, "float32"))
            for result, tensor in zip(results, self._outputs, strict=True)
        ]

    def reset(self) -> None:
        """Resources start afresh when the store is cleared."""

    def close(self) -> None:
        """TensorFlow frees a function when it is collected."""

    def _load(self) -> None:
        """TensorFlow shares resources by name across a process, so each store gets a container of its own."""
        self._container = self._store.setdefault(_CONTAINER, uuid.uuid4().hex.encode())
        specs = [self._tf.TensorSpec(None, tensor.dtype) for tensor in self._inputs]
        self._function = self._tf.compat.v1.wrap_function(self._trace, specs)

    def _trace(self, *arguments: Any) -> list[Any]:
        tf = self._tf
        graph = tf.compat.v1.GraphDef()
        names = [f"input_{position}" for position in range(len(arguments))]
        for name, argument in zip(names, arguments, strict=True):
            graph.node.add(name=name, op="Placeholder").attr["dtype"].type = argument.dtype.as_datatype_enum
        definition = graph.node.add()
        definition.MergeFromString(node_def(self._node))
        definition.name, definition.device = "node", ""
        definition.input[:] = names
        for name in [name for name in definition.attr if name.startswith("_")]:
            del definition.attr[name]
        if "shared_name" in definition.attr:
            definition.attr["container"].s = self._container + definition.attr["container"].s
        (operation,) = tf.graph_util.import_graph_def(
            graph, dict(zip(names, arguments, strict=True)), ["node"]
        )
        # Without this first result, an operator that has only effects would be pruned.
        with tf.control_dependencies([operation]):
            return [tf.identity(0), *operation.outputs]


class LibraryNode:
    """A node as a model of its own, on the classic runtime with the select-ops library."""

    source = "the select-ops library"

    def __init__(self, node: Node, tensors: Sequence[Tensor], threads: int, environment: Environment) -> None:
        ports = [replace(tensors[index], data=None) for index in (*node.inputs, *node.outputs)]
        if any(tensor.dtype in OPAQUE_DTYPES for tensor in ports):
            raise Unsupported(
                "the select-ops library shares tensor lists and resources only with --runtime classic"
            )
        inputs, outputs = tuple(range(len(node.inputs))), tuple(range(len(node.inputs), len(ports)))
        model = Model([Subgraph(ports, [replace(node, inputs=inputs, outputs=outputs)], inputs, outputs)])
        try:
            delegate = create_delegate(Config("builtin", threads, "classic"), environment)
            self._kernel = delegate.prepare(write_model(model))
        except Unsupported as error:
            raise Unsupported(f"the select-ops library did not take it ({error})") from None

    def run(self, inputs: list[Any]) -> list[Any]:
        return [to_array(value).copy() for value in self._kernel.run([to_value(array) for array in inputs])]

    def reset(self) -> None:
        """A node without resources has no state but a generator, and a reset would load it all again."""

    def close(self) -> None:
        self._kernel.close()
