"""TensorFlow 2.18 as the judge, in an environment of its own, and the latest release as users have it beside edge."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = Path(__file__).parents[2] / ".venv/tensorflow/bin/python"
LATEST = Path(__file__).parents[2] / ".venv/tensorflow-latest"
SCRIPTS = Path(__file__).with_name("tensorflow_scripts")
SETTINGS = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "PYTHONDONTWRITEBYTECODE": ""}


def python():
    """The interpreter that has TensorFlow. Skips the calling test when there is none."""
    if not (PYTHON.exists() and LATEST.exists()):
        pytest.skip("TensorFlow's environment is missing: run `make tensorflow`")
    return PYTHON


def command(script, *arguments):
    return [str(part) for part in (python(), SCRIPTS / f"{script}.py", *arguments)]


def run(script, *arguments, beside_edge=False):
    """Run one of `tensorflow_scripts`. Starting TensorFlow takes seconds, so give each call much to do."""
    words, environment = command(script, *arguments), os.environ | SETTINGS
    if beside_edge:
        words[0], environment["PYTHONPATH"] = sys.executable, str(LATEST)
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
