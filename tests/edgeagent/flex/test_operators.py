"""What TensorFlow's recorded runs cannot judge."""

import farmhash
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeagent
from edgeagent.flex.fingerprint import fingerprint
from edgeagent.flex.node_def import attributes
from edgeagent.flex.operators.lists import TensorList
from edgeagent.flex.patterns import is_portable
from edgeagent.flex.registry import OPERATORS
from edgeagent.flex.wire import Message
from edgehost import savedmodel
from edgehost.savedmodel.messages.schema import message_class
from support import corpus
from support.flex import flex_node

LONGS = st.integers(-(2**63), 2**63 - 1)


@given(
    LONGS,
    st.binary(max_size=300),
    st.lists(LONGS),
    st.lists(st.floats(width=32, allow_nan=False)),
    st.booleans(),
)
def test_attributes_are_read_as_the_protobuf_library_wrote_them(number, text, numbers, reals, flag):
    message = message_class("NodeDef")(op="Any")
    message.attr["number"].i, message.attr["text"].s, message.attr["flag"].b = number, text, flag
    message.attr["numbers"].list.i.extend(numbers)
    message.attr["reals"].list.f.extend(reals)
    for name in ("numbers", "reals"):
        message.attr[name].list.SetInParent()
    found = attributes(flex_node("Any", (), (), message.SerializeToString()))
    assert found == {"number": number, "text": text, "flag": flag, "numbers": numbers, "reals": reals}


@pytest.mark.parametrize(
    "data", [b"\x08", b"\x08" + b"\x80" * 11, b"\x0a\x05ab", b"\x0b", b"\x0a" + b"\xff" * 9 + b"\x01"]
)
def test_a_damaged_message_is_refused(data):
    with pytest.raises(ValueError, match="protocol buffer"):
        Message(data)


@given(st.binary(max_size=400))
def test_the_fingerprint_is_farmhashs(data):
    assert fingerprint(data) == farmhash.fingerprint64(data)


@given(st.lists(st.tuples(st.integers(0), st.integers(0, 4), st.booleans())))
def test_writing_to_a_list_leaves_its_earlier_versions_as_they_were(edits):
    versions = [(TensorList([None] * 2, ()), [None] * 2)]
    for number, (choice, index, is_read) in enumerate(edits):
        source, items = versions[choice % len(versions)]
        changed = items + [None] * (index + 1 - len(items))
        changed[index] = number
        versions.append((source.written(index, np.array(number), may_grow=True), changed))
        assert not is_read or list(source.items) == items
    assert all(list(found.items) == items for found, items in versions)


@pytest.mark.parametrize(
    "pattern", [rb"\pL", b"[[:alpha:]]", b"(?i)a", rb"\Qa\E", rb"(a)\1", b"a{,2}", b"(", rb"[\S]"]
)
def test_patterns_that_python_would_read_otherwise_are_left_to_tensorflow(pattern):
    assert not is_portable(pattern)


def test_a_bucket_is_that_of_the_first_boundary_not_below_the_value():
    bucketize = OPERATORS["BoostedTreesBucketize"].function
    (buckets,) = bucketize(np.array([-5, 0, 0.5, 1, 2, 9]), np.array([0, 1, 2]), num_features=1)
    assert buckets.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("text", ["everything not saved will be lost.", " Sad ☹\u3000wide\tgaps\n", "one"])
def test_the_corpus_tokenizer_splits_at_white_space(text):
    interpreter = edgeagent.Interpreter(corpus.model("whitespace_tokenizer_flex_delegate"))
    words, splits = interpreter.executor.main.run([np.array([text.encode()], object)])
    assert [word.decode() for word in words] == text.split()
    assert splits.tolist() == [0, len(words)]


def test_a_served_model_parses_its_examples():
    (folder,) = corpus.path("savedmodel").glob("*/half_plus_two_tf2_cpu")
    runner = edgeagent.Interpreter(savedmodel.converted(folder, "regress_x_to_y")).get_signature_runner()
    example = bytes.fromhex("0a0f0a0d0a0178120812060a04") + np.float32(3).tobytes()  # {"x": [3.0]}
    assert runner(inputs=np.array([example], object))["outputs"].tolist() == [[3.5]]
