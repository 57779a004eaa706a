"""A worker process, seen from its parent: requests go in, and answers or the cause of death come out."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from edgeagent.errors import LinkError, WorkerCrash, WorkerError, WorkerTimeout
from edgeagent.protocol import Channel, Frame, Header
from edgeagent.values import Bytes

CRASH_DUMP_S = 30  # Android holds a crashed process, under ptrace, while it writes the tombstone.
LOG_LINES = 8
_LOG_TAIL_BYTES = 8192
_BARE_FRAME = re.compile(r"\s*@\s+0x\w+\s+\(unknown\)")  # Abseil prints these after the line that matters.
_WATCH_INTERVAL_S = 0.2


class WorkerProcess:
    """`command` must end in `worker.serve`. The worker dies with the thread that starts it."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, log_folder: Path | None = None
    ) -> None:
        descriptor, self._log_path = tempfile.mkstemp(".log", dir=log_folder)
        os.close(descriptor)
        self._log = open(self._log_path, "a+b", buffering=0)  # noqa: SIM115
        self._remove_log()  # At once where the system allows, so that a kill leaves nothing behind.
        self._process = subprocess.Popen(
            [*command, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=env,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = self._process.stdout, self._process.stdin
        self._channel = Channel(*self._pipes)
        self._deadline: float | None = None
        self._timed_out = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def request(self, header: Header, payload: Sequence[Bytes], timeout_s: float) -> Frame:
        """The worker's reply. If it dies or hangs, it is closed and a WorkerError is raised."""
        self._deadline = time.monotonic() + timeout_s
        try:
            self._channel.send(header, payload)
            return self._channel.receive()
        except (EOFError, OSError, LinkError):
            raise self._cause_of_death(header["op"], timeout_s) from None
        finally:
            self._deadline = None

    def close(self) -> None:
        if self.is_closed:
            return
        self._closed.set()
        self._process.kill()
        # A process that is stuck inside a kernel driver ignores even SIGKILL.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        for file in (*self._pipes, self._log):
            with suppress(OSError):
                file.close()
        self._remove_log()

    def _remove_log(self) -> None:
        with suppress(OSError):
            os.unlink(self._log_path)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_INTERVAL_S):
            late_s = time.monotonic() - (self._deadline or float("inf"))
            if late_s > CRASH_DUMP_S or (late_s > 0 and not self._is_traced()):
                self._timed_out = True
                self._process.kill()

    def _is_traced(self) -> bool:
        try:
            return b"TracerPid:\t0\n" not in Path(f"/proc/{self._process.pid}/status").read_bytes()
        except OSError:
            return False

    def _cause_of_death(self, op: str, timeout_s: float) -> WorkerError:
        self._deadline = None
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CRASH_DUMP_S)
        code = self._process.returncode
        self._log.seek(max(os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES, 0))
        lines = self._log.readall().decode(errors="replace").splitlines()
        log = [line for line in lines if line.strip() and not _BARE_FRAME.fullmatch(line)][-LOG_LINES:]
        self.close()

        name = next((known.name for known in signal.Signals if code and known == -code), None)
        if self._timed_out:
            cause = f"gave no answer to `{op}` in {timeout_s:g} s, and was killed"
        elif name == "SIGKILL":
            cause = f"died of SIGKILL in `{op}`, which suggests that memory ran out"
        else:
            cause = f"died of {name} in `{op}`" if name else f"exited with code {code} in `{op}`"
        message = f"The worker {cause}." + (" Its last log lines:\n" + "\n".join(log) if log else "")
        kind = WorkerTimeout if self._timed_out else WorkerCrash
        return kind(message, exit_code=None if name else code, signal=name, log=log)
