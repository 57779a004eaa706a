import pytest

from edgeagent.model.write import save_model
from support.models import dense_model


@pytest.fixture
def model(tmp_path):
    save_model(dense_model(), tmp_path / "dense.tflite")
    return tmp_path / "dense.tflite"


@pytest.fixture
def other_model(tmp_path):
    save_model(dense_model(seed=1), tmp_path / "other.tflite")
    return tmp_path / "other.tflite"
