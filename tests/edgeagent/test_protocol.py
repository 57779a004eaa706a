import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import EdgeError, LinkError, WorkerCrash
from edgeagent.protocol import Channel, error_reply, pack_values, raise_if_error, unpack_values

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)
ARRAYS = arrays.arrays(
    st.sampled_from(["bool", "int8", "uint16", "int64", "float16", "float32", "complex64"]),
    arrays.array_shapes(min_dims=0, min_side=0),
)


def encode(*frames):
    written = io.BytesIO()
    channel = Channel(io.BytesIO(), written)
    for frame in frames:
        channel.send(*frame)
    assert channel.bytes_sent == written.tell()
    return written.getvalue()


def reader(data):
    return Channel(io.BytesIO(data), io.BytesIO())


@given(
    st.lists(
        st.tuples(st.dictionaries(st.text(), JSON, max_size=3), st.lists(st.binary(), max_size=3)), max_size=3
    )
)
def test_frames_arrive_as_sent(frames):
    channel = reader(encode(*frames))
    for header, chunks in frames:
        assert channel.receive() == (header, b"".join(chunks))
    with pytest.raises(EOFError):
        channel.receive()


@given(st.lists(ARRAYS, max_size=4), st.lists(st.binary(), max_size=4))
def test_arrays_and_strings_arrive_as_sent(numeric, strings):
    sent = [*numeric, np.array(strings, dtype=object)]
    described, payload = pack_values(list(map(to_value, sent)))
    header, data = reader(encode(({"values": described}, payload))).receive()
    for value, array in zip(unpack_values(header["values"], data), sent, strict=True):
        np.testing.assert_array_equal(to_array(value), array, strict=True)


@given(st.data())
def test_a_cut_frame_is_never_delivered(data):
    whole = encode(({"op": "run"}, [b"0123456789"]))
    with pytest.raises(EOFError):
        reader(whole[: data.draw(st.integers(0, len(whole) - 1))]).receive()


@pytest.mark.parametrize(
    "data",
    [
        struct.pack("<IQ", 2**32 - 1, 0),
        struct.pack("<IQ", 2, 2**60) + b"{}",
        struct.pack("<IQ", 2, 0) + b"[]",
        struct.pack("<IQ", 2, 0) + b"\xff{",
        struct.pack("<IQ", 100_000, 0) + b"[" * 100_000,
    ],
    ids=["huge header", "huge payload", "no object", "no text", "deep nesting"],
)
def test_garbage_is_refused(data):
    with pytest.raises(LinkError, match="garbled"):
        reader(data).receive()


@pytest.mark.parametrize(
    "described",
    [
        [["float32", [3], 8]],
        [["float32", [5], 20]],
        [["int8", [-1, -4], 4]],
        [["pickle", [4], 4]],
        [[1]],
        None,
    ],
)
def test_tensors_that_do_not_fit_their_bytes_are_refused(described):
    with pytest.raises(LinkError, match="garbled"):
        unpack_values(described, memoryview(bytes(16)))


def test_errors_keep_their_type_and_details():
    header, _ = reader(encode(error_reply(WorkerCrash("It died.", signal="SIGSEGV")))).receive()
    with pytest.raises(WorkerCrash, match="It died") as caught:
        raise_if_error(header)
    assert caught.value.details == {"signal": "SIGSEGV"}


def test_a_device_cannot_choose_other_exception_types():
    with pytest.raises(EdgeError) as caught:
        raise_if_error({"error": "Any", "message": "odd"})
    assert type(caught.value) is EdgeError
