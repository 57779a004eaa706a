import numpy as np
import pytest

import edgehost
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model
from edgeemulator import PhoneSpec
from support import corpus
from support.devices import run_edge
from support.install import PROJECT
from support.models import dense_model
from support.phones import attached_phones
from support.stock import assert_same_outputs, stock_outputs


@pytest.fixture
def model(tmp_path):
    save_model(dense_model(), tmp_path / "dense.tflite")
    return tmp_path / "dense.tflite"


def write_inputs(folder, count, rows=1):
    folder.mkdir()
    arrays = np.random.default_rng(0).random((count, rows, 8), np.float32)
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return arrays


def assert_outputs(model, arrays, folder):
    assert sorted(path.name for path in folder.iterdir()) == sorted(f"{n}.npz" for n in range(len(arrays)))
    for number, array in enumerate(arrays):
        assert_same_outputs(dict(np.load(folder / f"{number}.npz")), stock_outputs(model, [array]))


def test_each_input_gets_its_own_outputs(any_device, model, tmp_path):
    arrays = write_inputs(tmp_path / "in", 100)
    report = any_device.edge(
        "run", model, "--inputs", tmp_path / "in", "--out", tmp_path / "out", "--json"
    ).json
    assert [sample["name"] for sample in report["samples"]] == list(map(str, range(100)))
    assert_outputs(model, arrays, tmp_path / "out")


def test_a_deployment_reads_pictures_as_it_was_verified(fresh_local):
    shapes, pictures = PROJECT / "examples/shapes/shapes.tflite", PROJECT / "examples/shapes/pictures"

    def scores(target, **options):
        return [outputs["scores"].tolist() for outputs in phone.run(target, pictures, **options).outputs]

    with fresh_local.connect() as phone:
        phone.deploy(shapes, inputs=pictures, normalize="0..1", backend="cpu", threads=1)
        assert scores("shapes") == scores(shapes, normalize="0..1") != scores(shapes, normalize="-1..1")
        assert scores("shapes", normalize="-1..1") == scores(shapes, normalize="-1..1")


def test_inputs_may_differ_in_shape(shared_local, model):
    arrays = [np.ones((rows, 8), np.float32) for rows in (1, 5, 2)]
    with shared_local.connect() as phone:
        for outputs, array in zip(phone.run(model, arrays).outputs, arrays, strict=True):
            assert_same_outputs(outputs, stock_outputs(model, [array]))


def test_a_bad_input_keeps_the_outputs_before_it_and_the_link(shared_local, model, tmp_path):
    arrays = write_inputs(tmp_path / "in", 60)
    (tmp_path / "in/50.npy").write_bytes(b"")
    with shared_local.connect() as phone:
        with pytest.raises(edgehost.InputError, match=r"50\.npy"):
            phone.run(model, tmp_path / "in", tmp_path / "out")
        arrays[[3, 50]] = 0.5
        for number in (3, 50):
            np.save(tmp_path / f"in/{number}.npy", arrays[number])
        report = phone.run(model, tmp_path / "in", tmp_path / "out")
    assert [sample["name"] for sample in report.samples] == ["3", *map(str, range(50, 60))]
    assert report.notes == ["Kept 49 outputs from the run that was broken off."]
    assert_outputs(model, arrays, tmp_path / "out")


def test_outputs_never_overwrite_inputs_or_each_other(shared_local, model, tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((1, 8)))
    with shared_local.connect() as phone:
        with pytest.raises(edgehost.InputError, match="overwrite the inputs"):
            phone.run(model, tmp_path, tmp_path)
        np.save(tmp_path / "A.npy", np.ones((1, 8)))
        with pytest.raises(edgehost.InputError, match="would both give"):
            phone.run(model, tmp_path, tmp_path / "out")


def test_an_output_is_fed_back_on_the_device(shared_local, tmp_path):
    tensors = [Tensor(name, "float32", (2,)) for name in ("total_in", "x", "total_out")]
    graph = Subgraph(tensors, [Node("ADD", (0, 1), (2,), schema.AddOptionsT())], (0, 1), (2,))
    save_model(Model([graph]), tmp_path / "sum.tflite")
    steps = [np.float32([1, 2]), np.float32([10, 20]), np.float32([100, 200])]
    with shared_local.connect() as phone:
        report = phone.run(tmp_path / "sum.tflite", steps, state={"total_out": "total_in"})
    assert [outputs["total_out"].tolist() for outputs in report.outputs] == [[1, 2], [11, 22], [111, 222]]


@pytest.mark.parametrize("keep_state", [False, True])
def test_variables_are_reset_between_files_unless_asked(shared_local, keep_state):
    lstm = corpus.model("trained_lstm")
    first, second = np.random.default_rng(0).random((2, 1, 28, 28), np.float32)
    with shared_local.connect() as phone:
        outputs = phone.run(lstm, [first, second], keep_state=keep_state).outputs[1]
    assert_same_outputs(outputs, stock_outputs(lstm, *([[first], [second]] if keep_state else [[second]])))


def test_detections_are_printed_with_the_users_labels(shared_local):
    detector = corpus.model("coco_ssd_mobilenet_v1_1.0_quant_2018_06_29")
    inputs = "--inputs", corpus.path("samples/cat.bmp"), "--labels", corpus.path("samples/coco_labels.txt")
    assert shared_local.edge("run", detector, *inputs).stdout.startswith("cat: cat (0.7")


@pytest.mark.phone
def test_a_run_goes_on_after_a_lost_link(model, tmp_path):
    arrays = write_inputs(tmp_path / "in", 120, rows=2000)
    command = "run", model, "--inputs", tmp_path / "in", "--out", tmp_path / "out"
    with attached_phones(PhoneSpec()) as lab:
        run_edge("run", model, "--inputs", tmp_path / "in/0.npy")
        lab.phones[0].drop_link(after_bytes=10 << 20, for_s=0.2)
        ran = run_edge(*command, "--json")
    assert "is back" in ran.stderr
    assert [sample["name"] for sample in ran.json["samples"]] == list(map(str, range(120)))
    assert_outputs(model, arrays, tmp_path / "out")
