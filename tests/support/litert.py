"""Tiny graphs, and ways to run them on the LiteRT backends."""

import os

import numpy as np

from edgeagent.delegates import Environment
from edgeagent.delegates.litert import LiteRtDelegate
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeagent.plan import Config
from support.child import in_child
from support.models import constant
from support.phones import gpu_environment


def delegate(backend="cpu", cache=None, operators=None, folders=None, **options):
    return LiteRtDelegate(Config(backend, options=options), Environment(folders or {}, cache), operators)


def floats(name, *shape):
    return Tensor(name, "float32", shape)


def numbers(*shape):
    return np.arange(1, 1 + np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def add(left, right, output):
    return Node("ADD", (left, right), (output,), schema.AddOptionsT())


def graph_file(tensors, nodes, inputs, outputs, signatures=()):
    return write_model(Model([Subgraph(tensors, nodes, inputs, outputs)], list(signatures)))


def offset_graph(offset, *shape):
    """y = x + offset"""
    tensors = [
        floats("x", *shape),
        constant("offset", np.full(shape[-1:], offset, np.float32)),
        floats("y", *shape),
    ]
    return Subgraph(tensors, [add(0, 1, 2)], (0,), (2,))


def where_file():
    """The positions of the true values among five, which makes an output whose size depends on the data."""
    tensors = [Tensor("mask", "bool", (5,)), Tensor("found", "int64", (1, 1), shape_signature=(-1, 1))]
    return graph_file(tensors, [Node("WHERE", (0,), (1,))], (0,), (1,))


def on_gpu(function):
    """Call a function in a child process that has the software GPU."""
    variables = gpu_environment()

    def child():
        os.environ.update(variables)
        return function()

    return in_child(child)
