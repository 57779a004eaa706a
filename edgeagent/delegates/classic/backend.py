"""Which delegates a configuration stands for, and applying them in the order that an app's runtime does."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

from edgeagent.delegates import tflite
from edgeagent.delegates.base import Environment, Evidence
from edgeagent.delegates.classic.flex import create_flex
from edgeagent.delegates.classic.gpu import Gpu
from edgeagent.delegates.classic.native import Accelerator, CacheFolder
from edgeagent.delegates.classic.nnapi import Nnapi
from edgeagent.delegates.classic.plugin import Plugin
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.classic.session import (
    APPLICATION_ERROR,
    UNRESOLVED_OPERATORS,
    Session,
    errors,
    reason,
)
from edgeagent.delegates.classic.xnnpack import create_xnnpack
from edgeagent.delegates.log import Log, capture, parse_refusals
from edgeagent.errors import Unsupported
from edgeagent.model.file import Signature
from edgeagent.plan import Config

Shapes = Mapping[tuple[Signature, int], tuple[int, ...]]  # Of resized inputs, by signature and position.

_ACCELERATORS: dict[str, type[Nnapi | Gpu | Plugin]] = {"nnapi": Nnapi, "gpu": Gpu, "external": Plugin}


class Backend:
    """Flex where the model needs it, then the accelerator if there is one, then XNNPACK for what is left."""

    def __init__(self, config: Config, environment: Environment) -> None:
        self.config = config
        self._environment = environment
        kind = _ACCELERATORS.get(config.kind)
        self.accelerator: Accelerator | None = kind(config, environment) if kind else None

    def start(
        self, program: Program, shapes: Shapes, evidence: Evidence, profiler: int | None = None
    ) -> Session:
        """A new interpreter with its delegates applied. Notes in `evidence` what only this step can tell."""
        for uses_xnnpack in (self.config.kind != "builtin", False):
            with capture(), ExitStack() as on_failure:  # Delegates announce themselves when created.
                session = self._open(program, shapes, profiler)
                on_failure.callback(session.close)
                if self.accelerator:
                    self._accelerate(self.accelerator, session, program, shapes, evidence)
                if not uses_xnnpack or self._apply_xnnpack(session):
                    on_failure.pop_all()
                    break
        return session

    def offered_nodes(self, accelerator: Accelerator, program: Program, subgraph: int) -> list[int]:
        """What the accelerator takes with no limit on partitions. It refuses a graph with dynamic tensors
        whole: there the answer is each node that it supports and that touches none."""
        for is_dynamic in (False, True):
            with capture(), closing(self._open(program, {})) as session:
                session.main_delegate = delegate = accelerator.create(all_partitions=True)
                if is_dynamic:
                    tflite.Delegate.from_address(delegate.address).flags |= tflite.ALLOW_DYNAMIC_TENSORS
                    with suppress(Unsupported):  # Later nodes then keep the shapes that the file declares.
                        session.allocate(program.model.signature())
                status, log = session.apply(delegate)
                if not status:
                    nodes = session.delegated_nodes(session.plans()[subgraph])
                    return session.subgraphs[subgraph].static_nodes(nodes) if nodes and is_dynamic else nodes
            if status not in (APPLICATION_ERROR, UNRESOLVED_OPERATORS):
                break
        raise _refusal(accelerator, status, log)

    def _open(self, program: Program, shapes: Shapes, profiler: int | None = None) -> Session:
        session = Session(program, self.config.threads, profiler)
        with ExitStack() as on_failure:
            on_failure.callback(session.close)
            for (signature, position), shape in shapes.items():
                session.resize(signature, position, shape)
            if "flex" in self._environment.folders and program.has_flex_operators:
                status, log = session.apply(create_flex(self._environment))
                if status:
                    raise Unsupported(f"The select-ops library refused the model: {reason(status, log)}")
            on_failure.pop_all()
        return session

    def _accelerate(
        self, accelerator: Accelerator, session: Session, program: Program, shapes: Shapes, evidence: Evidence
    ) -> None:
        with self._cache(accelerator, program, shapes, evidence) as cache:
            session.main_delegate = accelerator.create(cache)
            status, log = session.apply(session.main_delegate)
            if status:
                raise _refusal(accelerator, status, log)
        evidence.api, evidence.driver = accelerator.api_and_driver(log.text)
        evidence.refusals = parse_refusals(log.text) or errors(log)

    def _apply_xnnpack(self, session: Session) -> bool:
        """False if the session must start again without it: its failure can remove the earlier delegates."""
        delegate = create_xnnpack(self._environment, self.config.threads)
        if self.accelerator is None:
            session.main_delegate = delegate
        status, _ = session.apply(delegate)
        return not status or (status == APPLICATION_ERROR and self.accelerator is None)

    @contextmanager
    def _cache(
        self, accelerator: Accelerator, program: Program, shapes: Shapes, evidence: Evidence
    ) -> Iterator[CacheFolder | None]:
        """TFLite names cache files after tensor sizes alone. So the token covers the shapes, and a model with
        several subgraphs goes without, as two of them with equal sizes would get each other's weights."""
        root = self._environment.cache
        is_cacheable = program.subgraph_count == 1 and not program.has_hidden_state
        if root is None or accelerator.cache_identity is None or not is_cacheable:
            yield None
            return
        from edgeagent.cache.store import DelegateCache, cache_token

        resized = sorted((position, shape) for (_, position), shape in shapes.items())
        runtime = (
            f"{program.name} {self._environment.folders['classic']} {accelerator.cache_identity} {resized}"
        )
        token = cache_token(program.model, self.config, runtime=runtime, build=self._environment.build)
        with DelegateCache(root).open(token) as entry:
            yield CacheFolder(entry.folder, token) if entry.folder else None
        evidence.cache = entry.status


def _refusal(accelerator: Accelerator, status: int, log: Log) -> Unsupported:
    if status == APPLICATION_ERROR:
        return Unsupported(
            f"{accelerator.label} refuses models with tensors whose size is settled at run time."
        )
    return Unsupported(f"{accelerator.label} refused the model: {reason(status, log)}")
