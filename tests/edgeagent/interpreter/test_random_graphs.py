"""Random graphs give what stock LiteRT gives, however their nodes are divided."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent import Interpreter
from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import prepare_plan
from edgeagent.interpreter.executor import Executor
from edgeagent.plan import Config, Part, Plan
from support.graphs import Picky, assert_close, graphs, infer, rows, stock


def samples(file):
    """Several, so that state and reused memory show. The batch changes where the model allows."""
    is_fixed = file.signature().inputs[0].shape_signature[0] != -1
    return [
        [rows(2 if is_fixed else count, seed), rows(2 if is_fixed else count, seed + 9)]
        for seed, count in enumerate((1, 3, 3))
    ]


def node_numbers(file):
    return range(len(file.read().subgraphs[0].nodes))


@settings(max_examples=60)
@given(graphs())
def test_numpy_matches_stock(file):
    ours, theirs = Interpreter(model_content=file.data, backend="numpy"), stock(file)
    for inputs in samples(file):
        assert_close(infer(ours, inputs), infer(theirs, inputs))


@settings(max_examples=40)
@given(graphs(), st.permutations(["builtin", "numpy", "cpu"]), st.data())
def test_a_mixed_plan_equals_the_undivided_run(file, backends, data):
    owners = {number: data.draw(st.integers(0, 2)) for number in node_numbers(file)}
    parts = [Part(Config(backends[n]), tuple(node for node in owners if owners[node] == n)) for n in (0, 1)]
    theirs = stock(file)
    with prepare_plan(Plan(file.sha256, (*parts, Part(Config(backends[2])))), file) as kernel:
        for inputs in samples(file):
            outputs = kernel.run([to_value(array) for array in inputs])
            assert_close(map(to_array, outputs), infer(theirs, inputs))


@settings(max_examples=30)
@given(graphs(), st.booleans(), st.data())
def test_delegates_in_turn_equal_the_undivided_run(file, dynamic, data):
    theirs = stock(file)
    with Executor(file) as executor:
        for _ in range(2):
            wanted = [number for number in node_numbers(file) if data.draw(st.booleans())]
            executor.add_delegate(Picky(*wanted, "TANH", "SUB", dynamic=dynamic))
        for inputs in samples(file):
            assert_close(executor.main.run(inputs), infer(theirs, inputs))


@settings(max_examples=40)
@given(graphs())
def test_live_tensors_never_share_memory(file):
    graph = Executor(file).main
    graph.run(samples(file)[1])
    homes, steps = graph._memory.homes, graph.steps
    for position, step in enumerate(steps):
        written = {
            *graph.source.inputs,
            *(index for earlier in steps[: position + 1] for index in earlier.outputs),
        }
        wanted = {
            *graph.source.inputs,
            *graph.source.outputs,
            *(index for later in steps[position:] for index in later.inputs),
        }
        live = (written & wanted).union(step.outputs) & homes.keys()
        for output in live.intersection(step.outputs):
            assert not any(np.shares_memory(homes[output], homes[other]) for other in live - {output})


@settings(max_examples=15)
@given(graphs())
def test_every_intermediate_tensor_can_be_kept(file):
    ours = Interpreter(model_content=file.data, backend="numpy", experimental_preserve_all_tensors=True)
    theirs = stock(file, experimental_preserve_all_tensors=True)
    for interpreter in (ours, theirs):
        infer(interpreter, samples(file)[1])
    graph = file.read().subgraphs[0]
    for index in (index for node in graph.nodes for index in node.outputs):
        if graph.tensors[index].dtype != "resource":
            assert_close([ours.get_tensor(index)], [theirs.get_tensor(index)])
