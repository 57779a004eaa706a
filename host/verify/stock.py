"""The process that computes references: stock LiteRT's Python interpreter, behind the worker's protocol.

A plan's backend names a set of kernels: `cpu`, `builtin`, `plain`, `tensorflow`, `joined` or our own `numpy`.
"""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Environment, Evidence, Kernel, create_delegate, prepare_plan
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile, Port, Signature, tensor_dtype
from edgeagent.plan import Config, Plan
from edgeagent.service.worker import serve
from edgeagent.values import Value

_MAX_REASON_LENGTH = 300
_RESOLVERS = {
    "cpu": "AUTO",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "plain": "BUILTIN_REF",
    "tensorflow": "AUTO",
}


class StockKernel(Kernel):
    """With `tensors`, a run gives the tensors of these indices in place of the outputs."""

    def __init__(self, kernels: str, model: ModelFile, key: str | None, tensors: list[int] | None) -> None:
        self.signature = _signature(model, key, tensors)
        self.evidence = Evidence(model.node_count, model.node_count)
        self._kernels, self._model, self._keeps_tensors = kernels, model, tensors is not None
        self._inputs: dict[int, np.ndarray] = {}
        self._interpreter: Any = None

    def select(self, key: str | None) -> None:
        self.signature = self._model.signature(key)

    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        """Shapes are taken from the values."""

    def write(self, position: int, value: Value) -> None:
        self._inputs[position] = to_array(value)

    def invoke(self) -> None:
        with _stock_errors():
            self._interpreter = self._interpreter or self._load()
            if self.signature.subgraph:
                ports = enumerate(self.signature.inputs)
                runner = self._interpreter.get_signature_runner(self.signature.key)
                runner(**{str(port.alias): self._inputs[position] for position, port in ports})
            else:
                self._invoke_main()

    def read(self, position: int) -> Value:
        index = self.signature.outputs[position].index
        with _stock_errors():
            return to_value(self._interpreter.get_tensor(index, self.signature.subgraph))

    def reset(self) -> None:
        self._interpreter = None  # Nothing else resets resource variables.

    def close(self) -> None:
        self._interpreter = None

    def _invoke_main(self) -> None:
        for position, port in enumerate(self.signature.inputs):
            self._interpreter.resize_tensor_input(port.index, self._inputs[position].shape)
        self._interpreter.allocate_tensors()
        for position, port in enumerate(self.signature.inputs):
            if self._inputs[position].size:
                self._interpreter.set_tensor(port.index, self._inputs[position])
        self._interpreter.invoke()

    def _load(self) -> Any:
        if self._kernels == "tensorflow":
            from edgeagent.flex.borrowed import load_tensorflow

            load_tensorflow(threads=1)
            from tensorflow.lite.python import interpreter as stock
        else:
            from ai_edge_litert import interpreter as stock

        path = self._model.path
        return stock.Interpreter(
            **({"model_path": str(path)} if path else {"model_content": bytes(self._model.data)}),
            experimental_op_resolver_type=stock.OpResolverType[_RESOLVERS[self._kernels]],
            experimental_preserve_all_tensors=self._keeps_tensors,
        )


def _signature(model: ModelFile, key: str | None, tensors: list[int] | None) -> Signature:
    signature = model.signature(key)
    if tensors is None:
        return signature
    graph = model.root().item(2, signature.subgraph, "subgraph")
    ports = (Port("", None, index, tensor_dtype(graph.item(0, index, "tensor")), (), ()) for index in tensors)
    return replace(signature, outputs=tuple(ports))


def _joined_kernel(model: ModelFile, key: str | None, tensors: list[int] | None) -> Kernel:
    """LiteRT's builtins and TensorFlow's operators, joined by our interpreter, as `tf.lite` cannot since 2.19."""
    from edgeagent.interpreter.backends import create_executor, offer_everything
    from edgeagent.interpreter.kernel import GraphKernel

    config = Config("numpy", options={"flex": "tensorflow"})
    executor = create_executor(model, key, config, Environment(), preserve_all_tensors=tensors is not None)
    builtins = offer_everything(executor, create_delegate(Config("builtin")))
    executor.set_delegations([*executor.delegations, builtins])
    kernel = GraphKernel(executor, key)
    kernel.signature = _signature(model, key, tensors)
    return kernel


@contextmanager
def _stock_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        raise Unsupported(textwrap.shorten(str(error), _MAX_REASON_LENGTH)) from None


def prepare(plan: Plan, model: ModelFile, environment: Environment) -> Kernel:
    config = plan.parts[0].config
    tensors = list(plan.cut.outputs or ()) if plan.cut else None
    if config.backend == "joined":
        return _joined_kernel(model, plan.signature, tensors)
    if config.backend not in _RESOLVERS:
        return prepare_plan(plan, model, environment)
    return StockKernel(config.backend, model, plan.signature, tensors)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    serve(prepare)
