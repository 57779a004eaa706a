import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgeagent import GraphBuilder
from edgeagent.errors import InputError


def started():
    builder = GraphBuilder()
    builder.add_input("x", "float32", (-1, 2))
    builder.add_input("unused", "int32", (1,))
    builder.add_constant("two", np.float32(2))
    builder.add_tensor("y", "float32", (-1, 2))
    return builder


def test_a_built_graph_loses_its_unused_inputs_and_runs_in_stock_litert(tmp_path):
    builder = started()
    builder.add_node("MUL", [0, 2], [3])
    builder.set_outputs([3])
    builder.add_signature("double", {"x": 0, "unused": 1}, {"y": 3})
    builder.drop_unused_inputs()
    builder.save(tmp_path / "m.tflite")
    theirs = Interpreter(str(tmp_path / "m.tflite"))
    assert [found["name"] for found in theirs.get_input_details()] == ["x"]
    assert theirs.get_signature_runner()(x=np.ones((3, 2), np.float32))["y"].tolist() == [[2, 2]] * 3


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda builder: builder.add_node("MUL", [0, 4], [3]), "Tensor 4 cannot be an input"),
        (lambda builder: builder.add_node("MUL", [0, 2], [-1]), "Tensor -1 cannot be an output"),
        (lambda builder: builder.add_node("MUL", [0, 3], [3]), "both an input and an output"),
        (lambda builder: builder.add_node("NEG", [0], [2]), "has a value already"),
        (lambda builder: builder.add_node("Sinh", [0], [3]), "CUSTOM:Sinh"),
        (lambda builder: builder.set_outputs([9]), "Tensor 9"),
        (lambda builder: builder.add_tensor("z", "float"), "unknown type"),
        (lambda builder: builder.add_signature("s", {"x": 2}, {}), "own inputs"),
    ],
)
def test_mistakes_are_refused_and_change_nothing(mistake, cause):
    builder = started()
    with pytest.raises(InputError, match=cause):
        mistake(builder)
    assert builder.model == started().model


def test_a_signatures_key_is_used_once():
    builder = started()
    builder.add_signature("twice", {}, {})
    with pytest.raises(InputError, match="'twice' already"):
        builder.add_signature("twice", {}, {})
