"""The classic runtime behind the `Delegate` interface."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from edgeagent.delegates.base import Delegate, Environment, Event, Kernel
from edgeagent.delegates.classic.api import load_runtime, runtime_name
from edgeagent.delegates.classic.backend import Backend
from edgeagent.delegates.classic.kernel import ClassicKernel
from edgeagent.delegates.classic.nnapi import list_devices
from edgeagent.delegates.classic.profiler import Profiler
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.survey import node_counts
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from edgeagent.values import Value


class ClassicDelegate(Delegate):
    """The backends cpu, builtin, gpu, nnapi and external."""

    def __init__(self, config: Config, environment: Environment) -> None:
        super().__init__(config, environment)
        self.allows_dynamic_tensors = not config.is_accelerator

    def prepare(self, model: ModelFile, signature: str | None = None) -> Kernel:
        return self._prepare(model, signature)

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        every_node = super().supported_nodes(model, subgraph)
        backend = Backend(self.config, self.environment)
        if backend.accelerator is None:
            return every_node
        with closing(Program(load_runtime(self.environment), model)) as program:
            return set(backend.offered_nodes(backend.accelerator, program, subgraph))

    def profile(self, model: ModelFile, signature: str | None, inputs: Sequence[Value]) -> list[Event]:
        profiler = Profiler(node_counts(model))
        with self._prepare(model, signature, profiler.address) as kernel:
            kernel.run(inputs)  # The first run is far slower than the rest.
            kernel.reset()
            profiler.events.clear()
            kernel.run(inputs)
        events = profiler.events
        return [replace(event, start_us=event.start_us - events[0].start_us) for event in events]

    def describe(self) -> dict[str, Any]:
        """NNAPI's accelerators can be listed before the runtime is installed."""
        description: dict[str, Any] = {}
        if self.config.kind == "nnapi":
            description["accelerators"] = [device._asdict() for device in list_devices()]
        else:
            Backend(self.config, self.environment)  # Raises if the backend's library does not load.
        if self.config.kind != "nnapi" or "classic" in self.environment.folders:
            description["runtime"] = runtime_name(load_runtime(self.environment))
        return description

    def _prepare(self, model: ModelFile, key: str | None, profiler: int | None = None) -> Kernel:
        signature = model.signature(key)
        backend = Backend(self.config, self.environment)
        with ExitStack() as on_failure:
            program = Program(load_runtime(self.environment), model)
            kernel = on_failure.enter_context(ClassicKernel(backend, program, signature, profiler))
            kernel.load()
            on_failure.pop_all()
        return kernel
