"""The cache files that Google's NNAPI delegate writes, and the guard around them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from edgeagent.cache.serialization import Partition, entry_name, fingerprint, nodes_key, parse_nodes
from edgeagent.delegates.classic.api import load_runtime
from edgeagent.delegates.classic.native import CacheFolder
from edgeagent.delegates.classic.nnapi import Nnapi
from edgeagent.delegates.classic.program import Program
from edgeagent.delegates.classic.session import Session
from edgeagent.model.graph import SignatureDef
from edgeagent.model.write import write_model
from edgeagent.plan import Config
from support import classic
from support.classic import (
    assert_right,
    conv_model,
    delegate,
    run,
    run_once,
    sample,
    with_nnapi,
)
from support.models import dense_model


@pytest.fixture
def environment(tmp_path):
    return classic.environment(tmp_path, cache=tmp_path / "cache")


def cached_run(environment, model, backend="nnapi", **options):
    """Checks the outputs, and gives the cache's status."""
    outputs, evidence = with_nnapi(
        lambda: run_once(delegate(environment, backend, **options), model, sample(model))
    )
    assert_right(outputs, model, sample(model))
    assert (evidence.nodes, evidence.refusals) == ([0, 1, 4], [])
    return evidence.cache


def node_list(environment):
    (path,) = environment.cache.glob("*/*.bin")
    return path


def driver_files(environment):
    return sorted(environment.cache.glob("*/" + "[0-9a-f]" * 64))


def live_tensor_bytes(environment, model):
    """As a delegate sees them: with the kernels prepared, and so with their temporaries."""
    with (
        closing(Program(load_runtime(environment), model)) as program,
        closing(Session(program, 1)) as session,
    ):
        session.allocate(model.signature())
        context = session.subgraphs[0].context
        return [context.tensors[index].bytes for index in range(context.tensors_size)]


@pytest.mark.parametrize("name", ["", "standin-npu"])
def test_our_fingerprints_are_the_names_that_the_delegate_writes(environment, model, name):
    cached_run(environment, model, f"nnapi:{name}".rstrip(":"))
    path = node_list(environment)
    token, sizes = path.parent.name, live_tensor_bytes(environment, model)
    assert len(sizes) > len(model.read().subgraphs[0].tensors)
    assert path.name == entry_name(token, fingerprint(token, nodes_key(f"nnapi_{name}"), sizes))
    assert parse_nodes(path.read_bytes()) == [0, 1, 4]

    dense = model.read().subgraphs[0].nodes[4]
    partition = Partition(
        [4], [sizes[index] for index in dense.inputs], [sizes[index] for index in dense.outputs]
    )
    driver_token = fingerprint(token, "nnapi_", sizes, partition).to_bytes(8, "little") * 4
    assert driver_token.hex() in [file.name for file in driver_files(environment)]


def test_a_second_run_hits_unless_caching_is_off(environment, model):
    assert cached_run(environment, model, caching="false") == ""
    assert not environment.cache.exists()
    assert [cached_run(environment, model) for _ in range(2)] == ["miss", "hit"]


def test_unguarded_the_cache_serves_another_models_weights(environment, model, tmp_path):
    """So the tests of the guard can fail."""

    def unguarded_run(model):
        create = Nnapi(Config("nnapi"), environment).create
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Nnapi, "create", lambda *_: create(CacheFolder(tmp_path, "token")))
            return run_once(delegate(classic.environment(tmp_path), "nnapi"), model, sample(model))[0]

    with_nnapi(lambda: unguarded_run(model))
    assert_right(with_nnapi(lambda: unguarded_run(write_model(conv_model(seed=1)))), model, sample(model))


def test_other_weights_miss(environment, model):
    cached_run(environment, model)
    assert cached_run(environment, write_model(conv_model(seed=1))) == "miss"


@pytest.mark.parametrize("is_node_list", [True, False])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:6], lambda data: data[:7] + bytes([data[7] ^ 0x40]) + data[8:]]
)
def test_a_truncated_or_flipped_file_is_rebuilt(environment, model, is_node_list, damage):
    cached_run(environment, model)
    path = node_list(environment) if is_node_list else driver_files(environment)[0]
    path.write_bytes(damage(path.read_bytes()))
    assert [cached_run(environment, model) for _ in range(2)] == ["read error", "hit"]


def test_two_writers_at_once(environment, model):
    def write_twice():
        def write(_):
            return run_once(delegate(environment, "nnapi"), model, sample(model))

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(write, range(2)))

    results = with_nnapi(write_twice)
    assert sorted(evidence.cache for _, evidence in results) == ["hit", "miss"]
    for outputs, _ in results:
        assert_right(outputs, model, sample(model))


def test_an_unwritable_cache_costs_nothing_else(environment, model):
    environment.cache.touch()
    assert cached_run(environment, model) == "write error"


def test_each_shape_has_its_own_entry(environment, model):
    def statuses():
        with delegate(environment, "nnapi").prepare(model) as kernel:
            found = [kernel.evidence.cache]
            for batch in (2, 1, 2):
                run(kernel, [np.zeros((batch, 8, 8, 4), np.float32)])
                found.append(kernel.evidence.cache)
        return found

    assert with_nnapi(statuses) == ["miss", "miss", "hit", "hit"]


def test_twin_subgraphs_keep_their_own_weights(environment):
    graph, twin = dense_model(seed=0), dense_model(seed=1)
    graph.subgraphs += twin.subgraphs
    graph.signatures.append(SignatureDef("twin", 1, {"x": 0}, twin.signatures[0].outputs))
    model, alone = write_model(graph), write_model(twin)

    def run_twin():
        with delegate(environment, "nnapi").prepare(model, "twin") as kernel:
            return run(kernel, sample(alone))

    assert_right(with_nnapi(run_twin), alone, sample(alone))
