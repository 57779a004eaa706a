import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edgehost.transport.process import ProcessStream


def python(code):
    return closing(ProcessStream([sys.executable, "-S", "-c", code]))


def test_bytes_errors_and_status_come_back():
    data = random.Random(0).randbytes(3 << 20)
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit('trouble')"
    with python(code) as stream:
        stream.writer.write(data)
        stream.end_input()
        assert stream.reader.read() == data
        assert stream.last_words() == "exit status 1, after: trouble"


@pytest.mark.parametrize(
    "wait", [lambda stream: stream.reader.read(1), lambda stream: stream.writer.write(bytes(1 << 22))]
)
def test_a_silent_process_times_out(wait):
    with python("import time; time.sleep(600)") as stream, pytest.raises(TimeoutError):
        stream.set_timeout(0.1)
        wait(stream)


def test_being_left_idle_is_no_timeout():
    with python("print(input())") as stream:
        stream.set_timeout(0.6)
        time.sleep(1.6)
        stream.set_timeout(30)
        stream.writer.write(b"still here\n")
        assert stream.reader.read().strip() == b"still here"


def test_closing_wakes_blocked_threads():
    with python("import time; time.sleep(600)") as stream, ThreadPoolExecutor() as pool:
        writing = pool.submit(stream.writer.write, bytes(1 << 22))
        time.sleep(0.1)
        stream.close()
        assert isinstance(writing.exception(10), BrokenPipeError)
