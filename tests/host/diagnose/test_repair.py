"""Deploying around a fault. The deployment is then run on inputs that deploy never saw."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import edgehost
from edgeemulator import PhoneSpec
from edgeemulator.drivers import Accelerator
from support import corpus
from support.classic import conv_model
from support.faults import FaultyDevice, Plant
from support.models import dense_model, overflowing_model, saved
from support.phones import attached_phones


def assert_runs_right(device, name, path, tolerance):
    stock = Interpreter(model_path=str(path))
    stock.allocate_tensors()
    (port,), (output,) = stock.get_input_details(), stock.get_output_details()
    unseen = np.random.default_rng(99).random(port["shape"])
    unseen = (unseen * 255 - 128 if port["dtype"] == np.int8 else unseen).astype(port["dtype"])
    stock.set_tensor(port["index"], unseen)
    stock.invoke()
    (found,) = device.run(name, [unseen]).outputs
    np.testing.assert_allclose(
        found[output["name"]].astype(float), stock.get_tensor(output["index"]), atol=tolerance
    )


@pytest.mark.gpu
@pytest.mark.corpus
def test_deploy_installs_a_rewritten_model(local):
    path = corpus.model("micro_speech_quantized")
    before = path.read_bytes()
    report = local.deploy(path, name="rewritten", backend="gpu:fp32")
    assert [result.verdict for result in report.results] == ["wrong", "pass"]
    assert "RESHAPE" in report.chosen.repair
    assert_runs_right(local, "rewritten", path, tolerance=3)
    assert path.read_bytes() == before


@pytest.mark.gpu
def test_a_fault_that_no_rewrite_cures_gets_a_mixed_plan(local, tmp_path):
    path = saved(dense_model(seed=21, layers=6), tmp_path)
    report = FaultyDevice(local, Plant(2, "swap")).deploy(path, name="mixed", backend="gpu:fp32")
    assert "node 2 on the CPU" in report.chosen.repair
    assert report.chosen.delegated_nodes == 5
    assert any("stock LiteRT can run in an app" in note for note in report.notes)
    assert_runs_right(local, "mixed", path, tolerance=1e-4)


@pytest.mark.gpu
def test_nodes_that_overflow_move_to_float32(local, tmp_path):
    path = saved(overflowing_model(), tmp_path)
    report = local.deploy(path, name="overflow", backend="gpu:fp16")
    assert "nodes 1, 2 in float32" in report.chosen.repair
    assert_runs_right(local, "overflow", path, tolerance=0.05)


@pytest.mark.phone
@pytest.mark.parametrize(("fault", "verdict"), [("miscompute", "wrong"), ("crash", "crash")])
def test_a_phones_faulty_driver_keeps_its_other_nodes(tmp_path, fault, verdict):
    path = saved(conv_model(), tmp_path)
    driver = Accelerator("npu", fault=fault, operator="ADD")
    with attached_phones(PhoneSpec(nnapi=[driver])), edgehost.connect() as phone:
        broken, mended = phone.deploy(path, backend="nnapi").results
        assert (broken.verdict, broken.culprits[0]["op"]) == (verdict, "ADD")
        assert (mended.chosen, mended.delegated_nodes) == (True, 2)
        assert_runs_right(phone, "model", path, tolerance=1e-4)
