"""Keras 3 and Keras 2 models, on stock LiteRT against TensorFlow. Small inputs keep them quick."""

import numpy as np
import pytest

from edgeagent.model.file import ModelFile
from edgehost.savedmodel import convert
from support import recorded, tensorflow

CONVOLUTIONAL = ["mobilenet_v2", "mobilenet_v3", "efficientnet", "resnet50"]
OTHERS = ["transformer", "lstm", "lstm_fixed", "recurrent", "attention", "assorted"]
KERAS_2 = ["transformer", "recurrent", "assorted"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras")
    tensorflow.run("keras_models", folder / "3", 32, *CONVOLUTIONAL, *OTHERS, "mixed_precision")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_USE_LEGACY_KERAS", "1")
        tensorflow.run("keras_models", folder / "2", 32, *KERAS_2, "mixed_precision")
    return folder


@pytest.mark.parametrize(
    "name", [f"3/{name}" for name in CONVOLUTIONAL + OTHERS] + [f"2/{name}" for name in KERAS_2]
)
def test_agrees_with_tensorflow_at_each_batch_size(written, tmp_path, name):
    assert convert(written / name, tmp_path / "m.tflite").flex == {}
    calls = recorded.calls(written / name)
    first, second = (outputs["output_0"][0].ravel() for _, _, outputs in calls)
    assert np.abs(first[:4] - second[:4]).max() > 0.01 * np.abs(first).max(), "The output ignores the input."
    recorded.assert_reproduces(tmp_path / "m.tflite", calls)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "3/mobilenet_v2",
            {"CONV_2D": 35, "DEPTHWISE_CONV_2D": 17, "ADD": 10, "MUL": 0, "RELU6": 0, "PAD": 0},
        ),
        ("3/mobilenet_v3", {"HARD_SWISH": 19, "DIV": 0, "RELU": 0, "SHAPE": 0}),
        ("3/efficientnet", {"SUB": 0, "DIV": 0, "SHAPE": 0}),
        ("3/resnet50", {"CONV_2D": 53, "ADD": 16, "MUL": 0, "RELU": 0}),
        ("3/transformer", {"FULLY_CONNECTED": 13, "BATCH_MATMUL": 4, "GELU": 2, "SHAPE": 0}),
        ("2/transformer", {"FULLY_CONNECTED": 13, "BATCH_MATMUL": 4, "GELU": 2, "SHAPE": 0}),
        ("2/assorted", {"PRELU": 1, "SPACE_TO_BATCH_ND": 0}),
    ],
)
def test_is_fused_as_delegates_want_it(written, tmp_path, name, expected):
    operators = convert(written / name, tmp_path / "m.tflite").operators
    assert {op: operators.get(op, 0) for op in expected} == expected


def test_both_signatures_share_one_subgraph_and_keep_their_names(written, tmp_path):
    convert(written / "3/transformer", tmp_path / "m.tflite")
    model = ModelFile.open(tmp_path / "m.tflite")
    assert [(found.key, found.subgraph) for found in model.signature_defs] == [
        ("serving_default", 0),
        ("serve", 0),
    ]
    (given,), (result,) = model.signature().inputs, model.signature().outputs
    assert (given.name, given.shape_signature, result.name) == ("x", (-1, 32), "output_0")


@pytest.mark.parametrize("name", ["transformer", "lstm"])
@pytest.mark.parametrize(("weights", "share", "tolerance"), [("float16", 0.55, 5e-3), ("int8", 0.35, 0.1)])
def test_smaller_weights_stay_close(written, tmp_path, name, weights, share, tolerance):
    model = written / "3" / name
    full = convert(model, tmp_path / "full.tflite")
    assert convert(model, tmp_path / "m.tflite", weights=weights).bytes < share * full.bytes
    recorded.assert_reproduces(tmp_path / "m.tflite", recorded.calls(model), tolerance)


@pytest.mark.parametrize("version", ["2", "3"])
def test_mixed_precision_is_computed_in_float32_and_still_fused(written, tmp_path, version):
    model = written / version / "mixed_precision"
    conversion = convert(model, tmp_path / "m.tflite")
    assert not conversion.flex and "RELU" not in conversion.operators
    recorded.assert_reproduces(tmp_path / "m.tflite", recorded.calls(model), 5e-3)
