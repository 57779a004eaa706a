"""The `numpy` backend: our own interpreter on its own kernels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgeagent.delegates.base import Delegate, Event
from edgeagent.interpreter.backends import create_executor
from edgeagent.interpreter.kernel import GraphKernel
from edgeagent.model.file import ModelFile
from edgeagent.values import Value


class NumpyDelegate(Delegate):
    """Options: `precision` is float32, float64 or float16; `dequantized=true` computes as a GPU does."""

    allows_dynamic_tensors = True

    def prepare(self, model: ModelFile, signature: str | None = None) -> GraphKernel:
        return GraphKernel(create_executor(model, signature, self.config, self.environment), signature)

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        with create_executor(model, None, self.config, self.environment) as executor:
            return super().supported_nodes(model, subgraph) - executor.graphs[subgraph].nodes.refusals.keys()

    def profile(self, model: ModelFile, signature: str | None, inputs: Sequence[Value]) -> list[Event]:
        with self.prepare(model, signature) as kernel:
            kernel.run(inputs)
            with kernel.executor.profile() as events:
                kernel.run(inputs)
        events.sort(key=lambda event: event.start_us)
        return [replace(event, start_us=event.start_us - events[0].start_us) for event in events]

    def describe(self) -> dict[str, Any]:
        return {"runtime": f"numpy {np.__version__}"}
