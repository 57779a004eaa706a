"""What native libraries print, which is often their only account of a failure."""

import os
import re
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_STDOUT, _STDERR = 1, 2
_MAX_LOG_BYTES = 1 << 20
_MAX_REASON_LINES = 6
# TFLite's and LiteRT's mark, or Abseil's, then the source file where one is named.
_ERROR = re.compile(r"(?:ERROR: |E\d{4} [^\]]*\] )(?:\[[^\]]*:\d+\] ?)?(.*)")
_REFUSALS = re.compile(r"not supported by GPU delegate:\n(.*?)\n(?:\d+|No) operations will run", re.DOTALL)

_lock = threading.RLock()  # File descriptors belong to the whole process.


@dataclass
class Log:
    """`text` is filled in when the capture ends."""

    text: str = ""

    def errors(self) -> list[str]:
        """The lines marked as errors, without their marks."""
        found = (_ERROR.match(line) for line in self.text.splitlines())
        return [match[1] for match in found if match and match[1]]


def parse_refusals(log: str) -> list[str]:
    """Why a GPU delegate left operators to the CPU."""
    lines = (line.strip() for block in _REFUSALS.findall(log) for line in block.splitlines())
    return list(dict.fromkeys(filter(None, lines)))


def summarize(lines: list[str]) -> str:
    """The first few distinct lines, as one. A runtime reports the cause first, then each consequence."""
    distinct = dict.fromkeys(filter(None, map(str.strip, lines)))
    return " ".join(list(distinct)[:_MAX_REASON_LINES])


@contextmanager
def capture(*, stdout: bool = False) -> Iterator[Log]:
    """Collect what the block writes to file descriptor 2, and with `stdout` to 1 as well.

    Where 2 is a file that can be read back, as in a worker, the lines stay there and so outlive a crash.
    Elsewhere they go to a temporary file, and never reach the terminal.
    """
    log = Log()
    with _lock, ExitStack() as stack:
        if not _can_read_back():
            import tempfile

            stack.enter_context(_redirect(_STDERR, stack.enter_context(tempfile.TemporaryFile()).fileno()))
        if stdout:
            stack.enter_context(_redirect(_STDOUT, _STDERR))
        start = os.lseek(_STDERR, 0, os.SEEK_END)
        try:
            yield log
        finally:
            os.lseek(_STDERR, start, os.SEEK_SET)
            log.text = os.read(_STDERR, _MAX_LOG_BYTES).decode(errors="replace")
            os.lseek(_STDERR, 0, os.SEEK_END)


def _can_read_back() -> bool:
    if not stat.S_ISREG(os.fstat(_STDERR).st_mode):
        return False
    os.lseek(_STDERR, 0, os.SEEK_END)
    try:
        os.read(_STDERR, 1)
    except OSError:  # Opened for writing only, as by `2> file`.
        return False
    return True


@contextmanager
def _redirect(descriptor: int, target: int) -> Iterator[None]:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    original = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)
