"""The streams of a process on this computer: the local agent, or an ssh client."""

import io
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from edgehost.transport.base import Stream

_TICK_S = 0.5
_WRITE_BYTES = 1 << 18  # Small enough to finish within the time limit on a slow network.
_GRACE_S = 0.3
_EXIT_WAIT_S = 5.0


class ProcessStream(Stream):
    """Pipes have no time limits on Windows, so a thread watches them, and kills a process that stalls."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        super().__init__()
        pipe = subprocess.PIPE
        # In a session of its own, because Ctrl-C is for the host, which may need the link to clean up.
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, env=env, start_new_session=True
        )
        self._stdin = cast(io.FileIO, self._process.stdin)
        self._stdout = cast(io.FileIO, self._process.stdout)
        self._waiting: list[object] = []
        self._moves = 0
        self._timed_out = False
        self._closed = threading.Event()
        self._stderr_thread = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_thread.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def read_into(self, buffer: Any) -> int:
        return self._move(self._stdout.readinto, buffer)

    def write_all(self, data: memoryview) -> None:
        while data:
            data = data[self._move(self._stdin.write, data[:_WRITE_BYTES]) :]

    def end_input(self) -> None:
        self._stdin.close()

    def finish(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.exit_status = self._process.wait(_EXIT_WAIT_S)
            self._stderr_thread.join(_GRACE_S)

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        # On Windows, closing a pipe waits for whichever thread is blocked on it.
        gently = [] if self._waiting else [(self.end_input, _GRACE_S)]
        for end, wait_s in [*gently, (self._process.terminate, _EXIT_WAIT_S), (self._process.kill, None)]:
            end()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(wait_s)
                break
        self._stdin.close()
        self._stdout.close()

    def _move(self, call: Callable[[Any], int | None], data: Any) -> int:
        self._waiting.append(call)
        try:
            count = call(data) or 0
        except (OSError, ValueError) as error:  # Windows has several numbers for a broken pipe.
            raise (TimeoutError if self._timed_out else BrokenPipeError)() from error
        finally:
            self._waiting.pop()
        if self._timed_out:
            raise TimeoutError
        self._moves += 1
        return count

    def _watch(self) -> None:
        """Counts ticks, not time, so that being suspended does not look like silence."""
        moves, silent_s = self._moves, 0.0
        while not self._closed.wait(_TICK_S):
            silent_s = silent_s + _TICK_S if self._waiting and moves == self._moves else 0
            moves = self._moves
            if silent_s > self.timeout_s:
                self._timed_out = True
                self._process.kill()

    def _read_stderr(self) -> None:
        with cast(io.FileIO, self._process.stderr) as stderr:
            while data := stderr.read(1 << 16):
                self._keep_stderr(data)
