from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
SHAPES = PROJECT.parent / "shapes"
MODEL, PICTURES = SHAPES / "shapes.tflite", SHAPES / "pictures"


@pytest.mark.edge_backends("cpu")
@pytest.mark.edge_backends("gpu:fp32", "nnapi", optional=True)
def test_outputs_are_as_stored(edge_device):
    edge_device.assert_outputs(MODEL, PICTURES, expected=PROJECT / "expected", normalize="0..1")


def test_each_picture_is_recognised(edge_device):
    report = edge_device.run(MODEL, PICTURES, normalize="0..1", labels=SHAPES / "labels.txt")
    answers = {sample["name"]: sample["answers"][0]["label"] for sample in report.samples}
    assert answers == {name: name for name in ("circle", "cross", "square", "triangle")}


@pytest.mark.edge_api(min=29)
@pytest.mark.edge_backends("nnapi", optional=True)
def test_the_accelerator_takes_the_convolutions(edge_device):
    edge_device.assert_delegated(MODEL, min_nodes=2)


def test_it_is_fast_and_small_enough(edge_device):
    edge_device.assert_latency(MODEL, median_ms=33, init_ms=5000)
    edge_device.assert_memory(MODEL, max_mb=100)
