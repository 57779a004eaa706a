"""What the interpreter itself costs: a delegated call, a large graph, and a call over the link.

    python benchmarks/interpreter.py [--device SERIAL]

Exits 1 if a target is missed. Local figures are CPU time; those of the link are wall-clock medians.
"""

import argparse
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator

import numpy as np

import edgeagent
import edgehost
from edgeagent.delegates import Delegate, Environment, Kernel
from edgeagent.interpreter.executor import Executor
from edgeagent.model.file import ModelFile
from edgeagent.model.schema import schema
from edgeagent.plan import Config

MAX_OVERHEAD_US = 2.0
MAX_LARGE_GRAPH_S = 1.0
MAX_GROWTH = 1.5  # Of the cost per node, from 10,000 nodes to 40,000.
MAX_LINK_RATIO = 2.0
WIDTH = 8

Finding = tuple[str, bool]


def ladder(node_count: int) -> bytes:
    """Dense layers, activations and skip connections, in equal numbers."""
    builder = edgeagent.GraphBuilder()
    last = skip = builder.add_input("input", shape=(1, WIDTH))
    for number in range(node_count):
        output = builder.add_tensor(f"layer{number}", shape=(1, WIDTH))
        if number % 3 == 0:
            weights = builder.add_constant(f"weights{number}", np.eye(WIDTH, dtype=np.float32))
            builder.add_node(
                "FULLY_CONNECTED", [last, weights, -1], [output], schema.FullyConnectedOptionsT()
            )
            skip = last
        elif number % 3 == 1:
            builder.add_node("TANH", [last], [output])
        else:
            builder.add_node("ADD", [last, skip], [output], schema.AddOptionsT())
        last = output
    builder.set_outputs([last])
    return bytes(builder.build().data)


class AllButActivations(Delegate):
    """Splits a ladder as finely as it can be split. It is only previewed, so no driver's time is counted."""

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        return {number for number in range(model.node_count) if number % 3 != 1}

    def prepare(self, model: ModelFile, signature: str | None = None) -> Kernel:
        raise NotImplementedError


def best_cpu_s(action: Callable[[], object], calls: int, repeats: int) -> float:
    # `timeit` turns the garbage collector off, which users do not.
    timer = timeit.Timer(action, "import gc; gc.enable()", time.process_time)
    return min(timer.repeat(repeats, calls)) / calls


def delegated_call() -> Iterator[Finding]:
    interpreter = edgeagent.Interpreter(model_content=ladder(1))
    interpreter.allocate_tensors()
    bare = interpreter._session.kernel._call.run  # type: ignore[attr-defined]
    bare_us, ours_us = (best_cpu_s(call, 50_000, 7) * 1e6 for call in (bare, interpreter.invoke))
    yield (
        f"invoke() {ours_us:.2f} us, the bare ctypes call {bare_us:.2f} us",
        ours_us - bare_us <= MAX_OVERHEAD_US,
    )


def large_graph_s(node_count: int) -> float:
    content = ladder(node_count)

    def load_plan_and_partition() -> None:
        executor = Executor(ModelFile(content))
        executor.main.allocate()
        executor.preview(AllButActivations(Config("preview"), Environment()))

    return best_cpu_s(load_plan_and_partition, 1, 3)


def large_graphs() -> Iterator[Finding]:
    small_s, large_s = large_graph_s(10_000), large_graph_s(40_000)
    yield f"10,000 nodes load, plan and partition in {small_s:.2f} s", small_s < MAX_LARGE_GRAPH_S
    growth = large_s / small_s / 4
    yield f"40,000 nodes take {large_s:.2f} s, {growth:.2f} times as much for each", growth <= MAX_GROWTH


def remote_call(device: str) -> Iterator[Finding]:
    with edgehost.connect(device) as phone:
        interpreter = phone.interpreter(model_content=ladder(1))
        interpreter.allocate_tensors()
        payload = [bytes(4 * WIDTH)]
        times_us: tuple[list[float], list[float]] = [], []
        for _ in range(2000):
            for call, times in zip(
                (lambda: phone.link.call("agent.ping", payload), interpreter.invoke), times_us, strict=True
            ):
                times.append(timeit.timeit(call, number=1) * 1e6)
    echo_us, ours_us = map(statistics.median, times_us)
    text = (
        f"invoke() on {device} {ours_us:.0f} us, a bare echo {echo_us:.0f} us: {ours_us / echo_us:.2f} times"
    )
    yield text, ours_us <= MAX_LINK_RATIO * echo_us


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="Also time a remote invoke() on this device.")
    device = parser.parse_args().device
    findings = [*delegated_call(), *large_graphs(), *(remote_call(device) if device else ())]
    for text, is_met in findings:
        print("ok    " if is_met else "MISSED", text)
    sys.exit(not all(is_met for _, is_met in findings))


if __name__ == "__main__":
    main()
