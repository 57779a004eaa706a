import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgeagent.arrays import to_array
from edgeagent.errors import InputError
from edgeagent.model.write import save_model
from edgehost.job import Job
from edgehost.options import Options
from support import corpus
from support.models import dense_model


@corpus.each("stem", corpus.stems(runs=True))
def test_stock_litert_takes_them_and_gives_finite_outputs(stem):
    job = Job.load(corpus.model(stem), Options())
    interpreter = Interpreter(str(job.model.path))
    interpreter.allocate_tensors()
    for port, value in zip(job.signature.inputs, job.samples.items[-1].values, strict=True):
        interpreter.set_tensor(port.index, to_array(value))
    interpreter.invoke()
    outputs = [interpreter.get_tensor(port.index) for port in job.signature.outputs]
    assert all(np.isfinite(output).all() for output in outputs if output.dtype.kind == "f")


def test_token_ids_spread_over_the_vocabulary():
    job = Job.load(corpus.model("movie_review"), Options())
    assert 5000 < to_array(job.samples.items[0].values[0]).max() < 10_003


def test_the_seed_and_the_shape_decide(tmp_path):
    save_model(dense_model(), tmp_path / "m.tflite")

    def samples(**options):
        return Job.load(tmp_path / "m.tflite", Options(**options)).samples

    assert samples().digest == samples().digest != samples(seed=9).digest
    assert samples(input_shape=["x=5,8"]).items[0].values[0].shape == (5, 8)
    with pytest.raises(InputError, match="does not fit"):
        samples(input_shape=["5,9"])
