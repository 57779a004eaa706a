"""TensorFlow as the judge. It has an environment of its own, because it pins an old numpy and protobuf."""

import os
import subprocess
from pathlib import Path

import pytest

PYTHON = Path(__file__).parents[2] / ".venv/tensorflow/bin/python"
SCRIPTS = Path(__file__).with_name("tensorflow_scripts")
SETTINGS = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "PYTHONDONTWRITEBYTECODE": ""}


def python():
    """The interpreter that has TensorFlow. Skips the calling test when there is none."""
    if not PYTHON.exists():
        pytest.skip("TensorFlow's environment is missing: run `make tensorflow`")
    return PYTHON


def command(script, *arguments):
    return [str(part) for part in (python(), SCRIPTS / f"{script}.py", *arguments)]


def run(script, *arguments):
    """Run one of `tensorflow_scripts`. Starting TensorFlow takes seconds, so give each call much to do."""
    done = subprocess.run(
        command(script, *arguments), env=os.environ | SETTINGS, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
