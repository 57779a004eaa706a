"""Each rewrite must leave stock LiteRT's reference kernels with the very same outputs."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.model.graph import Model, Node, Quantization, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgehost.diagnose.rewrites import rewrite
from support.models import chain, constant, dense_model


def outputs(file):
    stock = Interpreter(
        model_content=bytes(file.data), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    stock.allocate_tensors()
    for port in stock.get_input_details():
        stock.set_tensor(
            port["index"], np.random.default_rng(0).integers(0, 9, port["shape"]).astype(port["dtype"])
        )
    stock.invoke()
    return stock.get_tensor(stock.get_output_details()[0]["index"])


def one_node(op, tensors, options):
    """The last tensor is the output, and the one without data the input."""
    last = len(tensors) - 1
    source = next(index for index, tensor in enumerate(tensors) if tensor.data is None)
    return Model([Subgraph(tensors, [Node(op, tuple(range(last)), (last,), options)], (source,), (last,))])


def whole_numbers(name, *shape, dtype=np.float32):
    return constant(name, np.random.default_rng(1).integers(0, 9, shape).astype(dtype))


def assert_same(model, phrase, node=0):
    original = write_model(model)
    rewritten, applied = rewrite(original, 0, [node])
    assert phrase in next(iter(applied))
    np.testing.assert_array_equal(outputs(rewritten), outputs(original), strict=True)
    assert rewrite(rewritten, 0, range(len(rewritten.read().subgraphs[0].nodes))) is None


@settings(max_examples=25)
@given(*[st.integers(1, 7)] * 2, st.integers(1, 3), st.integers(2, 3), st.sampled_from([0, 1]), st.booleans())
def test_a_strided_kernel_is_padded(height, width, stride_h, stride_w, padding, is_quantized):
    dtype = "uint8" if is_quantized else "float32"
    tensors = [
        Tensor("x", dtype, (1, height, width, 3)),
        whole_numbers("weights", 2, 1, 1, 3, dtype=dtype),
        whole_numbers("bias", 2, dtype="int32" if is_quantized else dtype),
        Tensor("y", dtype, (1, -(-height // stride_h), -(-width // stride_w), 2)),
    ]
    for tensor, zero_point in zip(tensors, (2, 5, 0, 100) * is_quantized, strict=False):
        tensor.quantization = Quantization((1.0,), (zero_point,))
    options = schema.Conv2DOptionsT(padding, stride_w, stride_h)
    assert_same(one_node("CONV_2D", tensors, options), "2x2")


def test_groups_become_blocks():
    tensors = [
        Tensor("x", "float32", (1, 4, 4, 6)),
        whole_numbers("weights", 9, 3, 3, 2),
        whole_numbers("bias", 9),
    ]
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    assert_same(
        one_node("CONV_2D", [*tensors, Tensor("y", "float32", (1, 4, 4, 9))], options), "block-diagonal"
    )


@pytest.mark.parametrize("signature", [None, (-1, 3, 4)])
def test_a_dense_layers_input_is_flattened(signature):
    source = Tensor("x", "float32", (2, 3, 4), shape_signature=signature)
    tensors = [
        source,
        whole_numbers("weights", 5, 12),
        whole_numbers("bias", 5),
        Tensor("y", "float32", (2, 5)),
    ]
    assert_same(one_node("FULLY_CONNECTED", tensors, schema.FullyConnectedOptionsT()), "RESHAPE")


@pytest.mark.parametrize("shape", [(4, 5), (1, 3, 4, 5)])
def test_a_broadcast_constant_is_tiled(shape):
    tensors = [
        Tensor("x", "float32", (2, 3, 2, 4)),
        whole_numbers("right", *shape),
        Tensor("y", "float32", (2, 3, 2, 5)),
    ]
    assert_same(one_node("BATCH_MATMUL", tensors, schema.BatchMatMulOptionsT()), "tiled")


def test_a_one_way_split_goes():
    tensors = [constant("axis", np.int32(1)), Tensor("x", "float32", (2, 3)), Tensor("y", "float32", (2, 3))]
    assert_same(one_node("SPLIT", tensors, schema.SplitOptionsT(1)), "split")


def test_a_mask_is_softened():
    mask = np.float32([0, 0, -3.4e38, 0, -1e9, 0, 0, 0])
    assert_same(chain(("ADD", mask, schema.AddOptionsT()), ("SOFTMAX", schema.SoftmaxOptionsT(1.0))), "mask")


def test_an_ordinary_node_has_no_rewrite():
    assert rewrite(write_model(dense_model()), 0, [0, 1]) is None
