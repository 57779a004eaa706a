"""TensorFlow ("Flex") operators. This module needs only the standard library."""

from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Node

PREFIX = "CUSTOM:Flex"
BACKEND = "numpy:flex"  # The name of the Flex delegate's partitions.


def is_flex(node: Node) -> bool:
    return node.op.startswith(PREFIX)


def has_flex_operators(model: ModelFile) -> bool:
    return any(code.text(1).startswith("Flex") for code in model.root().tables(1))
