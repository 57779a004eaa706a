"""`phone.interpreter(...)`: the methods of `tf.lite.Interpreter`, for a model that runs on a device."""

import weakref
from typing import TYPE_CHECKING, Any

from edgeagent.delegates import Evidence
from edgeagent.errors import Unsupported
from edgeagent.interpreter import api
from edgeagent.interpreter.session import KernelSession
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Cut, Part, Plan
from edgeagent.values import Bytes
from edgehost.backends import single_config
from edgehost.device.kernel import RemoteKernel
from edgehost.job import open_model
from edgehost.options import Options

if TYPE_CHECKING:
    from edgehost.phone import Phone


class RemoteInterpreter(api.BaseInterpreter):
    """Tensors are set and read here. `invoke` sends the inputs and brings back the outputs in one round trip.

    The model has a worker process of its own on the device, until `close` or the end of the connection.
    """

    def __init__(
        self,
        device: Phone,
        model_path: api.PathLike | None = None,
        model_content: Bytes | None = None,
        *,
        num_threads: int | None = None,
        experimental_op_resolver_type: Any = api.OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_delegates: None = None,
        **keywords: Any,
    ) -> None:
        if experimental_delegates:
            raise ValueError("A delegate loaded here cannot run on a device. Give backend='external:PATH'.")
        defaults = {
            "backend": api.default_backend(experimental_op_resolver_type),
            "threads": api.thread_count(num_threads),
        }
        options = Options.of(defaults | api.other_keywords(keywords))
        file = api.load_model(model_path, model_content, open_model)
        while device.dropped_kernels:
            device.dropped_kernels.pop().close()
        config = single_config(device, options)
        cut, ports = _cut_with_every_tensor(file) if experimental_preserve_all_tensors else (None, None)

        def prepare(*parts: Part) -> RemoteKernel:
            return device.prepare(file, Plan(file.sha256, parts, cut=cut), options.timeout)

        try:
            self._kernel = prepare(Part(config))
        except Unsupported:
            if config.kind == "numpy":
                raise
            # It may yet take the static parts. If it takes none, this says why.
            self._kernel = prepare(Part(config), Part(Config("numpy"), ()))
        weakref.finalize(self, device.dropped_kernels.append, self._kernel)
        super().__init__(file, KernelSession(file, self._kernel, ports))

    @property
    def evidence(self) -> Evidence:
        """What the backend really took of the model."""
        return self._kernel.evidence

    @property
    def elapsed_ms(self) -> float:
        """The last inference, timed on the device, so without the link."""
        return self._kernel.elapsed_ms


def _cut_with_every_tensor(file: ModelFile) -> tuple[Cut, tuple[tuple[int, ...], tuple[int, ...]]]:
    from edgeagent.model.cut import shared_cutter

    cutter = shared_cutter(file)
    made = tuple(i for i in cutter.producers if cutter.graph.tensors[i].dtype not in ("resource", "variant"))
    cut = Cut(tuple(range(len(cutter.graph.nodes))), made)
    return cut, (cutter.piece(cut.nodes, made).inputs, made)
