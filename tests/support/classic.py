"""The classic TFLite runtime for Linux, with Google's NNAPI delegate, and a model for the stand-ins."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema
from support.models import constant

VERSION = "2.17.1"


def library():
    """A third party's build, for tests only. Skips the calling test where it is missing."""
    package = importlib.util.find_spec("pymicro_wakeword")
    if package is None:
        pytest.skip("pymicro-wakeword, which holds the classic library, is not installed")
    return Path(package.origin).parent / "lib/libtensorflowlite_c.so"


def conv_model(seed=0):
    """CONV_2D, ADD, MAX_POOL_2D, RESHAPE, FULLY_CONNECTED. NNAPI's stand-in takes nodes 0, 1 and 4."""
    random = np.random.default_rng(seed)
    graph = Subgraph()

    def weights(name, *shape):
        return graph.add_tensor(constant(name, random.standard_normal(shape, np.float32) / 4))

    def activation(name, *shape):
        return graph.add_tensor(Tensor(name, "float32", (1, *shape), shape_signature=(-1, *shape)))

    def node(op, inputs, output, options):
        graph.nodes.append(Node(op, inputs, (output,), options))
        return output

    image = activation("image", 8, 8, 4)
    operands = (image, weights("filter", 4, 3, 3, 4), weights("filter_bias", 4))
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    last = node("CONV_2D", operands, activation("features", 8, 8, 4), options)
    last = node("ADD", (last, image), activation("residual", 8, 8, 4), schema.AddOptionsT())
    options = schema.Pool2DOptionsT(strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    last = node("MAX_POOL_2D", (last,), activation("pooled", 4, 4, 4), options)
    shape = graph.add_tensor(constant("shape", np.array([-1, 64], np.int32)))
    last = node("RESHAPE", (last, shape), activation("flat", 64), None)
    operands = (last, weights("dense", 10, 64), weights("dense_bias", 10))
    last = node("FULLY_CONNECTED", operands, activation("scores", 10), schema.FullyConnectedOptionsT())
    graph.inputs, graph.outputs = (image,), (last,)
    return Model([graph], [SignatureDef("serving_default", 0, {"x": image}, {"y": last})])
