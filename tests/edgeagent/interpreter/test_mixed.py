import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeagent import delegates
from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import create_delegate, prepare_plan
from edgeagent.errors import InputError, Unsupported
from edgeagent.interpreter import backends, mixed
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Cut, Part, Plan
from support import corpus
from support.classic import sample, stock_outputs
from support.graphs import Picky, assert_close, chain, infer, rows, stock

CPU, NUMPY, CHIP = Config("cpu"), Config("numpy"), Config("chip")


@pytest.fixture
def chip(monkeypatch):
    """An accelerator that takes all that it is given."""
    delegate = Picky(name="chip")
    create = delegates.create_delegate
    for module in (backends, delegates, mixed):
        monkeypatch.setattr(
            module, "create_delegate", lambda config, _: delegate if config == CHIP else create(config)
        )
    return delegate


def prepared(file, *parts, cut=None):
    return prepare_plan(Plan(file.sha256, parts, cut=cut), file)


def run(kernel, arrays):
    return [to_array(value) for value in kernel.run([to_value(array) for array in arrays])]


def assert_right(kernel, file):
    assert_close(run(kernel, [rows(1)]), infer(stock(file), [rows(1)]))


def test_evidence_counts_only_what_the_accelerator_took(chip):
    file = chain("TANH", "half_dense", "TANH", "composite", "where", shape=(1, 4))
    with prepared(file, Part(CPU, (3,)), Part(CHIP)) as kernel:
        assert_right(kernel, file)
        # Node 1 makes weights, 4 claims a subgraph of one node, and the tensors after 5 are dynamic.
        assert (kernel.evidence.nodes, kernel.evidence.delegated_nodes) == ([0, 1, 2, 4, 5], 6)
        assert kernel.evidence.total_nodes == 12
        assert [step.name for step in kernel.executor.main.steps] == ["chip", "cpu", "chip", "cpu"]


def test_a_refused_partition_runs_on_the_cpu_and_is_not_counted(chip):
    chip.fail_at, file = 1, chain("TANH", "ADD", "TANH")
    with prepared(file, Part(CHIP, (0, 2)), Part(CPU)) as kernel:
        assert_right(kernel, file)
        assert (kernel.evidence.nodes, kernel.evidence.refusals) == ([0], ["This partition is too hard."])


def test_an_accelerator_that_takes_nothing_is_unsupported(chip):
    chip.fail_at = 0
    with pytest.raises(Unsupported, match=r"chip took none.*too hard"):
        prepared(chain("TANH", "ADD"), Part(CHIP, (0,)), Part(CPU))


def test_weights_that_another_part_makes_reach_the_accelerator_as_constants(chip):
    file = chain("half_dense", "TANH")
    with prepared(file, Part(CPU, (0,)), Part(CHIP)) as kernel:
        assert_right(kernel, file)
    assert [node.op for node in chip.models[0].read().subgraphs[0].nodes] == ["FULLY_CONNECTED", "TANH"]


def test_inputs_of_many_shapes_do_not_make_a_dynamic_backend_compile_each_time(chip):
    chip.allows_dynamic_tensors, file = True, chain("half_dense", "reshape_like", "TANH")
    with prepared(file, Part(NUMPY, (5,)), Part(CHIP)) as kernel:
        for count in range(1, 7):
            assert_close(run(kernel, [rows(count)]), infer(stock(file), [rows(count)]))
    assert len(chip.models) == 2


def test_a_cut_may_have_parts_and_keeps_the_uncut_numbers(chip):
    with prepared(
        chain("TANH", "LOGISTIC", "TANH", "TANH"), Part(CHIP, (0, 2)), Part(NUMPY), cut=Cut((1, 2))
    ) as kernel:
        assert_close(run(kernel, [rows(1)]), [np.tanh(1 / (1 + np.exp(-rows(1))))])
        assert kernel.evidence.nodes == [2]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([Part(CPU, (0, 1)), Part(NUMPY, (1,))], "same nodes"),
        ([Part(CPU), Part(NUMPY)], "same nodes"),
        ([Part(CPU, (0,))], "has node 1"),
        ([Part(CPU, (7,)), Part(NUMPY)], "names node 7"),
        ([Part(CPU, (0,)), Part(Config("numpy", options={"precision": "half"}))], "no precision 'half'"),
    ],
)
def test_a_plan_that_does_not_fit_the_model_is_refused(parts, cause):
    with pytest.raises(InputError, match=cause):
        prepared(chain("TANH", "TANH"), *parts)


CUTS_WITHOUT_NUMPY = """
import sys
from edgeagent.delegates import prepare_plan
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Cut, Part, Plan
from edgeagent.values import Value

file = ModelFile.open(sys.argv[1])
for node in (1, 2):
    with prepare_plan(Plan("", (Part(Config("cpu")),), cut=Cut((node,))), file) as kernel:
        print(kernel.run([Value("float32", (1, 4), bytes(16))])[0].data.cast("f")[0])
    file.read = None
"""


def test_cuts_on_one_backend_need_no_numpy_and_parse_the_file_once(tmp_path):
    (tmp_path / "m.tflite").write_bytes(chain("half_dense", "LOGISTIC").data)
    for package in ("edgeagent", "flatbuffers", "ai_edge_litert"):
        (tmp_path / package).symlink_to(Path(importlib.util.find_spec(package).origin).parent)
    command = [sys.executable, "-S", "-E", "-c", CUTS_WITHOUT_NUMPY, "m.tflite"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed.split() == ["0.0", "0.5"]


def test_the_numpy_delegate_offers_profiles_and_rounds():
    file = chain("TANH", "CUSTOM:MYSTERY")
    assert create_delegate(NUMPY).supported_nodes(file) == {0}
    with pytest.raises(Unsupported, match=r"node 1 \(CUSTOM:MYSTERY\)"):
        create_delegate(NUMPY).prepare(file)
    events = create_delegate(NUMPY).profile(chain("TANH", "ADD"), None, [to_value(rows(1))])
    assert [(event.name, event.node) for event in events] == [("TANH", 0), ("ADD", 1)]
    for precision, is_half in (("float64", False), ("float16", True)):
        with prepared(chain("TANH"), Part(Config("numpy", options={"precision": precision}))) as kernel:
            (output,) = run(kernel, [rows(1)])
        assert (output.dtype, (output == output.astype(np.float16)).all()) == (np.float32, is_half)


@pytest.mark.corpus
@pytest.mark.parametrize(
    "stem", ["okay_nabu", "trained_lstm", "recommendation_rnn_i10o100", "ocr_dr", "nmp", "face_landmark"]
)
def test_real_models_split_at_random_equal_the_undivided_run(stem):
    file = ModelFile.open(corpus.model(stem))
    count = len(file.read().subgraphs[0].nodes)
    nodes = tuple(np.flatnonzero(np.random.default_rng(0).random(count) < 0.5).tolist())
    with prepared(file, Part(Config("builtin"), nodes), Part(NUMPY)) as kernel:
        assert any(step.partition for step in kernel.executor.main.steps)
        for _ in range(2):
            kernel.reset()
            for ours, theirs in zip(
                run(kernel, sample(file)),
                stock_outputs(file, sample(file), "BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
                strict=True,
            ):
                assert np.linalg.norm(ours - theirs.astype(float)) <= 1e-4 * np.linalg.norm(theirs)
