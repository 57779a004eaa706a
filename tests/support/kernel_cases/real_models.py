"""Inputs for whole models, and stock LiteRT's run on them."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edgeagent.kernels.quantization import is_quantized


def noise(graph):
    """Floats in [0, 1), quantised values over their whole range, and 1 for other integers."""
    random = np.random.default_rng(0)

    def values(tensor):
        if tensor.dtype == "string":
            return np.full(tensor.shape, b"text", object)
        if tensor.dtype.startswith("float"):
            return np.asarray(random.random(tensor.shape), tensor.dtype)
        if not is_quantized(tensor):
            return np.ones(tensor.shape, tensor.dtype)
        limits = np.iinfo(tensor.dtype)
        return np.asarray(random.integers(limits.min, limits.max, tensor.shape, endpoint=True), tensor.dtype)

    return [values(graph.tensors[index]) for index in graph.inputs]


def run_stock(path, graph, inputs, resolver, keep_tensors=False):
    stock = Interpreter(
        str(path), experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=keep_tensors
    )
    stock.allocate_tensors()
    for index, array in zip(graph.inputs, inputs, strict=True):
        stock.set_tensor(index, array)
    stock.invoke()
    return stock
