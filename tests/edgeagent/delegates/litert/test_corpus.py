"""Every real model, against stock LiteRT's Python interpreter."""

import numpy as np
import pytest

from edgeagent.errors import ModelError, Unsupported
from edgeagent.model.file import ModelFile
from support import corpus
from support.classic import run, sample, stock_interpreter
from support.litert import delegate

pytestmark = pytest.mark.corpus

XNNPACK_FAILS = "dynamic_shapes"
CAUSES = {
    "0_subgraphs": "no subgraph",
    "custom_sinh": "custom operator Sinh",
    "multi_add_flex": "FlexAddV2",
    "person_detect": "Tensor 33 has invalid quantization",
    "planestrike_tf_agents": "FlexMultinomial",
    "softplus_flex": "FlexSoftplus",
    "sparse_tensor": "custom operator FakeOp",
    "split_concat_edgetpu": "edgetpu-custom-op",
    "whitespace_tokenizer_flex_delegate": "FlexWhitespaceTokenizeWithOffsets",
}


def run_stock(interpreter, signature, arrays):
    if signature.subgraph:
        inputs = {port.alias: array for port, array in zip(signature.inputs, arrays, strict=True)}
        outputs = interpreter.get_signature_runner(signature.key)(**inputs)
        return [outputs[port.alias] for port in signature.outputs]
    for port, array in zip(signature.inputs, arrays, strict=True):
        interpreter.set_tensor(port.index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(port.index) for port in signature.outputs]


def inputs(model, seed, key):
    arrays = sample(model, seed, key)
    if model.path.stem == "tile_with_bool_input":  # Stock cannot return the empty tensor that a 0 makes.
        return [array + 1 if array.dtype.kind == "i" else array for array in arrays]
    return arrays


@corpus.each("stem", corpus.stems(runs=True))
def test_gives_stock_outputs_over_runs_and_signatures_and_after_a_reset(stem):
    model = ModelFile.open(corpus.model(stem))
    stock = stock_interpreter(model)
    stock.allocate_tensors()
    keys = [None, *(definition.key for definition in model.signature_defs if definition.subgraph)]
    with delegate().prepare(model) as kernel:
        first = [array.copy() for array in run(kernel, inputs(model, 0, None))]
        kernel.reset()
        for seed in range(3):
            for key in keys:
                kernel.select(key)
                arrays = inputs(model, seed, key)
                expected = run_stock(stock, kernel.signature, arrays)
                for output, wanted in zip(run(kernel, arrays), expected, strict=True):
                    np.testing.assert_array_equal(output, wanted, strict=True)
        kernel.select(None)
        kernel.reset()
        np.testing.assert_equal(run(kernel, inputs(model, 0, None)), first)


@corpus.each("stem", [stem for stem in corpus.stems(runs=False) if stem != XNNPACK_FAILS])
def test_the_others_are_refused_by_cause_when_prepared(stem):
    with pytest.raises((Unsupported, ModelError), match=CAUSES[stem]):
        delegate().prepare(ModelFile.open(corpus.model(stem)))


def test_the_builtin_kernels_run_what_xnnpack_fails_on():
    model = ModelFile.open(corpus.model(XNNPACK_FAILS))
    arrays = sample(model)
    with delegate().prepare(model) as kernel, pytest.raises(Unsupported, match="XNNPack delegate failed"):
        run(kernel, arrays)
    stock = stock_interpreter(model, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    stock.allocate_tensors()
    with delegate("builtin").prepare(model) as kernel:
        np.testing.assert_equal(run(kernel, arrays), run_stock(stock, kernel.signature, arrays))


@pytest.mark.parametrize("stem", ["mobilenet_v1_0.25_128_quant", "keyword_scrambled", "movie_review"])
def test_xnnpack_has_the_nodes_that_stock_gives_it(stem):
    model = ModelFile.open(corpus.model(stem))
    stock = stock_interpreter(model)
    stock.allocate_tensors()
    partitions = [node for node in stock._get_ops_details() if node["op_name"] == "DELEGATE"]
    with delegate().prepare(model) as kernel:
        evidence = kernel.evidence
    nodes = model.read().subgraphs[0].nodes
    made = {tensor for number in evidence.nodes for tensor in nodes[number].outputs}
    left = {
        tensor for number, node in enumerate(nodes) if number not in evidence.nodes for tensor in node.inputs
    }
    leaving = made & (left | {port.index for port in model.signature().outputs})
    assert 0 < evidence.delegated_nodes == len(evidence.nodes) < evidence.total_nodes
    assert leaving <= {tensor for partition in partitions for tensor in partition["outputs"]} <= made
