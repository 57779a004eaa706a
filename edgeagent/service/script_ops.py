"""The agent's requests for running a user's script, in a process and a folder of its own."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from edgeagent.protocol import Header, Reply
from edgeagent.service.script import ENVIRONMENT_VARIABLE

if TYPE_CHECKING:
    from edgeagent.service.agent import Agent

CHUNK_BYTES = 1 << 20
_POLL_S = 0.2
_QUEUED_CHUNKS = 16  # A script that prints faster than the link carries is made to wait.


class ScriptOps:
    """A run is `begin`, `put` for each piece of each file, `start`, `poll` until it has ended, then `end`."""

    _folder: Path
    _process: subprocess.Popen[bytes]
    _output: queue.Queue[tuple[str, bytes]]

    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._run = agent.cleanup.enter_context(ExitStack())
        self._open_streams = 0
        self._pushed: dict[str, tuple[int, int]] = {}

    def op_begin(self, header: Header, payload: memoryview) -> Reply:
        self._run.close()
        self._folder = Path(tempfile.mkdtemp(dir=self._agent.folder.staging))
        self._run.callback(shutil.rmtree, self._folder, ignore_errors=True)
        return {}, ()

    def op_put(self, header: Header, payload: memoryview) -> Reply:
        path = self._folder / header["name"]
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab") as file:
            file.write(payload)
        return {}, ()

    def op_start(self, header: Header, payload: memoryview) -> Reply:
        self._pushed = self._files()
        env = self._agent.child_environment(header["environment"]["folders"].get("npu"))
        env[ENVIRONMENT_VARIABLE] = json.dumps(header["environment"])
        module = ["-u", "-m", "edgeagent.service.script", str(os.getpid()), str(self._folder)]
        self._process = subprocess.Popen(
            [*self._agent.launcher, *module, header["script"], *header["arguments"]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            start_new_session=True,
        )
        self._run.callback(self._stop)
        self._output = queue.Queue(_QUEUED_CHUNKS)
        self._open_streams = 2
        for name, pipe in (("stdout", self._process.stdout), ("stderr", self._process.stderr)):
            threading.Thread(target=_forward, args=(name, pipe, self._output), daemon=True).start()
        return {}, ()

    def op_poll(self, header: Header, payload: memoryview) -> Reply:
        """Some output, or the exit code with the files that the script wrote, or nothing yet."""
        with suppress(queue.Empty):
            while self._open_streams:
                stream, data = self._output.get(timeout=_POLL_S)
                if data:
                    return {"stream": stream}, [data]
                self._open_streams -= 1
        try:
            # A process that the script left behind may hold the streams open.
            code = self._process.wait(0 if self._open_streams else _POLL_S)
        except subprocess.TimeoutExpired:
            return {}, ()
        if not self._output.empty():
            return {}, ()
        written = [name for name, stamp in self._files().items() if stamp != self._pushed.get(name)]
        return {"exit_code": code, "written": sorted(written)}, ()

    def op_get(self, header: Header, payload: memoryview) -> Reply:
        with open(self._folder / header["name"], "rb") as file:
            file.seek(header["offset"])
            return {}, [file.read(CHUNK_BYTES)]

    def op_end(self, header: Header, payload: memoryview) -> Reply:
        self._run.close()
        return {}, ()

    def _files(self) -> dict[str, tuple[int, int]]:
        """The size and time of each file in the script's folder."""
        paths = (
            path for path in self._folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        )
        stats = {path.relative_to(self._folder).as_posix(): path.stat() for path in paths}
        return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}

    def _stop(self) -> None:
        """End the script, and whatever it started."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)


def _forward(name: str, pipe: IO[bytes], output: queue.Queue[tuple[str, bytes]]) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), CHUNK_BYTES):
            output.put((name, data))
    output.put((name, b""))
