"""The base of delegates written in Python whose compiled programs are worth keeping."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

from edgeagent.cache.serialization import Entries, Partition, nodes_key, pack_nodes, parse_nodes
from edgeagent.cache.store import HIT, MISS, WRITE_ERROR, DelegateCache, cache_token
from edgeagent.delegates.base import Delegate, Kernel
from edgeagent.model.cut import shared_model
from edgeagent.model.file import ModelFile
from edgeagent.values import byte_size


class CompilingDelegate(Delegate):
    """Keeps its list of nodes, and a program for each partition, in the cache that its environment names."""

    version = ""  # Change it whenever `choose_nodes` or `compile` would give another answer.

    @abstractmethod
    def choose_nodes(self, model: ModelFile, subgraph: int) -> set[int]:
        """The nodes that it offers to run."""

    @abstractmethod
    def compile(self, model: ModelFile) -> bytes:
        """The program for one partition."""

    @abstractmethod
    def load(self, model: ModelFile, signature: str | None, program: bytes) -> Kernel: ...

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        def choose() -> bytes:
            return pack_nodes(sorted(self.choose_nodes(model, subgraph)))

        saved, _ = self._cached(model, subgraph, nodes_key(self.config.backend), None, choose)
        return set(parse_nodes(saved))

    def prepare(self, model: ModelFile, signature: str | None = None) -> Kernel:
        graph, sizes = shared_model(model).subgraphs[0], _tensor_bytes(model, 0)
        partition = Partition(
            range(len(graph.nodes)), [sizes[i] for i in graph.inputs], [sizes[i] for i in graph.outputs]
        )
        program, status = self._cached(model, 0, self.config.backend, partition, partial(self.compile, model))
        kernel = self.load(model, signature, program)
        kernel.evidence.cache = status
        return kernel

    def _cached(
        self, model: ModelFile, subgraph: int, key: str, part: Partition | None, make: Callable[[], bytes]
    ) -> tuple[bytes, str]:
        """An entry, made if the cache lacks it, and the cache's status."""
        if self.environment.cache is None:
            return make(), ""
        # TFLite's names tell entries apart by sizes alone, so the token has all else that matters.
        identity = f"{type(self).__qualname__} {self.version} {key} {subgraph}"
        token = cache_token(model, self.config, identity, self.environment.build)
        with DelegateCache(self.environment.cache).open(token) as entry:
            if entry.folder is None:
                return make(), entry.status
            entries = Entries(entry.folder, self.config.options, _tensor_bytes(model, subgraph))
            data = entries.get(key, part)
            if data is None:
                data = make()
                entry.status = MISS if entry.status == HIT else entry.status
                try:
                    entries.put(key, data, part)
                except OSError:
                    entry.status = WRITE_ERROR
        return data, entry.status


def _tensor_bytes(model: ModelFile, subgraph: int) -> list[int]:
    tensors = shared_model(model).subgraphs[subgraph].tensors
    return [byte_size(tensor.dtype, tensor.shape) or 0 for tensor in tensors]
