import subprocess
import sys

import pytest

from edgeagent.delegates.log import Log, summarize

SCRIPT = """
import os, sys
from edgeagent.delegates.log import capture
os.write(2, b"before ")
with capture(stdout=True) as log:
    os.write(2, b"error ")
    os.write(1, b"chatter ")
    if "die" in sys.argv:
        os._exit(9)
os.write(2, b"after")
print(log.text, end="")
"""


def run_script(stderr, *arguments):
    return subprocess.run([sys.executable, "-c", SCRIPT, *arguments], stdout=subprocess.PIPE, stderr=stderr)


def test_nothing_reaches_a_pipe():
    result = run_script(subprocess.PIPE)
    assert (result.stdout, result.stderr) == (b"error chatter ", b"before after")


@pytest.mark.parametrize(("mode", "kept"), [("a+b", "before error chatter after"), ("wb", "before after")])
def test_only_a_file_that_can_be_read_back_keeps_the_lines(tmp_path, mode, kept):
    with open(tmp_path / "log", mode) as file:
        assert run_script(file).stdout == b"error chatter "
    assert (tmp_path / "log").read_text() == kept


def test_lines_outlive_a_crash(tmp_path):
    with open(tmp_path / "log", "a+b") as file:
        assert run_script(file, "die").returncode == 9
    assert (tmp_path / "log").read_text() == "before error chatter "


def test_errors_are_picked_out():
    log = Log(
        "VERBOSE: Replacing 31 out of 40 node(s) with delegate (LITERT_CL) node, yielding 3 partitions.\n"
        "ERROR: [compiled_model.cc:1041] No memory.\nERROR: No memory.\nINFO: Fine.\n"
        "E0000 00:00:1.5 77 delegate.cc:3] Bad shader.\n"
    )
    assert summarize(log.errors()) == "No memory. Bad shader."
