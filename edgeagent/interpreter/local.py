"""`edgeagent.Interpreter`: a model that runs in this process."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from edgeagent.delegates import Delegate, Environment, Evidence, create_delegate, needs_flex_delegate
from edgeagent.errors import Unsupported
from edgeagent.interpreter import api
from edgeagent.interpreter.session import KernelSession
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from edgeagent.service.script import script_environment
from edgeagent.values import Bytes

if TYPE_CHECKING:
    from edgeagent.interpreter.executor import Executor
    from edgeagent.interpreter.operators import Operator


class Interpreter(api.BaseInterpreter):
    """A drop-in for `tf.lite.Interpreter`, on any backend.

    A native backend gets the file as it is. If it refuses, as a GPU does a model with dynamic tensors, it
    gets the parts that it can take and numpy runs the rest. An accelerator that takes nothing is an error.
    """

    def __init__(
        self,
        model_path: api.PathLike | None = None,
        model_content: Bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: Any = api.OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        *,
        backend: str | None = None,
        options: Mapping[str, Any] | None = None,
        runtime: str = "litert",
        custom_ops: Mapping[str, type[Operator]] | None = None,
        environment: Environment | None = None,
        **switches: bool,
    ) -> None:
        """`experimental_delegates` choose their nodes in turn, and `backend` gets those that are left."""
        for name in api.other_keywords(switches):
            raise TypeError(f"Interpreter() got an unexpected keyword argument {name!r}")
        default = api.default_backend(experimental_op_resolver_type)
        backend = "gpu:fp32" if backend == "gpu" else backend or default
        self._config = Config(backend, api.thread_count(num_threads), runtime, _as_text(options))
        self._file = api.load_model(model_path, model_content, ModelFile.open)
        self._environment = environment or script_environment()
        self._delegates = list(experimental_delegates or ())
        if not all(isinstance(delegate, Delegate) for delegate in self._delegates):
            raise ValueError(
                "experimental_delegates must come from edgeagent.load_delegate, or be a Delegate."
            )
        self._settings = {"preserve_all_tensors": experimental_preserve_all_tensors, "custom_ops": custom_ops}
        self._executor: Executor | None = None
        whole = None if any(self._settings.values()) else self._prepare_whole()
        super().__init__(self._file, whole or self._start_executor())

    @property
    def executor(self) -> Executor:
        """The graph behind the interpreter: its plan, memory, delegates, profiler and cancellation.

        A model that one kernel had whole starts afresh on first use of this, and must be allocated again.
        """
        if self._executor:
            return self._executor
        shapes = {index: self._main.shape(index) for index in self._catalogue.inputs[0]}
        executor = self._start_executor(shapes)
        self._session.close()
        self._use(executor)
        return executor

    @property
    def evidence(self) -> Evidence:
        """What the backend really took of the model."""
        if isinstance(self._session, KernelSession):
            return self._session.kernel.evidence
        from edgeagent.interpreter.evidence import gather_evidence

        return gather_evidence(self.executor, self.executor.main)

    def _prepare_whole(self) -> KernelSession | None:
        file = self._file
        if needs_flex_delegate(self._config, self._environment, file):
            return None
        if self._delegates:
            delegate, subgraphs = self._delegates[0], range(file.root().span(2)[1])
            if sum(len(delegate.supported_nodes(file, subgraph)) for subgraph in subgraphs) < file.node_count:
                return None
        elif self._config.kind == "numpy":
            return None
        else:
            delegate = create_delegate(self._config, self._environment)
        try:
            kernel = delegate.prepare(file)
        except Unsupported:
            # It may yet take parts. If it takes none, the executor reports why.
            return None
        weakref.finalize(self, kernel.close).atexit = False
        return KernelSession(file, kernel)

    def _start_executor(self, shapes: Mapping[int, tuple[int, ...]] | None = None) -> Executor:
        from edgeagent.interpreter.backends import create_executor, offer_everything
        from edgeagent.interpreter.evidence import require_acceleration

        executor = create_executor(self._file, None, self._config, self._environment, **self._settings)
        try:
            for index, shape in (shapes or {}).items():
                executor.main.resize(index, shape)
            for delegate in self._delegates:
                executor.add_delegate(delegate)
            if self._config.kind != "numpy":
                rest = offer_everything(executor, create_delegate(self._config, self._environment))
                executor.set_delegations([*executor.delegations, rest])
                require_acceleration(executor, executor.main, [rest])
        except BaseException:
            executor.close()
            raise
        self._executor = executor
        return executor


def load_delegate(library: api.PathLike, options: Mapping[str, Any] | None = None) -> Delegate:
    """A delegate plug-in, as `tf.lite.experimental.load_delegate` gives."""
    try:
        return create_delegate(Config(f"external:{library}", options=_as_text(options)), script_environment())
    except Unsupported as error:
        raise ValueError(f"Failed to load delegate from {library}\n{error}") from None


def _as_text(options: Mapping[str, Any] | None) -> dict[str, str]:
    return {str(key): str(value) for key, value in (options or {}).items()}
