import hashlib
import random
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.errors import DeviceError
from edgehost.transport import find_transports
from edgehost.transport.adb.shell import EXIT, STDERR, STDOUT, ShellStream


def packet(kind, data):
    return struct.pack("<BI", kind, len(data)) + data


@given(st.lists(st.tuples(st.sampled_from([STDOUT, STDERR, 5]), st.binary(max_size=40))), st.data())
def test_a_stream_cut_anywhere_gives_what_had_arrived(packets, data):
    wire = b"".join(packet(*found) for found in [*packets, (EXIT, b"\7")])
    cut = data.draw(st.integers(0, len(wire)) | st.just(len(wire)))
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(wire[:cut])
    with closing(ShellStream(ours)) as stream:
        output = stream.reader.read()
    whole = b"".join(data for kind, data in packets if kind == STDOUT)
    if cut == len(wire):
        assert (output, stream.exit_status) == (whole, 7)
    else:
        assert whole.startswith(output) and stream.exit_status is None


def test_a_write_outlasts_the_limit_only_while_the_other_end_speaks():
    ours, theirs = socket.socketpair()
    with theirs, closing(ShellStream(ours)) as stream, ThreadPoolExecutor() as pool:
        stream.set_timeout(0.4)
        writing = pool.submit(stream.writer.write, bytes(20 << 20))
        for _ in range(50):
            theirs.sendall(packet(STDOUT, b"."))
            assert stream.reader.read(1) == b"."
            threading.Event().wait(0.02)
        assert not writing.done()
        assert isinstance(writing.exception(10), TimeoutError)


def test_closing_wakes_a_reader():
    ours, theirs = socket.socketpair()
    with theirs, ThreadPoolExecutor() as pool:
        stream = ShellStream(ours)
        reading = pool.submit(stream.reader.read, 1)
        threading.Event().wait(0.05)
        stream.close()
        assert reading.exception(5) or reading.result() == b""


@pytest.mark.phone
def test_the_real_adbd_keeps_bytes_streams_and_status_apart(shared_phone):
    data = random.Random(0).randbytes(5 << 20)
    done = find_transports([shared_phone.name])[0].run("sha256sum; echo trouble >&2; exit 7", [data])
    assert (done.stdout[:64], done.stderr, done.exit_status) == (
        hashlib.sha256(data).hexdigest(),
        "trouble",
        7,
    )


@pytest.mark.phone
def test_a_command_that_would_abort_an_old_server_is_refused(shared_phone):
    with pytest.raises(DeviceError, match="too many for adb"):
        find_transports([shared_phone.name])[0].run("echo " + "x" * 5000)
