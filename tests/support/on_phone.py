"""A pytest plug-in for the agent's tests, when they run on a virtual phone."""

import os
import sys

import pytest

# The runner takes other arguments than Python does. This script passes it the right ones.
sys.executable = os.environ["PYTHON_SCRIPT"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name != "_multiprocessing" or "support.child" not in sys.modules:
            raise
        pytest.skip("The test forks through multiprocessing, which Android's Python lacks")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except pytest.FixtureLookupError as error:
        pytest.skip(f"The fixture {error.argname} is the host's")
