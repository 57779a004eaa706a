import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import ModelError
from edgeagent.model import write
from edgeagent.model.file import ModelFile
from edgeagent.model.write import save_model, write_model
from support import corpus
from support.models import dense_model


def stock_outputs(content):
    interpreter = Interpreter(model_content=bytes(content))
    interpreter.allocate_tensors()
    random = np.random.default_rng(0)
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], (random.random(detail["shape"]) * 2).astype(detail["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


@corpus.each(
    "stem", [stem for stem in corpus.stems(runs=True) if "string" not in stem and "forward" not in stem]
)
def test_a_rewritten_model_gives_the_same_outputs_in_stock_litert(stem):
    file = ModelFile.open(corpus.model(stem))
    np.testing.assert_equal(stock_outputs(write_model(file.read()).data), stock_outputs(file.data))


def test_buffers_named_by_offset_read_back_and_run(monkeypatch):
    inline = write_model(dense_model())
    monkeypatch.setattr(write, "MAX_INLINE_BYTES", 0)
    appended = write_model(dense_model())
    assert appended.root().tables(4)[1].scalar(1, "Q") > 1
    assert appended.read().subgraphs[0].tensors == inline.read().subgraphs[0].tensors
    np.testing.assert_equal(stock_outputs(appended.data), stock_outputs(inline.data))


def test_ports_agree_with_stock_litert():
    path = corpus.model("tf2_mobilenet_v2_1.0_224_ptq")
    (port,) = ModelFile.open(path).signature().inputs
    (detail,) = Interpreter(str(path)).get_input_details()
    assert (port.name, port.index, list(port.shape)) == (
        detail["name"],
        detail["index"],
        list(detail["shape"]),
    )
    assert (port.scales[0], port.zero_points[0]) == detail["quantization"]


def test_attached_files_survive_saving(tmp_path):
    file = ModelFile.open(corpus.model("yamnet_audio_classifier_with_metadata"))
    save_model(file.read(), tmp_path / "copy.tflite", file.attachments())
    copy = ModelFile.open(tmp_path / "copy.tflite")
    assert copy.attachments() == file.attachments() != {}
    assert copy.read().metadata == file.read().metadata


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"hello, world", "not a LiteRT model")])
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "m.tflite").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        ModelFile.open(tmp_path / "m.tflite")


SOUND = bytes(write_model(dense_model()).data)


@given(st.integers(8, len(SOUND) - write.TAIL_BYTES - 1))
def test_every_truncation_is_refused(size):
    with pytest.raises(ModelError, match="truncated"):
        ModelFile(SOUND[:size]).read()


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, 700), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_is_refused_or_leaves_indices_in_range(changes):
    data = bytearray(SOUND)
    for position, byte in changes.items():
        data[position] = byte
    try:
        model = ModelFile(data).read()
    except ModelError:
        return
    for subgraph in model.subgraphs:
        assert all(-1 <= index < len(subgraph.tensors) for node in subgraph.nodes for index in node.inputs)
