"""What is refused, and when."""

import re
from pathlib import Path

import numpy as np
import pytest

from edgeagent.errors import ModelError, Unsupported
from edgeagent.kernels import OPERATORS, build_kernel, constant_array
from edgeagent.model.graph import OMITTED, Node, Quantization, Tensor
from edgeagent.model.schema import schema
from support.kernel_cases import layers  # noqa: F401 - it fills RECIPES
from support.kernel_cases.agreement import ONE_STEP_OFF
from support.kernel_cases.case import Case

FLOATS, INTEGERS, TEXT, BARE, SCALED = range(5)
TENSORS = [
    Tensor("floats", "float32", (2,)),
    Tensor("integers", "int32", (2,)),
    Tensor("text", "string", (2,)),
    Tensor("bare", "int8", (2,)),
    Tensor("scaled", "int8", (2,), quantization=Quantization((0.5,), (0,))),
]
PAGE = Path(__file__).parents[3] / "docs" / "operators.md"


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Node("CUSTOM:Sinh", (FLOATS,), (FLOATS,)), "no such operator"),
        (Node("ADD", (TEXT, TEXT), (TEXT,)), "'text' is string"),
        (Node("ADD", (FLOATS, INTEGERS), (FLOATS,)), "'integers' is int32, not float32"),
        (Node("ADD", (FLOATS, FLOATS), (INTEGERS,)), "'integers' is int32, not float32"),
        (Node("ADD", (FLOATS, OMITTED), (FLOATS,)), "input 1 is missing"),
        (Node("MAXIMUM", (FLOATS,) * 3, (FLOATS,)), "takes at most 2"),
        (Node("TOPK_V2", (FLOATS, INTEGERS), (FLOATS,)), "1 outputs, not 2"),
        (Node("ADD", (SCALED, BARE), (SCALED,)), "'bare' needs one positive scale"),
        (Node("ADD", (FLOATS,) * 2, (FLOATS,), schema.AddOptionsT(4)), "fused activation"),
        (Node("FULLY_CONNECTED", (SCALED, FLOATS), (SCALED,)), "'floats' is float32"),
        (Node("FULLY_CONNECTED", (FLOATS, BARE), (FLOATS,)), "'bare' has no scale"),
        (Node("CONV_2D", (FLOATS, FLOATS), (FLOATS,)), "stride"),
        (Node("RNN", (FLOATS,) * 5, (FLOATS,)), "not a variable tensor"),
        (Node("CUSTOM:MaxUnpooling2D", (FLOATS,) * 2, (FLOATS,)), "options are cut short"),
        (Node("CUSTOM:TFLite_Detection_PostProcess", (FLOATS,) * 3, (FLOATS,) * 4), "options cannot be read"),
    ],
)
def test_a_node_without_a_kernel_is_named_when_building(node, cause):
    with pytest.raises(Unsupported, match=re.escape(f"node 7 ({node.op})") + f".*{cause}"):
        build_kernel(node, TENSORS, label="node 7")


@pytest.mark.parametrize(
    ("op", "dtype", "second"),
    [
        ("GATHER", FLOATS, [-1]),
        ("GATHER", FLOATS, [2]),
        ("GATHER_ND", FLOATS, [[-1]]),
        ("DIV", INTEGERS, [1, 0]),
        ("FLOOR_MOD", INTEGERS, [0, 1]),
        ("PAD", FLOATS, [[-1, 0]]),
    ],
)
def test_bad_values_fail_as_they_do_in_litert(op, dtype, second):
    kernel = build_kernel(Node(op, (dtype, INTEGERS), (dtype,)), TENSORS)
    with pytest.raises((ValueError, IndexError)):
        kernel.run(np.ones(2, TENSORS[dtype].dtype), np.array(second, np.int32))


@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D"])
def test_an_empty_batch_gives_an_empty_result(op):
    for seed in range(20):
        case = Case(op, seed)
        ((full,),) = case.ours(1)
        case.feeds[0] = case.feeds[0][:0]
        ((empty,),) = case.ours(1)
        assert empty.shape == (0, *full.shape[1:])


def test_a_dense_constant_is_a_view_of_its_bytes():
    stored = np.arange(6, dtype=np.float32)
    array = constant_array(Tensor("weights", "float32", (2, 3), stored.data))
    assert np.shares_memory(array, stored)
    assert not array.flags.writeable


def test_damaged_sparse_indices_are_named():
    tensor = Case("DENSIFY", 0).graph.tensors[0]
    level = next(level for level in tensor.sparsity.dimMetadata if level.arrayIndices)
    level.arrayIndices.values[-1] = 10**6
    with pytest.raises(ModelError, match="sparse tensor 't0'"):
        constant_array(tensor)


def names_under(heading):
    section = PAGE.read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")]
    return set(re.findall(r"`(\w+)`", " ".join(rows)))


def test_the_manual_lists_the_operators():
    assert names_under("Operators") == {name.removeprefix("CUSTOM:") for name in OPERATORS}
    assert names_under("Agreement with LiteRT") == ONE_STEP_OFF.keys()
    assert len(ONE_STEP_OFF) <= 5
