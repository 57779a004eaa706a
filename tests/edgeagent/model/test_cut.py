import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgeagent.model.cut import cut_model, cut_piece, shared_model
from edgeagent.model.effects import called_subgraphs
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Quantization
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeagent.plan import Cut
from support import corpus
from support.graphs import ALL, WIDTH, Sketch, assert_close, chain, graphs, infer, rows, stock


def ops(model):
    return [node.op for node in model.subgraphs[0].nodes]


@settings(max_examples=60)
@given(graphs([kind for kind in ALL if kind != "remember"]), st.data())
def test_a_piece_fed_the_models_tensors_gives_the_models_tensors(file, data):
    numbers = range(len(shared_model(file).subgraphs[0].nodes))
    cut = Cut(tuple(data.draw(st.sets(st.sampled_from(numbers), min_size=1))))
    whole = stock(file, experimental_preserve_all_tensors=True)
    infer(whole, [rows(2), rows(2, 1)])
    piece = cut_piece(file, cut)
    results = infer(stock(write_model(cut_model(file, cut))), [whole.get_tensor(i) for i in piece.inputs])
    assert results
    assert_close(results, [whole.get_tensor(index) for index in piece.outputs])


def test_the_nodes_that_make_weights_come_along_and_constants_are_shared():
    file = chain("TANH", "half_dense", "TANH")
    model = cut_model(file, Cut((2,)))
    assert ops(model) == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert cut_piece(file, Cut((2,))).nodes == (1, 2)
    (weights,) = (tensor.data for tensor in model.subgraphs[0].tensors if tensor.data)
    assert np.shares_memory(np.frombuffer(weights, np.uint8), np.frombuffer(file.data, np.uint8))


def test_weights_are_no_output_unless_there_is_nothing_else():
    file = chain("TANH", "half_dense")
    assert ops(cut_model(file, Cut((0, 1)))) == ["TANH"]
    assert ops(cut_model(file, Cut((1,)))) == ["DEQUANTIZE"]


def test_called_subgraphs_are_renumbered_in_the_piece_alone():
    file = chain("composite", "loop")
    model = cut_model(file, Cut((1,)))
    assert (len(model.subgraphs), called_subgraphs(model.subgraphs[0].nodes[0])) == (3, [1, 2])
    assert called_subgraphs(shared_model(file).subgraphs[0].nodes[1]) == [2, 3]


def test_a_variable_comes_with_its_handle_and_its_initial_value():
    file = chain("remember")
    model = cut_model(file, Cut((2,)))
    assert ops(model) == ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE"]
    assert infer(stock(write_model(model)), [])[0].tolist() == [[1] * WIDTH]


def test_real_shapes_replace_the_files():
    piece = write_model(cut_model(chain("TANH", "TANH"), Cut((1,), shapes=((1, (5, WIDTH)),))))
    assert piece.signature().inputs[0].shape_signature == (5, WIDTH)


def test_blockwise_scales_follow_their_weights():
    sketch = Sketch()
    x = sketch.node("TANH", sketch.input())
    scales = sketch.constant([[2]] * WIDTH, "float16")
    blockwise = Quantization(details=schema.BlockwiseQuantizationT(scales, -1, WIDTH))
    weights = sketch.builder.add_constant("w", np.eye(WIDTH, dtype=np.int8), quantization=blockwise)
    tensors = cut_model(sketch.finish(sketch.dense(x, x, weights)), Cut((1,))).subgraphs[0].tensors
    (details,) = (tensor.quantization.details for tensor in tensors if tensor.quantization)
    assert (tensors[details.scales].dtype, details.zeroPoints) == ("float16", -1)


@pytest.mark.parametrize("cut", [Cut(()), Cut((2,)), Cut((-1,)), Cut((0,), (2,))])
def test_a_cut_of_what_is_not_there_is_refused(cut):
    with pytest.raises(InputError, match="cut"):
        cut_piece(chain("TANH", "TANH"), cut)


@pytest.mark.corpus
def test_a_sparse_convolution_keeps_the_pattern_that_a_driver_sees():
    file = ModelFile.open(corpus.model("face_detection_full_range_sparse"))
    assert ops(cut_model(file, Cut((11,)))) == ["DENSIFY", "DEQUANTIZE", "DEQUANTIZE", "CONV_2D"]
