"""Flex nodes for tests, and the models that TensorFlow makes and runs for them."""

import pickle

import numpy as np
from flatbuffers import flexbuffers

from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.write import write_model


def flex_node(op, inputs, outputs, node_def=None):
    """Without `node_def`, all attributes have their defaults."""
    node_def = b"\x12" + bytes([len(op)]) + op.encode() if node_def is None else node_def
    # The builder takes only text, so a stand-in of the same length holds the place of the bytes.
    stand_in = "?" * len(node_def)
    options = bytes(flexbuffers.Dumps([op, stand_in])).replace(stand_in.encode() + b"\0", node_def + b"\0")
    return Node(f"CUSTOM:Flex{op}", tuple(inputs), tuple(outputs), custom_options=options)


def flex_chain(*ops, shape=(1, 8)):
    """Float nodes in a row. Names in capitals are builtins; ADD and AddV2 add their input to itself."""
    graph = Subgraph([Tensor("input", "float32", shape)], inputs=(0,), outputs=(len(ops),))
    for number, op in enumerate(ops):
        output = graph.add_tensor(Tensor(f"after_{number}", "float32", shape))
        inputs = (number,) * (2 if op in ("ADD", "AddV2") else 1)
        graph.nodes.append(Node(op, inputs, (output,)) if op.isupper() else flex_node(op, inputs, (output,)))
    return write_model(Model([graph]))


def array_of(recorded):
    dtype, shape, values = recorded
    return np.array(values, dtype).reshape(shape)


def run_tensorflow(folder):
    """Fill the folder with models, and return what TensorFlow recorded of them."""
    from support import tensorflow

    tensorflow.run("flex_models", folder)
    return pickle.loads((folder / "recorded.pickle").read_bytes())
