"""What a newcomer types at first."""

import os
import subprocess
import sys

import pytest

from support.devices import run_edge
from support.install import PROJECT

SHAPES = PROJECT / "examples/shapes"
MODEL = SHAPES / "shapes.tflite"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--device", "local", "status"], "edge status --device"),
        (["run", "shapes", "photos"], "as in --inputs photos"),
        (["compare", MODEL, "--inputs", "a.jpg", "b.jpg"], "one file or folder"),
        (["compare", MODEL, "--inputs", "a.jpg", "--inputs", "b.jpg"], "in one folder"),
        (["compare", MODEL, "--inputs", "photos/*.jpg", "--device", "local"], "Name the folder"),
        (["deploy"], "Missing argument"),
    ],
)
def test_a_mistake_gets_advice_also_as_json(words, advice):
    ran = run_edge(*words, "--json", expect=2)
    assert advice in ran.stderr
    assert advice in ran.json["errors"][0]["message"]


def test_version_and_help():
    assert run_edge("--version").stdout.startswith("edge 0.")
    assert run_edge("help", "status").stdout.startswith("Usage: edge status")


def test_a_repeated_list_flag_adds_to_the_list(shared_local):
    report = shared_local.edge("compare", MODEL, "--backend", "cpu", "--backend", "builtin", "--json").json
    assert [row["backend"] for row in report["results"]] == ["cpu", "builtin"]


def test_run_says_how_to_see_answers(shared_local):
    ran = shared_local.edge("run", MODEL, "--inputs", SHAPES / "pictures", "--normalize", "0..1")
    assert "give --labels FILE" in ran.stdout


def test_a_closed_pipe_is_no_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        command = [sys.executable, "-m", "edgehost", "inspect", MODEL]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")
