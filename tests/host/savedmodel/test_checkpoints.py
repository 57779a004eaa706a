"""Checkpoints and the corpus's SavedModels, against TensorFlow's own reader and session."""

import mmap
import struct
import subprocess
import sys

import cramjam
import google_crc32c
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import ModelError
from edgehost.savedmodel import convert, describe, read_variables
from edgehost.savedmodel.checkpoint.table import MAGIC, parse_table
from edgehost.savedmodel.messages.schema import message_class
from edgehost.savedmodel.refusal import ConversionError
from support import corpus, recorded, savedmodels, tensorflow

# TensorFlow's converter refuses these too.
REFUSED = {"control_flow_v1": r"'Merge' \(Merge\)", "chicago_taxi_transform_fn": "sparse"}
NEEDS_FLEX = "chicago_taxi_estimator_sharded"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    tensorflow.run("checkpoints", folder, *map(savedmodels.path, savedmodels.names()))
    return folder


def assert_same(variables, record):
    expected = recorded.tensors(record) if record.exists() else {}
    assert variables.keys() == expected.keys()
    for key, array in expected.items():
        assert (variables[key].dtype, variables[key].shape) == (array.dtype, array.shape)
        np.testing.assert_array_equal(variables[key], array)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def snappy_table(entries, per_block=100):
    """An index as TensorFlow's first writer made them."""
    data = bytearray()

    def add_block(pairs):
        plain = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in pairs)
        stored = bytes(cramjam.snappy.compress_raw(plain + struct.pack("<2I", 0, 1))) + b"\1"
        crc = google_crc32c.value(stored)
        handle = varint(len(data)) + varint(len(stored) - 1)
        data.extend(stored + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32))
        return handle

    pairs = sorted(entries.items())
    blocks = [pairs[start : start + per_block] for start in range(0, len(pairs), per_block)]
    handles = [(block[-1][0], add_block(block)) for block in blocks]
    footer = add_block([]) + add_block(handles)
    return bytes(data) + footer.ljust(40, b"\0") + MAGIC


def rewritten(source, target, change=lambda entries: None):
    index = savedmodels.writable_copy(source, target) / "checkpoint.index"
    entries = parse_table(index.read_bytes())
    change(entries)
    index.write_bytes(snappy_table(entries))
    return target


@corpus.each("name", savedmodels.names())
def test_corpus_variables_equal_tensorflows(written, name):
    assert_same(read_variables(savedmodels.path(name)), written / f"{name}.tensors")


@corpus.each("name", [name for name in savedmodels.names() if name not in (*REFUSED, NEEDS_FLEX)])
def test_corpus_models_convert_to_builtins_and_agree(written, tmp_path, name):
    assert not convert(savedmodels.path(name), tmp_path / "m.tflite").flex
    recorded.assert_reproduces(tmp_path / "m.tflite", recorded.calls(written / name))


@pytest.mark.parametrize("name", REFUSED)
def test_corpus_models_that_cannot_convert_say_why(tmp_path, name):
    with pytest.raises(ConversionError, match=REFUSED[name]):
        convert(savedmodels.path(name), tmp_path / "m.tflite")
    assert not list(tmp_path.iterdir())


def test_an_estimator_names_its_flex_operators(tmp_path):
    assert "ParseExampleV2" in convert(savedmodels.path(NEEDS_FLEX), tmp_path / "m.tflite").flex


def test_restore_nodes_tie_partitioned_variables_to_their_keys():
    names = {item["key"]: item["name"] for item in describe(savedmodels.path(NEEDS_FLEX))["variables"]}
    assert names["dnn/logits/kernel"] == "dnn/logits/kernel/part_0"


@pytest.mark.parametrize("kind", ["types", "many_keys", "slices", "shards"])
def test_generated_checkpoints_equal_tensorflows(written, tmp_path, kind):
    assert_same(read_variables(written / kind / "checkpoint"), written / f"{kind}.tensors")
    assert_same(read_variables(rewritten(written / kind, tmp_path / kind)), written / f"{kind}.tensors")


def test_the_generated_checkpoints_have_the_forms_they_stand_for(written):
    assert len(list((written / "shards").glob("*.data-*"))) > 3
    assert (written / "many_keys/checkpoint.index").stat().st_size > 2 * 256 * 1024  # Several blocks.


def test_variants_are_checked_and_given_as_their_messages(written):
    variables = dict(read_variables(written / "variants/checkpoint.index"))
    (state,) = (array for key, array in variables.items() if key.startswith("position/"))
    assert b"tensorflow::Iterator" in state.flat[0]


def test_arrays_are_read_only_views_of_the_file(written):
    base = array = read_variables(written / "types")["float32"]
    while isinstance(base, np.ndarray):
        base = base.base
    assert isinstance(base.obj, mmap.mmap) and not array.flags.writeable


def test_a_folder_of_checkpoints_gives_the_one_marked_latest(written, tmp_path):
    for kind in "types", "slices":
        for file in (written / kind).glob("checkpoint.*"):
            (tmp_path / file.name.replace("checkpoint", kind)).write_bytes(file.read_bytes())
    with pytest.raises(ModelError, match=r"2 checkpoints \(slices, types\)"):
        read_variables(tmp_path)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/slices"\n')
    assert set(read_variables(tmp_path)) == {"tall", "wide"}


def test_a_bare_checkpoint_is_described(written):
    description = describe(written / "shards")
    assert description["format"] == "checkpoint"
    assert [(item["name"], item["shape"]) for item in description["variables"]] == [("weights", [40, 30])] * 3


@pytest.mark.parametrize("kind", ["types", "variants"])
def test_any_flipped_byte_is_noticed_and_its_file_named(written, tmp_path, kind):
    for file in savedmodels.writable_copy(written / kind, tmp_path / kind).glob("checkpoint.*"):
        intact = file.read_bytes()
        for position in range(0, len(intact), 3):
            file.write_bytes(intact[:position] + bytes([intact[position] ^ 0x10]) + intact[position + 1 :])
            with pytest.raises(ModelError, match=file.name):
                dict(read_variables(file))
        file.write_bytes(intact)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"endianness": 1}, "big-endian"),
        ({"version": {"producer": 7, "min_consumer": 2}}, "unknown version 7"),
    ],
)
def test_foreign_bundles_are_refused_by_name(written, tmp_path, header, message):
    stored = message_class("BundleHeaderProto")(num_shards=1, **header).SerializeToString()
    with pytest.raises(ModelError, match=message):
        read_variables(
            rewritten(written / "types", tmp_path / "c", lambda entries: entries.update({b"": stored}))
        )


@settings(max_examples=150)
@given(data=st.data())
def test_entries_that_lie_under_good_checksums_are_read_or_refused(written, tmp_path_factory, data):
    def corrupt(entries):
        key = data.draw(st.sampled_from(sorted(entries)))
        value = bytearray(entries[key])
        value[data.draw(st.integers(0, len(value) - 1))] = data.draw(st.integers(0, 255))
        entries[key] = bytes(value)

    kind = data.draw(st.sampled_from(["types", "slices"]))
    folder = rewritten(written / kind, tmp_path_factory.mktemp("lie") / kind, corrupt)
    try:
        assert all(isinstance(array, np.ndarray) for array in read_variables(folder).values())
    except ModelError as error:
        assert str(folder) in str(error)


def test_reading_variables_loads_no_converter(written):
    script = "import sys, edgehost; edgehost.savedmodel.read_variables(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, written / "types"], text=True).split()
    assert not {"flatbuffers", "edgeagent.kernels", "edgehost.savedmodel.lowering", "cramjam"} & set(modules)
