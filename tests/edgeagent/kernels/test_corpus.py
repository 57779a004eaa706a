"""The kernels on real models: node by node on the reference's own tensors, and end to end."""

import pytest

from edgeagent.interpreter.executor import Executor
from edgeagent.kernels import OPERATORS, build_kernel, constant_array, initial_state
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import OMITTED
from support import corpus
from support.kernel_cases.agreement import assert_agrees, steps_apart
from support.kernel_cases.case import REFERENCE, XNNPACK, read_tensor
from support.kernel_cases.real_models import noise, run_stock

pytestmark = pytest.mark.corpus

XNNPACK_ONLY = ("CUSTOM:Convolution2DTransposeBias", "CUSTOM:MaxPoolingWithArgmax2D", "CUSTOM:MaxUnpooling2D")
DEAD_IN_LITERT = "static_w8_a16_quantized_k_einsum"


def check_node(number, graph, stock):
    def argument(index):
        if index == OMITTED:
            return None
        tensor = graph.tensors[index]
        if tensor.is_variable:
            return initial_state(tensor)
        return read_tensor(stock, index) if tensor.data is None else constant_array(tensor)

    node = graph.nodes[number]
    results = build_kernel(node, graph.tensors).run(*map(argument, node.inputs))
    for index, result in zip(node.outputs, results, strict=True):
        try:
            assert_agrees(node.op, result, read_tensor(stock, index))
        except AssertionError as error:
            error.add_note(f"node {number} ({node.op})")
            raise


@corpus.each("stem", [stem for stem in corpus.stems(runs=True) if stem != DEAD_IN_LITERT])
def test_model_agrees_with_stock_litert(stem):
    path = corpus.model(stem)
    file = ModelFile.open(path)
    graph = file.read().subgraphs[0]
    inputs = noise(graph)
    if any(node.op in XNNPACK_ONLY for node in graph.nodes):
        stock = run_stock(path, graph, inputs, XNNPACK)
    else:
        stock = run_stock(path, graph, inputs, REFERENCE, keep_tensors=True)
        for number, node in enumerate(graph.nodes):
            if node.op in OPERATORS:
                check_node(number, graph, stock)

    outputs = Executor(file).entry(0).run(inputs)

    for index, output in zip(graph.outputs, outputs, strict=True):
        assert_agrees("the whole model", output, read_tensor(stock, index))


def test_a_product_with_a_scale_for_each_column_is_computed_where_litert_gives_zeros():
    path = corpus.model(DEAD_IN_LITERT)
    file = ModelFile.open(path)
    graph = file.read().subgraphs[0]
    inputs = noise(graph)

    (output,) = Executor(file).main.run(inputs)
    (real,) = Executor(file, precision="float64", dequantized=True).main.run(inputs)

    assert not run_stock(path, graph, inputs, REFERENCE).get_tensor(graph.outputs[0]).any()
    assert output.any()
    assert steps_apart(output, real) <= 2
