import gc
import tracemalloc

import numpy as np
import pytest

from edgeagent.kernels import build_kernel, float_weights
from edgeagent.model.graph import Node, Quantization, Tensor
from support.kernel_cases import layers  # noqa: F401 - it fills the recipes
from support.kernel_cases.agreement import assert_agrees
from support.kernel_cases.case import Case

SIDE = 512


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "BATCH_MATMUL"])
def test_weights_made_afresh_in_slices_give_litert_results(op, monkeypatch):
    monkeypatch.setattr(float_weights, "MAX_KEPT_BYTES", 0)
    monkeypatch.setattr(float_weights, "MAX_SLICE_WEIGHTS", 5)
    for seed in range(100):
        case = Case(op, seed)
        for (ours,), (stock,) in zip(case.ours(2), case.stock(2), strict=True):
            assert_agrees(op, ours, stock, floor=1e-5)


def run_dense_layer():
    """The kernel, the bytes that it keeps after a run, and the most that it used."""
    weights = np.ones((SIDE, SIDE), np.int8)
    tensors = [
        Tensor("x", "float32", (1, SIDE)),
        Tensor("w", "int8", weights.shape, weights.tobytes(), Quantization((0.5,), (0,))),
        Tensor("y", "float32", (1, SIDE)),
    ]
    kernel = build_kernel(Node("FULLY_CONNECTED", (0, 1), (2,)), tensors)
    tracemalloc.start()
    try:
        (result,) = kernel.run(np.ones((1, SIDE), np.float32), weights)
        np.testing.assert_allclose(result, SIDE / 2, rtol=1e-5)
        return kernel, *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_kept_floats_stay_within_the_limit_and_give_their_room_back(monkeypatch):
    room = SIDE * SIDE  # A quarter of the layer.
    gc.collect()
    monkeypatch.setattr(float_weights, "MAX_KEPT_BYTES", float_weights._kept_bytes + room)
    monkeypatch.setattr(float_weights, "MAX_SLICE_WEIGHTS", SIDE * 16)
    first, kept, peak = run_dense_layer()
    assert room <= kept <= peak < 2 * room
    assert run_dense_layer()[1] < room / 4
    del first
    assert run_dense_layer()[1] >= room
