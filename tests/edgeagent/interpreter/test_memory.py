from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent import Operator
from edgeagent.errors import InputError, NotAllocated, Unsupported
from edgeagent.interpreter.arena import ALIGNMENT, Lifetime, plan_arena
from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.memory import MemoryInfo, aligned_bytes
from edgeagent.model.file import ModelFile
from support.graphs import WIDTH, Picky, Sketch, assert_close, chain, rows


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 10), st.integers(0, 5)), max_size=25))
def test_tensors_that_are_alive_together_do_not_overlap(drawn):
    lives = [Lifetime(size, first, first + length) for size, first, length in drawn]
    offsets, total = plan_arena(lives)
    assert all(
        at % ALIGNMENT == 0 and at + life.size_bytes <= total for at, life in zip(offsets, lives, strict=True)
    )
    for (at, one), (other_at, other) in combinations(zip(offsets, lives, strict=True), 2):
        if one.first_step <= other.last_step and other.first_step <= one.last_step:
            assert at + one.size_bytes <= other_at or other_at + other.size_bytes <= at


def test_a_long_chain_needs_room_for_three_tensors():
    executor = Executor(chain(*["TANH"] * 50))
    executor.main.run([rows(64)])
    assert executor.memory_info() == MemoryInfo(arena_bytes=3 * rows(64).nbytes)


def test_weights_are_views_of_the_mapped_file(tmp_path):
    (tmp_path / "m.tflite").write_bytes(chain("dense").data)
    file = ModelFile.open(tmp_path / "m.tflite")
    graph = Executor(file).main
    graph.run([rows(1)])
    assert np.shares_memory(graph.read(graph.source.nodes[0].inputs[1]), np.frombuffer(file.data, np.uint8))


def test_dynamic_tensors_are_freed_after_their_last_use():
    held = []

    class Grow(Operator):
        def invoke(self, x):
            held.append(executor.memory_info().dynamic_bytes)
            return np.ones((1000, WIDTH))

    sketch = Sketch()
    last = sketch.input()
    for _ in range(5):
        last = sketch.node("CUSTOM:Grow", last)
    executor = Executor(sketch.finish(last), custom_ops={"Grow": Grow})
    executor.main.run([rows(1)])
    assert held == [0, 16_000, 16_000, 16_000, 16_000]


@pytest.mark.parametrize("delegated", [False, True])
def test_tensors_can_live_in_the_users_buffers(delegated):
    with Executor(chain("TANH", "LOGISTIC")) as executor:
        if delegated:
            executor.add_delegate(Picky("LOGISTIC"))
        graph = executor.main
        source, target = aligned_bytes(16).view(np.float32), aligned_bytes(16).view(np.float32)
        graph.set_buffer(graph.source.inputs[0], source)
        graph.set_buffer(graph.source.outputs[0], target)
        graph.allocate()
        source[:] = rows(1)[0]
        graph.invoke()
        assert_close([target], [1 / (1 + np.exp(-np.tanh(source)))])


def test_a_buffer_is_checked_and_checked_again_after_a_resize():
    graph = Executor(chain("dense")).main
    (output,) = graph.source.outputs
    with pytest.raises(InputError, match="multiple of 64"):
        graph.set_buffer(output, aligned_bytes(64)[4:])
    with pytest.raises(InputError, match="writable"):
        graph.set_buffer(output, bytes(64))
    with pytest.raises(InputError, match="constant"):
        graph.set_buffer(graph.source.nodes[0].inputs[1], aligned_bytes(64))
    graph.set_buffer(output, aligned_bytes(36)[4:], check_alignment=False)
    graph.run([rows(2)])
    with pytest.raises(InputError, match=r"has 32 bytes, but its shape \[3, 4\] needs 48"):
        graph.run([rows(3)])


def test_memory_can_be_released_between_runs_and_state_survives():
    released, kept = (Executor(chain("remember")) for _ in range(2))
    for executor in (released, kept):
        executor.main.run([rows(1)])
    assert released.memory_info().arena_bytes > 0
    released.release_memory()
    assert released.memory_info() == MemoryInfo(variable_bytes=16)
    with pytest.raises(NotAllocated):
        released.main.invoke()
    assert_close(released.main.run([rows(1, 1)]), kept.main.run([rows(1, 1)]))


def test_a_shape_too_large_for_any_memory_is_refused():
    with pytest.raises(Unsupported, match="bytes"):
        Executor(chain("TANH", shape=(2**30, 2**30))).main.allocate()
