import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.kernels import build_kernel
from edgeagent.kernels.operators.elementary import erfc
from edgeagent.kernels.quantization import is_quantized
from edgeagent.model.graph import Node, Tensor
from support.kernel_cases import elementwise, layers  # noqa: F401 - they fill RECIPES
from support.kernel_cases.agreement import relative_l2, steps_apart
from support.kernel_cases.case import Case


def run(op, precision, *operands):
    tensors = [Tensor(name, "float32", ()) for name in "abc"]
    kernel = build_kernel(Node(op, (0, 1), (2,)), tensors, precision)
    return kernel.run(*(np.array(operand, np.float32) for operand in operands))[0]


def test_float16_overflows_to_infinity():
    assert run("MUL", "float16", 300, 300) == np.inf
    assert run("MUL", "float32", 300, 300) == 90000


def test_float16_rounds_inputs_and_results():
    assert run("SUB", "float16", 2049, 2048) == 0
    assert run("ADD", "float16", 2048, 1) == 2048


def test_float64_keeps_what_float32_loses():
    assert run("ADD", "float64", 2**30, 1).item() == 2**30 + 1
    assert run("FULLY_CONNECTED", "float64", [[2**30, 1, -(2**30)]], [[1, 1, 1]]).item() == 1


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_erfc_is_nearly_as_precise_as_its_type(dtype, limit):
    points = np.linspace(-6, 6, 999, dtype=dtype)
    np.testing.assert_allclose(erfc(points), [math.erfc(point) for point in points], rtol=limit)


@pytest.mark.parametrize(
    "op", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "MEAN", "AVERAGE_POOL_2D", "QUANTIZE"]
)
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32 - 1))
def test_real_numbers_come_within_a_step_of_litert(op, seed):
    case = Case(op, seed)
    ((real,),), ((stock,),) = case.ours(1, "float64", dequantized=True), case.stock(1)
    if is_quantized(case.graph.tensors[case.node.outputs[0]]):
        # LiteRT scales 64-bit sums by a factor of 15 bits.
        assert steps_apart(real, stock) <= (2 if stock.dtype == np.int16 else 1)
    elif stock.dtype.kind == "f":
        # A dynamic-range node no longer rounds its input to eight bits.
        assert relative_l2(real, stock) < 0.02 or np.abs(real - stock).max() < 0.3
