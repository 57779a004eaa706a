"""Small models, built in the test."""

import numpy as np

from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model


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


def saved(model, folder, name="model"):
    """The path of a `Model`, written as a file."""
    save_model(model, folder / f"{name}.tflite")
    return folder / f"{name}.tflite"


def chain(*steps, shape=(1, 8)):
    """Float nodes in a row, each given as its operator, then any constants, then any options."""
    graph = Subgraph([Tensor("input", "float32", shape)], inputs=(0,), outputs=(0,))
    for op, *extras in steps:
        options = extras.pop() if extras and not isinstance(extras[-1], np.ndarray | np.generic) else None
        operands = [graph.add_tensor(constant(f"constant{len(graph.tensors)}", array)) for array in extras]
        output = graph.add_tensor(Tensor(f"{op.lower()}{len(graph.nodes)}", "float32", shape))
        graph.nodes.append(Node(op, (*graph.outputs, *operands), (output,), options))
        graph.outputs = (output,)
    return Model([graph])


def overflowing_model():
    """Node 1 makes values of up to 90,000, and node 2 brings them back."""
    weights = (np.eye(8, dtype=np.float32) * np.float32(factor) for factor in (300, 300, 1e-3, 0.1))
    return chain(*[("FULLY_CONNECTED", matrix, schema.FullyConnectedOptionsT()) for matrix in weights])
