import sys

import pytest

from edgeagent import Interpreter
from edgeagent.cache.serialization import entry_name, fingerprint, nodes_key, parse_nodes
from edgeagent.delegates import Environment, create_delegate
from edgeagent.delegates.compiling import CompilingDelegate
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from support.graphs import WIDTH, assert_close, chain, infer, rows, stock

MODEL = chain("dense", "TANH", "dense", shape=(1, WIDTH))


class Dense(CompilingDelegate):
    """Its program is the partition itself, so one that is stale or damaged shows in the outputs."""

    def __init__(self, cache):
        super().__init__(Config("dense"), Environment(cache=cache))
        self.work = []

    def choose_nodes(self, model, subgraph):
        self.work.append("choose")
        return {n for n, node in enumerate(model.read().subgraphs[subgraph].nodes) if node.op != "TANH"}

    def compile(self, model):
        self.work.append("compile")
        return bytes(model.data)

    def load(self, model, signature, program):
        return create_delegate(Config("builtin")).prepare(ModelFile(program), signature)


def run(cache, model=MODEL):
    delegate = Dense(cache)
    with Interpreter(model_content=model.data, experimental_delegates=[delegate], backend="numpy") as ours:
        assert_close(infer(ours, [rows(1)]), infer(stock(model), [rows(1)]))
        return ours.evidence.cache, delegate.work


def test_a_second_start_neither_chooses_nor_compiles(tmp_path):
    assert run(None)[0] == ""
    assert run(tmp_path) == ("miss", ["choose", "compile", "compile"])
    assert run(tmp_path) == ("hit", [])
    assert run(tmp_path, chain("dense", "dense", "TANH", shape=(1, WIDTH))) == ("miss", ["choose", "compile"])


def test_the_node_list_has_tflites_name(tmp_path):
    assert Dense(tmp_path).supported_nodes(MODEL) == {0, 2}
    (path,) = tmp_path.glob("*/*.bin")
    tensors = MODEL.read().subgraphs[0].tensors
    sizes = [len(tensor.data) if tensor.data else 4 * WIDTH for tensor in tensors]
    token = path.parent.name
    assert path.name == entry_name(token, fingerprint(token, nodes_key("dense"), sizes))
    assert parse_nodes(path.read_bytes()) == [0, 2]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_damaged_entries_are_made_again(tmp_path, damage):
    run(tmp_path)
    for path in tmp_path.glob("*/*.bin"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(tmp_path)[0] for _ in range(2)] == ["read error", "hit"]


def test_a_cache_that_cannot_be_written_fails_no_run(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file")[0] == "write error"


def test_without_pyfarmhash_every_start_is_a_miss(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setitem(sys.modules, "farmhash", None)
    status, work = run(tmp_path)
    assert (status, work.count("compile")) == ("miss", 2)
