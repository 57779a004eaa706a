import pytest

from edgeagent.model.write import write_model
from support import classic


@pytest.fixture
def environment(tmp_path):
    return classic.environment(tmp_path)


@pytest.fixture(scope="session")
def model():
    return write_model(classic.conv_model())
