"""Interpreters and mixed plans on a virtual phone."""

import numpy as np
import pytest

from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import prepare_plan
from edgeagent.errors import Unsupported, WorkerCrash
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part, Plan
from support import corpus
from support.classic import sample, stock_outputs
from support.graphs import chain, infer, rows

pytestmark = pytest.mark.phone


@pytest.fixture
def phone(shared_phone):
    with shared_phone.connect() as connected:
        yield connected


def assert_near(outputs, expected):
    for ours, theirs in zip(outputs, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.dtype.kind == "f":
            assert np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs) + 1e-7
        else:
            np.testing.assert_array_equal(ours, theirs)


def run(kernel, arrays):
    return [to_array(value) for value in kernel.run([to_value(array) for array in arrays])]


def test_an_inference_is_one_round_trip(phone, monkeypatch):
    interpreter = phone.interpreter(model_content=chain("dense").data)
    sent, send = [], phone.link.send
    monkeypatch.setattr(
        phone.link, "send", lambda header, *rest: sent.append(header["op"]) or send(header, *rest)
    )
    infer(interpreter, [rows(3)])
    assert sent == ["run"]


def test_an_accelerator_that_takes_nothing_is_an_error(phone):
    with pytest.raises(Unsupported, match="took none"):
        phone.interpreter(model_content=chain("TANH").data, backend="nnapi")


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("backend", "rest"), [pytest.param("gpu:fp32", "numpy", marks=pytest.mark.gpu), ("nnapi", "cpu")]
)
def test_a_real_model_runs_split_between_two_backends(phone, backend, rest):
    file, first_half = ModelFile.open(corpus.model("pretrainedResnet")), tuple(range(8))
    with phone.prepare(
        file, Plan(file.sha256, (Part(Config(backend), first_half), Part(Config(rest))))
    ) as kernel:
        assert_near(run(kernel, sample(file)), stock_outputs(file, sample(file)))
        assert (kernel.evidence.nodes, kernel.evidence.delegated_nodes) == (list(first_half), 8)


@pytest.mark.gpu
@pytest.mark.corpus
def test_the_gpu_gets_the_static_parts_of_a_dynamic_model(phone):
    file = ModelFile.open(corpus.model("nmp"))
    with pytest.raises(Unsupported, match="dynamic"):
        phone.prepare(file, Plan(file.sha256, (Part(Config("gpu:fp32")),)))
    with phone.interpreter(file.path, backend="gpu:fp32") as interpreter:
        assert_near(infer(interpreter, sample(file)), stock_outputs(file, sample(file)))
        assert 0 < interpreter.evidence.delegated_nodes < file.node_count


@pytest.mark.corpus
def test_every_model_that_stock_runs_runs_on_numpy(phone):
    """Stock's own kernel sets disagree on whole quantised models, so those must equal numpy's results here."""
    corpus.path(".")
    with phone.worker() as worker:
        for stem in corpus.stems(runs=True):
            file = ModelFile.open(corpus.model(stem))
            plan = Plan(file.sha256, (Part(Config("numpy")),))
            if any(tensor.quantization for graph in file.read().subgraphs for tensor in graph.tensors):
                expected = run(prepare_plan(plan, file), sample(file))
            else:
                expected = stock_outputs(file, sample(file))
            assert_near(run(worker.prepare(file, plan, store=False), sample(file)), expected)


def test_an_interpreter_that_was_dropped_leaves_no_worker_behind(phone):
    kernel = phone.interpreter(model_content=chain("TANH").data)._kernel
    phone.interpreter(model_content=chain("TANH").data)
    with pytest.raises(WorkerCrash, match="has ended"):
        run(kernel, [rows(1)])
