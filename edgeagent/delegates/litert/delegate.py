"""The `cpu`, `builtin`, `gpu` and `npu` backends."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from edgeagent.delegates import survey
from edgeagent.delegates.base import Delegate, Environment, Event
from edgeagent.delegates.litert import api
from edgeagent.delegates.litert.compiled import Compiled
from edgeagent.delegates.litert.evidence import own_partitions
from edgeagent.delegates.litert.kernel import LiteRtKernel
from edgeagent.delegates.litert.operators import Operator
from edgeagent.delegates.litert.options import HARDWARE, Options, check_config, make_options
from edgeagent.delegates.litert.runtime import Runtime, open_runtime, wheel_folder
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from edgeagent.values import Value


class LiteRtDelegate(Delegate):
    """`operators` are custom operators by name. They run on `cpu` and `builtin`."""

    def __init__(
        self, config: Config, environment: Environment, operators: Mapping[str, Operator] | None = None
    ) -> None:
        check_config(config)
        super().__init__(config, environment)
        self.operators = dict(operators or {})
        self.allows_dynamic_tensors = not config.is_accelerator
        self._hardware = HARDWARE[config.kind]
        self._folder = environment.folders.get("litert") or wheel_folder()
        self._npu_folder = self._find_npu_folder() if config.kind == "npu" else None
        self._runtime = self._open_runtime(None)
        self._accelerator = self._runtime.accelerator(self._hardware)
        if self._accelerator is None and self._runtime.library.lists_accelerators:
            raise Unsupported(
                f"LiteRT's {config.kind.upper()} library is missing from "
                f"{self._npu_folder or self._folder}, or did not load."
            )

    def prepare(self, model: ModelFile, signature: str | None = None) -> LiteRtKernel:
        try:
            return LiteRtKernel(partial(self._compile, model), self.config, model, signature)
        except Unsupported:
            if self.config.is_accelerator:
                self._explain_refusal(model, model.signature(signature).subgraph)
            raise

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        if self.config.kind != "gpu":
            return super().supported_nodes(model, subgraph)
        if self._accelerator is None:
            with suppress(Unsupported), self.prepare(model) as kernel:
                steps = own_partitions(kernel.compiled.graph.steps(subgraph), self.config)
                return {node for step in steps for node in step.replaced_nodes}
            return set()
        from edgeagent.delegates.litert.offer import offered_nodes

        with closing(self._compile_plainly(model)) as compiled, self._runtime.explained("start the GPU"):
            return offered_nodes(compiled, self._accelerator.handle, subgraph)

    def profile(self, model: ModelFile, signature: str | None, inputs: Sequence[Value]) -> list[Event]:
        from edgeagent.delegates.litert.profile import profile_operators, profile_partitions

        if self.config.is_accelerator:
            with self.prepare(model, signature) as kernel:
                return profile_partitions(kernel, inputs)

        def compile_profiled(_may_cache: bool) -> Compiled:
            return Compiled(self._runtime, model, make_options(self.config, profiling=True), self.operators)

        with LiteRtKernel(compile_profiled, self.config, model, signature) as kernel:
            return profile_operators(kernel, inputs, survey.node_counts(model))

    def describe(self) -> dict[str, Any]:
        names = [self._accelerator.name] if self._accelerator else []
        return {"runtime": self._runtime.name, "accelerators": [{"name": name} for name in names]}

    def _find_npu_folder(self) -> Path:
        folder = self.environment.folders.get("npu")
        if folder is None:
            raise Unsupported("The NPU needs its vendor's libraries, and no folder of them was given.")
        if not any(folder.rglob("*LiteRtDispatch*")):
            raise Unsupported(f"{folder} has no libLiteRtDispatch library. Add the one for this phone's NPU.")
        return folder

    def _open_runtime(self, npu_cache: Path | None) -> Runtime:
        return open_runtime(self._folder, self._hardware, self._npu_folder, npu_cache)

    def _compile(self, model: ModelFile, may_cache: bool) -> Compiled:
        if not (may_cache and self.environment.cache) or self.config.kind == "builtin":
            return Compiled(self._runtime, model, make_options(self.config), self.operators)
        from edgeagent.cache.store import DelegateCache, cache_token

        # On a device, a part's folder is named by its content.
        identity = f"{self._runtime.name} {self._folder} {self._npu_folder}"
        token = cache_token(model, self.config, identity, self.environment.build)
        with DelegateCache(self.environment.cache).open(token) as entry:
            runtime = self._open_runtime(entry.folder if self._npu_folder else None)
            compiled = Compiled(runtime, model, make_options(self.config, entry.folder), self.operators)
        compiled.cache_status = entry.status
        return compiled

    def _explain_refusal(self, model: ModelFile, subgraph: int) -> None:
        """Raise the two commonest causes, which LiteRT's own messages leave unnamed."""
        with closing(self._compile_plainly(model)) as compiled:
            compiled.operators.check_resolved(compiled.graph.steps(subgraph), accelerator_to_come=True)
            compiled.check_static(subgraph)

    def _compile_plainly(self, model: ModelFile) -> Compiled:
        """With no delegate applied, and the nodes prepared as far as they can be."""
        keys = {None, *(definition.key or None for definition in model.signature_defs)}
        signatures = {model.signature(key) for key in keys}  # Refuses a model on which LiteRT would abort.
        blocks = (
            make_options(self.config).blocks | make_options(replace(self.config, backend="builtin")).blocks
        )
        compiled = Compiled(self._runtime, model, Options(api.CPU, blocks), {})
        for signature in signatures:
            # The nodes after one that fails keep the shapes that the file declares.
            with suppress(Unsupported), self._runtime.explained("prepare the model"):
                compiled.allocate(signature, [port.shape for port in signature.inputs])
        return compiled
