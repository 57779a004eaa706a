import json

import numpy as np
import pytest

from edgeemulator import PhoneSpec
from edgehost.bench.entries import entries_of
from edgehost.bench.parcel import Parcel
from support import ray_cluster
from support.devices import run_edge
from support.phones import attached, virtual_phones


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "inputs").mkdir()
    np.save(tmp_path / "inputs/a.npy", np.random.default_rng(0).random((1, 8), np.float32))
    return tmp_path / "inputs"


@pytest.mark.phone
@pytest.mark.skipif(not ray_cluster.PACKAGES.exists(), reason=ray_cluster.MISSING)
def test_two_nodes_give_the_rows_of_direct_runs(model, inputs):
    command = ("bench", model, "--backend", "cpu,nnapi", "--inputs", inputs, "--runs", 5, "--json")
    with virtual_phones() as first, virtual_phones(PhoneSpec(api=28)) as second:
        done = ray_cluster.edge_on_cluster([first, second], *command)
        with attached(first):
            direct = run_edge(*command).json
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert sorted(facts["api"] for facts in report["devices"].values()) == [28, 35]
    assert (
        list(ray_cluster.rows_by_device(report).values())
        == [*ray_cluster.rows_by_device(direct).values()] * 2
    )


def test_a_parcel_brings_its_files_along(model, inputs):
    sent = model.read_bytes(), (inputs / "a.npy").read_bytes()
    parcel = Parcel.of(entries_of([model], {"inputs": str(inputs)}))
    model.unlink()
    with parcel.unpacked() as ((entry,), as_sent):
        with open(entry.model, "rb") as arrived, open(f"{entry.options.inputs}/a.npy", "rb") as sample:
            assert (arrived.read(), sample.read()) == sent
        assert entry.options.inputs != as_sent(entry.options.inputs) == str(inputs)
