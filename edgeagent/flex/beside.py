"""A backend for a model with Flex nodes: it gets the other nodes, and the interpreter joins the two."""

from edgeagent.delegates.numpy import NumpyDelegate
from edgeagent.interpreter.backends import executor_for_parts
from edgeagent.interpreter.kernel import GraphKernel
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part


class BesideFlex(NumpyDelegate):
    def prepare(self, model: ModelFile, signature: str | None = None) -> GraphKernel:
        config = self.config
        parts = [Part(config)]
        if config.is_accelerator:
            # As in an app, the CPU runs what the accelerator leaves.
            runtime = "classic" if config.is_classic else config.runtime
            parts.append(Part(Config("cpu", config.threads, runtime), ()))
        return GraphKernel(executor_for_parts(model, signature, parts, self.environment), signature)
