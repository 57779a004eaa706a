"""What the LiteRT binding adds to a call, on a model of one node. Times are CPU time, the best of 15 rounds.

python benchmarks/litert_calls.py
"""

import time
import timeit
from collections.abc import Callable

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edgeagent.arrays import to_value
from edgeagent.delegates import Environment
from edgeagent.delegates.litert import LiteRtDelegate
from edgeagent.model.graph import Model, Node, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeagent.plan import Config

MAX_ADDED_US = 2


def best_us(function: Callable[[], object], calls: int = 20_000) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=calls, repeat=15)) / calls * 1e6


def main() -> int:
    tensors = [Tensor(name, "float32", (4,)) for name in "xy"]
    model = write_model(
        Model([Subgraph(tensors, [Node("ADD", (0, 0), (1,), schema.AddOptionsT())], (0,), (1,))])
    )
    array = np.ones(4, np.float32)
    values = [to_value(array)]
    delegate = LiteRtDelegate(Config("cpu"), Environment())
    stock = Interpreter(model_content=bytes(model.data))
    stock.allocate_tensors()

    def run_stock() -> None:
        stock.set_tensor(0, array)
        stock.invoke()
        stock.get_tensor(1)

    with delegate.prepare(model) as kernel:
        times_us = {
            "bare ctypes call": best_us(kernel._bind().run),
            "invoke": best_us(kernel.invoke),
            "write, invoke and read": best_us(lambda: kernel.run(values)),
            "the same in the stock interpreter": best_us(run_stock),
            "prepare and close": best_us(lambda: delegate.prepare(model).close(), 50),
        }
    for name, time_us in times_us.items():
        print(f"{name:36}{time_us:8.2f} µs")
    return int(times_us["invoke"] - times_us["bare ctypes call"] > MAX_ADDED_US)


if __name__ == "__main__":
    raise SystemExit(main())
