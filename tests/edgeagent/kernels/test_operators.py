"""Every operator, with random options, types and scales, against stock LiteRT."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.kernels import OPERATORS, array_dtype
from edgeagent.kernels.quantization import is_quantized
from support.kernel_cases import elementwise, indexing, layers, movement, recurrent  # noqa: F401 - they fill RECIPES
from support.kernel_cases.agreement import assert_agrees, relative_l2
from support.kernel_cases.case import RECIPES, Case

seeds = st.integers(0, 2**32 - 1)
MANY_FORMS = {
    *("ADD", "SUB", "MUL", "CAST", "QUANTIZE", "SOFTMAX", "STRIDED_SLICE", "BATCH_MATMUL", "FULLY_CONNECTED"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"),
}


def test_every_operator_has_a_recipe():
    assert RECIPES.keys() == OPERATORS.keys()
    assert len([name for name in OPERATORS if not name.startswith("CUSTOM:")]) >= 130


@pytest.mark.parametrize("op", sorted(OPERATORS))
def test_operator_agrees_with_stock_litert(op):
    @settings(max_examples=300 if op in MANY_FORMS else 50)
    @given(seeds)
    def check(seed):
        # The second run shows state that was kept, and work that was remembered.
        check_case(Case(op, seed), runs=2)

    check()


def check_case(case, runs):
    for ours, stock in zip(case.ours(runs), case.stock(runs), strict=True):
        for position in case.compared or range(len(stock)):
            actual, expected = ours[position], stock[position]
            if case.requantizes_state and relative_l2(actual, expected) < 0.02:
                assert np.median(np.abs(actual - expected)) <= 1e-5 * max(np.abs(expected).max(), 1)
            else:
                assert_agrees(case.node.op, actual, expected, floor=1e-5)


@pytest.mark.parametrize("op", sorted(OPERATORS))
@settings(max_examples=8)
@given(seed=seeds)
def test_operator_runs_in_every_precision(op, seed):
    case = Case(op, seed)
    outputs = [case.graph.tensors[index] for index in case.node.outputs]
    is_exact = not any(map(is_quantized, case.graph.tensors)) and op not in ("FAKE_QUANT", "CAST")
    (single,), (double,), (half,) = (
        case.ours(1, precision) for precision in ("float32", "float64", "float16")
    )
    (real,) = case.ours(1, "float64", dequantized=True)
    for position, tensor in enumerate(outputs):
        assert double[position].dtype == real[position].dtype == array_dtype(tensor, "float64")
        assert double[position].shape == real[position].shape == single[position].shape
        assert half[position].dtype == single[position].dtype
        if tensor.dtype == "float32" and op != "BITCAST":
            with np.errstate(over="ignore"):
                np.testing.assert_array_equal(half[position].astype(np.float16), half[position])
            # An empty segment holds the type's limit.
            if is_exact and not op.startswith("UNSORTED_SEGMENT_M"):
                np.testing.assert_allclose(single[position], double[position], rtol=1e-3, atol=1e-4)
