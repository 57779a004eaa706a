"""The real drivers' cache files, which give wrong results when they are stale or damaged."""

import multiprocessing

import pytest

from edgeagent.model.file import ModelFile
from edgeagent.model.write import save_model, write_model
from support.classic import assert_right, run_once, sample
from support.litert import delegate, on_gpu
from support.models import dense_model

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("backend", ["cpu", "gpu:fp32"])]


def status_of_right_run(backend, cache, model):
    outputs, evidence = on_gpu(lambda: run_once(delegate(backend, cache), model, sample(model)))
    assert_right(outputs, model, sample(model))
    return evidence.cache


def test_other_weights_under_the_same_name(backend, tmp_path):
    statuses = []
    for seed in (0, 0, 1, 0):
        save_model(dense_model(seed), tmp_path / "m.tflite")
        statuses.append(
            status_of_right_run(backend, tmp_path / "cache", ModelFile.open(tmp_path / "m.tflite"))
        )
    assert statuses == ["miss", "hit", "miss", "hit"]


@pytest.mark.parametrize("damage", ["flip", "truncate"])
def test_a_damaged_file_is_rebuilt(backend, tmp_path, damage):
    model = write_model(dense_model(width=64))
    status_of_right_run(backend, tmp_path, model)
    (path,) = tmp_path.glob("*/*.bin")
    data = bytearray(path.read_bytes())
    if damage == "flip":
        data[len(data) // 2] ^= 0x40
    else:
        del data[len(data) // 2 :]
    path.write_bytes(data)
    assert [status_of_right_run(backend, tmp_path, model) for _ in range(2)] == ["read error", "hit"]


def test_writers_at_once(backend, tmp_path):
    model = write_model(dense_model(width=64))

    def race():
        context = multiprocessing.get_context("fork")
        barrier, results = context.Barrier(3), context.SimpleQueue()

        def write():
            prepared = delegate(backend, tmp_path)
            barrier.wait()
            results.put(run_once(prepared, model, sample(model)))

        for _ in range(3):
            context.Process(target=write).start()
        return [results.get() for _ in range(3)]

    results = on_gpu(race)
    for outputs, _ in results:
        assert_right(outputs, model, sample(model))
    assert sorted(evidence.cache for _, evidence in results) == ["hit", "hit", "miss"]


def test_a_cache_that_cannot_be_written_does_not_fail_the_run(backend, tmp_path):
    (tmp_path / "file").touch()
    assert status_of_right_run(backend, tmp_path / "file", write_model(dense_model())) == "write error"
