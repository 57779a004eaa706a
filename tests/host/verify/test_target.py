"""The user's own references: expected outputs, another model, and true classes."""

import numpy as np
import pytest

from edgeagent.errors import InputError
from edgeagent.model.schema import schema
from support import corpus
from support.faults import FaultyDevice, Plant
from support.models import chain, saved

INPUTS = [np.eye(8, dtype=np.float32)[[number]] + 1 for number in (2, 5, 7)]


@pytest.fixture
def doubler(tmp_path):
    return saved(chain(("MUL", np.float32([2]), schema.MulOptionsT())), tmp_path)


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "in").mkdir()
    for name, array in zip("abc", INPUTS, strict=True):
        np.save(tmp_path / "in" / name, array)
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("factor", "limit", "verdict"), [(2, None, "pass"), (2.1, None, "wrong"), (2.1, 0.1, "pass")]
)
def test_expected_arrays(local, doubler, factor, limit, verdict):
    expected = [array[0] * factor for array in INPUTS]
    (result,) = local.compare(
        doubler, backend="cpu", inputs=INPUTS, expected=expected, max_error=limit
    ).results
    assert result.verdict == verdict
    assert result.error["export_relative_l2"] == pytest.approx(1 - 2 / factor, abs=1e-6)


def test_what_run_wrote_serves_as_expected_outputs(local, doubler, inputs, tmp_path):
    local.run(doubler, inputs, tmp_path / "out")
    options = {"backend": "gpu:fp32", "inputs": inputs, "expected": tmp_path / "out"}
    FaultyDevice(local).compare(doubler, **options).assert_passed()
    assert not FaultyDevice(local, Plant(0, "scale")).compare(doubler, **options).passed
    (tmp_path / "out/b.npz").unlink()
    with pytest.raises(InputError, match="no expected outputs for the input 'b'"):
        FaultyDevice(local).compare(doubler, **options)


def test_expected_outputs_need_inputs(local, doubler):
    with pytest.raises(InputError, match="--inputs"):
        local.compare(doubler, expected=INPUTS)


@pytest.mark.corpus
def test_another_model_shows_export_error_apart(local):
    model, original = corpus.model("hello_world_int8"), corpus.model("hello_world_float")
    inputs = [np.float32([[angle]]) for angle in (1, 2, 4.5)]
    (result,) = local.compare(model, backend="cpu", inputs=inputs, reference=original, max_error=1e-3).results
    assert result.verdict == "imprecise"
    assert result.error["backend_relative_l2"] == 0
    assert 1e-3 < result.error["export_relative_l2"] == result.error["relative_l2"] < 0.2
    local.compare(model, backend="cpu", inputs=inputs, reference=original, max_error=0.2).assert_passed()
    with pytest.raises(InputError, match="kws_ref_model"):
        local.compare(model, backend="cpu", reference=corpus.model("kws_ref_model"))


@pytest.mark.parametrize(
    "text",
    [
        "a,2\nb,5\nc,0\n",
        "\ufefffile;class\r\n\r\nin/a.npy;two\r\nb.npy; Five\r\nc.npy;zero\r\n",
        "0\ta\t2\n1\tb\t5\n2\tc\t0",
        "2,a\n5,b\n0,c\n",
        "My test set,,,\nFile,Width,Label,Note\na,3,2,checked\nb,4,5,\nc,5,0,checked\n",
    ],
)
def test_accuracy(local, doubler, inputs, tmp_path, text):
    (tmp_path / "truth.csv").write_bytes(text.encode())
    (tmp_path / "labels.txt").write_text("zero\none\ntwo\nthree\nfour\nfive\nsix\nseven\n")
    options = {"inputs": inputs, "truth": tmp_path / "truth.csv", "labels": tmp_path / "labels.txt"}
    (result,) = local.compare(doubler, backend="cpu", **options).results
    assert result.error["accuracy"] == result.error["reference_accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("truth", "message"), [({"a": 1, "b": 1}, "input 'c'"), ({"a": "cat"}, "class 'cat'")]
)
def test_truth_that_does_not_fit_is_refused(local, doubler, inputs, truth, message):
    with pytest.raises(InputError, match=message):
        local.compare(doubler, backend="cpu", inputs=inputs, truth=truth)
