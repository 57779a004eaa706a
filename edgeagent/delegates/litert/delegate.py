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
from edgeagent.delegates.litert.kernel import LiteRtKernel, find_dynamic_tensor
from edgeagent.delegates.litert.operators import Operator
from edgeagent.delegates.litert.options import HARDWARE, Options, check_config, make_options
from edgeagent.delegates.litert.runtime import Runtime, open_runtime, wheel_folder
from edgeagent.errors import Unsupported
from edgeagent.model.file import ModelFile, Signature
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
        accelerator = self._runtime.accelerator(self._hardware)
        if accelerator is None:
            raise Unsupported(
                f"LiteRT's {config.kind.upper()} library is missing from "
                f"{self._npu_folder or self._folder}, or did not load."
            )
        self._accelerator = accelerator

    def prepare(self, model: ModelFile, signature: str | None = None) -> LiteRtKernel:
        try:
            return LiteRtKernel(partial(self._compile, model), self.config, model, signature)
        except Unsupported:
            if self.config.is_accelerator:
                self._explain_refusal(model, model.signature(signature))
            raise

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        if self.config.kind != "gpu":
            return super().supported_nodes(model, subgraph)
        from edgeagent.delegates.litert.offer import offered_nodes

        with (
            closing(self._compile_plainly(model)) as compiled,
            self._runtime.explained("ask the GPU about the model"),
        ):
            return offered_nodes(
                compiled, self._accelerator.handle, subgraph, survey.tensor_count(model, subgraph)
            )

    def profile(self, model: ModelFile, signature: str | None, inputs: Sequence[Value]) -> list[Event]:
        from edgeagent.delegates.litert.profile import profile_operators, profile_partitions

        if self.config.is_accelerator:
            with self.prepare(model, signature) as kernel:
                return profile_partitions(kernel, inputs)

        def compile_profiled(
            file: ModelFile, operators: dict[str, Operator], cached: bool
        ) -> tuple[Compiled, str]:
            options = make_options(self.config, profiling=True)
            return Compiled(self._runtime, file, options, self.operators | operators), ""

        with LiteRtKernel(compile_profiled, self.config, model, signature) as kernel:
            return profile_operators(kernel, inputs, survey.node_counts(model))

    def describe(self) -> dict[str, Any]:
        return {"runtime": self._runtime.name, "accelerators": [self._accelerator.name]}

    def _find_npu_folder(self) -> Path:
        folder = self.environment.folders.get("npu")
        if folder is None:
            raise Unsupported("The NPU needs its vendor's libraries, and no folder of them was given.")
        if not any(folder.rglob("*LiteRtDispatch*")):
            raise Unsupported(f"{folder} has no libLiteRtDispatch library. Add the one for this phone's NPU.")
        return folder

    def _open_runtime(self, npu_cache: Path | None) -> Runtime:
        return open_runtime(self._folder, self._hardware, self._npu_folder, npu_cache)

    def _compile(
        self, model: ModelFile, file: ModelFile, operators: dict[str, Operator], cached: bool
    ) -> tuple[Compiled, str]:
        """Compile `file`, which is `model` or its repaired form."""
        operators = self.operators | operators
        if not (cached and self.environment.cache) or self.config.kind == "builtin":
            return Compiled(self._runtime, file, make_options(self.config), operators), ""
        from edgeagent.cache.store import DelegateCache, cache_token

        # A part's folder is named by its content. A repaired file numbers its buffers anew.
        identity = f"{self._runtime.name} {self._folder} {self._npu_folder} repaired={file is not model}"
        token = cache_token(model, self.config, identity, self.environment.build)
        with DelegateCache(self.environment.cache).open(token) as entry:
            runtime = self._open_runtime(entry.folder if self._npu_folder else None)
            compiled = Compiled(runtime, file, make_options(self.config, entry.folder), operators)
        return compiled, entry.status

    def _compile_plainly(self, model: ModelFile) -> Compiled:
        """With no delegate applied, and the nodes prepared as far as they can be."""
        file = model
        if not survey.has_sound_signatures(model):
            from edgeagent.delegates.litert.repair import repair

            file = repair(model, ())
        blocks = (
            make_options(self.config).blocks | make_options(replace(self.config, backend="builtin")).blocks
        )
        compiled = Compiled(self._runtime, file, Options(api.CPU, blocks), {})
        for key in {None, *(definition.key or None for definition in model.signature_defs)}:
            signature = model.signature(key)
            # The nodes after one that fails keep the shapes that the file declares.
            with suppress(Unsupported), self._runtime.explained("prepare the model"):
                compiled.allocate(
                    signature, [port.shape for port in signature.inputs], len(signature.outputs)
                )
        return compiled

    def _explain_refusal(self, model: ModelFile, signature: Signature) -> None:
        """Raise the cause if it is a dynamic tensor, which LiteRT mentions only once in a process."""
        with closing(self._compile_plainly(model)) as compiled:
            if dynamic := find_dynamic_tensor(compiled, model, signature):
                raise Unsupported(f"LiteRT cannot run this model on an accelerator: {dynamic}.") from None
