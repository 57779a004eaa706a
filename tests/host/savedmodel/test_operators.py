"""Small models of every family of operators, on stock LiteRT against TensorFlow, at several batch sizes."""

import numpy as np
import pytest

from edgehost.savedmodel import convert
from edgehost.savedmodel.messages.definitions import definitions
from edgehost.savedmodel.messages.schema import message_class
from edgehost.savedmodel.refusal import ConversionError
from support import recorded, savedmodels, tensorflow


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small_models")
    tensorflow.run("small_models", folder)
    return folder


def models(folder):
    found = sorted(file.parent for file in folder.glob("*/saved_model.pb"))
    assert found
    return found


def test_builtins_agree_with_tensorflow(written, tmp_path, subtests):
    for model in models(written / "builtin"):
        with subtests.test(model.name):
            assert convert(model, tmp_path / "m.tflite").flex == {}
            recorded.assert_reproduces(tmp_path / "m.tflite", recorded.calls(model))


def test_a_file_that_defines_no_operators_converts_the_same(written, tmp_path, subtests):
    """Those inside loops are never defined, so the lowerings' own defaults must be TensorFlow's."""
    for model in models(written / "builtin"):
        bare = savedmodels.writable_copy(model, tmp_path / model.name)
        savedmodels.edit(bare, lambda graph: graph.meta_info_def.ClearField("stripped_op_list"))
        with subtests.test(model.name):
            convert(model, tmp_path / "full.tflite")
            convert(bare, tmp_path / "bare.tflite")
            assert (tmp_path / "bare.tflite").read_bytes() == (tmp_path / "full.tflite").read_bytes()


def test_the_fallback_definitions_are_tensorflows(written):
    registry = {
        op.name: op for op in message_class("OpList").FromString((written / "ops.pb").read_bytes()).op
    }
    for name, ours in definitions(message_class("MetaGraphDef")()).items():
        defaults = {attr.name: attr.default_value.type for attr in registry[name].attr}
        assert all(attr.default_value.type == defaults[attr.name] for attr in ours.attr), name
        for output, theirs in zip(ours.output_arg, registry[name].output_arg, strict=True):
            assert output.name in ("", theirs.name) and not theirs.number_attr, name
            assert (output.type, output.type_attr) == (theirs.type, theirs.type_attr), name


def test_flex_operators_are_named_and_run_on_tensorflows_interpreter(written, tmp_path, subtests):
    expected = {}
    for model in models(written / "flex"):
        output = tmp_path / f"{model.name}.tflite"
        assert any(note.startswith(f"{model.name} became a Flex") for note in convert(model, output).notes)
        _, inputs, expected[output] = recorded.calls(model)[1]
        np.savez(output.with_suffix(".npz"), **recorded.feedable(inputs))
    tensorflow.run("run_flex", *expected)
    for output, arrays in expected.items():
        with subtests.test(output.stem):
            ((_, _, actual),) = recorded.calls(output)
            recorded.assert_close(actual["output_0"], arrays["output_0"], 1e-5, output.stem)


def test_what_cannot_be_converted_is_refused_by_name(written, tmp_path):
    for model in models(written / "refused"):
        with pytest.raises(ConversionError, match=rf"\({model.name}\)"):
            convert(model, tmp_path / "m.tflite")


def test_activations_are_recognised(written, tmp_path):
    operators = convert(written / "builtin/functions", tmp_path / "m.tflite").operators
    assert operators["GELU"] == 2


def test_fixed_shapes_leave_no_shape_arithmetic(written, tmp_path):
    model = written / "builtin/reshapes"
    conversion = convert(model, tmp_path / "m.tflite", input_shapes={"x0": (3, 3, 6)})
    assert not {"SHAPE", "PACK", "FILL", "RANGE"} & conversion.operators.keys()
    recorded.assert_reproduces(tmp_path / "m.tflite", recorded.calls(model)[1:2])
