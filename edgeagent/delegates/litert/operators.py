"""Custom operators written in Python, run by LiteRT's interpreter."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from edgeagent.delegates import tflite
from edgeagent.delegates.tflite import ELEMENT_TYPES
from edgeagent.errors import Unsupported
from edgeagent.values import Value, byte_size

# From a node's inputs, of which an omitted one is None, and its custom options, to its outputs.
Operator = Callable[[list[Value | None], bytes], Sequence[Value]]

# Only delegates run these. Most resolve to a kernel that prepares, and then fails when it is run.
_FOR_DELEGATES = (
    "Convolution2DTransposeBias",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "moe",
    "Resampler",
    "DISPATCH_OP",
)
_FOR_DELEGATES_PREFIX = "custom_call."


class PythonOperators:
    """Fills in the kernels that the interpreter left unresolved.

    LiteRtAddCustomOpKernelOption would do less: it ignores failures, does not say which node is running,
    and wants the output shapes before the inputs' values are known.
    """

    def __init__(self, operators: Mapping[str, Operator]) -> None:
        self.failure: tuple[str, BaseException] | None = None  # The operator that stopped a run, and why.
        self._prepare = tflite.NodeFunction(_make_outputs_dynamic)
        self._invokers = {
            name: tflite.NodeFunction(partial(self._invoke, name, operator))
            for name, operator in operators.items()
        }

    def install(self, graph: tflite.Graph, subgraph_count: int) -> None:
        for subgraph in range(subgraph_count if self._invokers else 0):
            for step in graph.steps(subgraph):
                if step.registration.builtin_code == tflite.CUSTOM and step.name in self._invokers:
                    step.registration.prepare = self._prepare
                    step.registration.invoke = self._invokers[step.name]

    def check_resolved(self, steps: Sequence[tflite.Step], *, accelerator_to_come: bool = False) -> None:
        missing: dict[str, int] = {}
        for step in steps:
            if step.registration.builtin_code != tflite.CUSTOM or step.name in self._invokers:
                continue
            if step.name in _FOR_DELEGATES or step.name.startswith(_FOR_DELEGATES_PREFIX):
                is_resolved = accelerator_to_come
            else:
                is_resolved = bool(step.registration.prepare or step.registration.registration_external)
            if not is_resolved:
                missing.setdefault(step.name, step.number)
        if missing:
            nodes = ", ".join(f"{name} (node {number})" for name, number in missing.items())
            is_flex = all(name.startswith("Flex") for name in missing)
            kind = "TensorFlow (Flex)" if is_flex else "custom"
            raise Unsupported(
                f"This LiteRT backend has no kernel for the {kind} operator{'s' if len(missing) > 1 else ''} {nodes}. "
                "Try another backend, or convert the model with builtin operators only."
            ) from None

    def raise_failure(self) -> None:
        """Raise what an operator raised in the last run, if one did."""
        if self.failure:
            (name, error), self.failure = self.failure, None
            if not isinstance(error, Exception):
                raise error
            raise Unsupported(f"The operator {name} failed: {error}") from error

    def _invoke(self, name: str, operator: Operator, address: int, pointer: Any) -> int:
        context, node = tflite.Context.from_address(address), pointer.contents
        try:
            indices = tflite.items(node.inputs)
            inputs = [context.tensors[index].value() if index >= 0 else None for index in indices]
            results = operator(
                inputs, ctypes.string_at(node.custom_initial_data, node.custom_initial_data_size)
            )
            outputs = tflite.items(node.outputs)
            if len(results) != len(outputs):
                raise ValueError(f"it gave {len(results)} outputs, but its node has {len(outputs)}.")
            for index, value in zip(outputs, results, strict=True):
                _store(context, context.tensors[index], value)
        except BaseException as error:  # It cannot cross the native frames, so `raise_failure` takes over.
            self.failure = name, error
            return tflite.ERROR
        return tflite.OK


def _make_outputs_dynamic(address: int, node: Any) -> int:
    context = tflite.Context.from_address(address)
    for index in tflite.items(node.contents.outputs):
        tensor = context.tensors[index]
        if tensor.allocation_type != tflite.DYNAMIC:
            tensor.allocation_type, tensor.data = tflite.DYNAMIC, None
    return tflite.OK


def _store(context: tflite.Context, tensor: tflite.Tensor, value: Value) -> None:
    dtype, data = ELEMENT_TYPES[tensor.type], bytes(value.data)
    if value.dtype != dtype:
        raise ValueError(f"it gave {value.dtype} for an output of type {dtype}.")
    if dtype == "string":
        # Resizing allocates nothing for strings, so have it allocate for as many bytes first.
        tensor.type = ELEMENT_TYPES.index("uint8")
        context.resize(tensor, (len(data),))
        tensor.type = ELEMENT_TYPES.index("string")
    elif len(data) != byte_size(dtype, value.shape):
        raise ValueError(f"it gave {len(data)} bytes for {dtype} of shape {list(value.shape)}.")
    context.resize(tensor, value.shape)
    ctypes.memmove(tensor.data, data, len(data))
