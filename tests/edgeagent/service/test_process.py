import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgeagent.errors import WorkerCrash, WorkerTimeout
from edgeagent.model.write import write_model
from edgeagent.plan import Config, Part, Plan
from edgeagent.service.process import WorkerProcess
from support.models import dense_model

MODEL = write_model(dense_model()).data
PREPARE = {
    "op": "prepare",
    "path": None,
    "plan": Plan("", (Part(Config("cpu")),)).to_json(),
    "environment": {"folders": {}, "cache": None, "build": ""},
}


def worker_that(statement):
    """A worker whose driver runs this statement when it is given a model."""
    program = f"""
import ctypes, os, time
from edgeagent.service.worker import serve
def prepare(*_):
    os.write(1, b"noise on stdout\\n")
    os.write(2, b"the driver's last words\\n")
    {statement}
serve(prepare)"""
    return [sys.executable, "-c", program]


@pytest.mark.parametrize(
    ("statement", "exit_code", "signal_name"),
    [("ctypes.string_at(0)", None, "SIGSEGV"), ("os.abort()", None, "SIGABRT"), ("os._exit(7)", 7, None)],
)
def test_a_death_comes_back_as_data(tmp_path, statement, exit_code, signal_name):
    worker = WorkerProcess(worker_that(statement), log_folder=tmp_path)
    with pytest.raises(WorkerCrash, match=signal_name or "code 7") as caught:
        worker.request(PREPARE, [MODEL], 30)
    log = ["noise on stdout", "the driver's last words"]
    assert caught.value.details == {"exit_code": exit_code, "signal": signal_name, "log": log}
    assert not list(tmp_path.iterdir())


def test_a_hang_is_ended():
    worker = WorkerProcess(worker_that("time.sleep(600)"))
    with pytest.raises(WorkerTimeout, match=r"no answer to `prepare` in 0\.5 s"):
        worker.request(PREPARE, [MODEL], 0.5)
    assert worker.is_closed


def test_a_hung_worker_dies_with_its_parent(tmp_path):
    note = tmp_path / "pid"
    command = worker_that(f"os.symlink(str(os.getpid()), {str(note)!r}); time.sleep(600)")
    program = f"""
from edgeagent.service.process import WorkerProcess
WorkerProcess({command!r}, log_folder={str(tmp_path)!r}).request({PREPARE!r}, [{bytes(MODEL)!r}], 600)"""
    with subprocess.Popen([sys.executable, "-c", program]) as parent:
        wait_until(note.is_symlink)
        process = Path("/proc") / note.readlink()
        assert (process / "oom_score_adj").read_text() == "1000\n"
        parent.send_signal(signal.SIGKILL)
    wait_until(lambda: not (process / "exe").exists())


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
