"""A backend for a model with Flex nodes: it gets the other nodes, and the interpreter joins the two."""

from edgeagent.delegates.numpy import NumpyDelegate
from edgeagent.interpreter.backends import executor_for_parts
from edgeagent.interpreter.kernel import GraphKernel
from edgeagent.model.file import ModelFile
from edgeagent.plan import Part


class BesideFlex(NumpyDelegate):
    def prepare(self, model: ModelFile, signature: str | None = None) -> GraphKernel:
        return GraphKernel(
            executor_for_parts(model, signature, [Part(self.config)], self.environment), signature
        )
