"""Choosing what to convert, bad files, and the cache."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgehost.savedmodel import convert, converted
from support import recorded, savedmodels


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))


def test_a_long_chain_needs_no_deep_stack(tmp_path):
    model = savedmodels.write_chain(tmp_path / "m", ["Neg"] * 2001)
    convert(model, tmp_path / "m.tflite")
    x = np.float32([[1, -2]])
    recorded.assert_reproduces(tmp_path / "m.tflite", [("serving_default", {"x": x}, {"y": -x})])


def test_tags_choose_the_graph(tmp_path):
    model = savedmodels.write_chain(tmp_path / "m", ["Neg"], ["train", "serve,gpu"])
    with pytest.raises(InputError, match="--tags train or serve,gpu"):
        convert(model, tmp_path / "m.tflite")
    assert convert(model, tmp_path / "m.tflite", tags=["gpu", "serve"]).tags == ["serve", "gpu"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signatures": ["other"]}, "no signature 'other'. Choose one of 'serving_default'"),
        ({"input_shapes": {"z": (1, 2)}}, "no input 'z'. Name one of 'x'"),
        ({"input_shapes": {"": (1, 3)}}, r"\[-1, 2\], so it cannot be \[1, 3\]"),
        ({"weights": "int4"}, "float32, float16, int8"),
    ],
)
def test_wrong_choices_list_the_right_ones(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        convert(savedmodels.write_chain(tmp_path / "m", ["Neg"]), tmp_path / "m.tflite", **options)


def test_the_model_is_never_overwritten(tmp_path):
    model = savedmodels.write_chain(tmp_path / "m", ["Neg"])
    with pytest.raises(InputError, match="part of the SavedModel"):
        convert(model, model / "saved_model.pbtxt")


def test_a_folder_of_versions_suggests_one(tmp_path):
    savedmodels.write_chain(tmp_path / "00001", ["Neg"])
    with pytest.raises(InputError, match=r"Did you mean .*00001"):
        convert(tmp_path, tmp_path / "m.tflite")


def test_a_text_model_may_be_saved_by_windows(tmp_path):
    file = savedmodels.write_chain(tmp_path / "m", ["Neg"]) / "saved_model.pbtxt"
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert convert(file, tmp_path / "m.tflite").operators == {"NEG": 1}


def test_side_signatures_that_need_flex_are_left_out_unless_named(tmp_path):
    model = savedmodels.path("half_plus_two_cpu")
    default = convert(model, tmp_path / "m.tflite")
    assert not default.flex and "ParseExample" in default.left_out["regress_x_to_y"]
    assert "ParseExample" in convert(model, tmp_path / "m.tflite", signatures=["regress_x_to_y"]).flex


@settings(max_examples=200)
@given(name=st.sampled_from(["half_plus_two_tf2_cpu", "StaticHashTableModule", "counter"]), data=st.data())
def test_a_damaged_graph_converts_or_is_refused_by_name(tmp_path_factory, name, data):
    model = savedmodels.writable_copy(savedmodels.path(name), tmp_path_factory.mktemp("damaged") / name)
    content = bytearray((model / "saved_model.pb").read_bytes())
    for _ in range(3):
        content[data.draw(st.randoms(use_true_random=False)).randrange(len(content))] ^= 1 << data.draw(
            st.integers(0, 6)
        )
    (model / "saved_model.pb").write_bytes(content)
    try:
        assert convert(model, model / "m.tflite").bytes
    except InputError as error:
        assert str(model) in str(error)


def test_the_cache_goes_by_content(tmp_path):
    first = converted(savedmodels.write_chain(tmp_path / "one", ["Neg"]))
    written_ns = first.stat().st_mtime_ns
    twin = converted(savedmodels.write_chain(tmp_path / "two", ["Neg"]))
    assert (first.name, twin.name, twin.parent) == ("one.tflite", "two.tflite", first.parent)
    assert converted(tmp_path / "one").stat().st_mtime_ns == written_ns
    assert recorded.operators(converted(savedmodels.write_chain(tmp_path / "one", ["Abs"]))) == {"ABS": 1}


def test_a_damaged_cache_entry_is_made_again(tmp_path):
    model = savedmodels.write_chain(tmp_path / "m", ["Neg"])
    intact = converted(model).read_bytes()
    converted(model).write_bytes(intact[:-30])
    assert converted(model).read_bytes() == intact


def test_flex_operators_are_reported_on_a_cache_hit_too(tmp_path, caplog):
    model = savedmodels.write_chain(tmp_path / "m", ["Erf"])
    with caplog.at_level(logging.WARNING):
        assert converted(model) == converted(model)
    assert caplog.text.count("Erf became a Flex operator") == 2
