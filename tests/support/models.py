"""Small models, built in the test."""

import numpy as np

from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema


def constant(name, array):
    return Tensor(name, array.dtype.name, array.shape, array.tobytes())


def dense_model(seed=0, width=8, layers=2):
    """A chain of float fully connected layers. Other seeds give other weights in a file of the same size."""
    random = np.random.default_rng(seed)
    graph = Subgraph()
    last = graph.add_tensor(Tensor("input", "float32", (1, width), shape_signature=(-1, width)))
    for layer in range(layers):
        weights = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        inputs = (
            last,
            graph.add_tensor(constant(f"weights{layer}", weights)),
            graph.add_tensor(constant(f"bias{layer}", random.standard_normal(width, np.float32))),
        )
        name = "output" if layer == layers - 1 else f"hidden{layer}"
        last = graph.add_tensor(Tensor(name, "float32", (1, width), shape_signature=(-1, width)))
        graph.nodes.append(Node("FULLY_CONNECTED", inputs, (last,), schema.FullyConnectedOptionsT()))
    graph.inputs, graph.outputs = (0,), (last,)
    return Model([graph], [SignatureDef("serving_default", 0, {"x": 0}, {"y": last})])
