"""Reading and converting SavedModels, beside TensorFlow and OpenVINO.

    make tensorflow
    .venv/bin/python benchmarks/savedmodel.py FOLDER [--openvino PYTHON]

FOLDER keeps the Keras models and the official converter's results between runs. Exits 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "tests")])

from support import tensorflow

# The size of an image, or the length of a sequence. The official converter refuses an LSTM's dynamic batch.
MODELS = {
    224: ["mobilenet_v2", "mobilenet_v3", "efficientnet", "resnet50"],
    64: ["transformer", "lstm_fixed"],
}
PROCESS_RUNS = 3
INFERENCE_S = 4.0

# Each reader touches every variable's values.
READ_OURS = """import sys; from edgehost.savedmodel import read_variables
[array.max() for array in read_variables(sys.argv[1]).values() if array.dtype != object]"""
READ_TENSORFLOW = """import sys, tensorflow as tf
reader = tf.train.load_checkpoint(sys.argv[1] + "/variables/variables")
[reader.get_tensor(key) for key in reader.get_variable_to_shape_map()]"""
READ_OPENVINO = """import sys, openvino
model = openvino.Core().read_model(sys.argv[1])
[node.data.max() for node in model.get_ops() if node.get_type_name() == "Constant" and node.data.size]"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(label, *command):
    """The best of a few whole processes. Linux counts this process's size in a child's, so it is kept small."""
    runs = []
    for _ in range(PROCESS_RUNS):
        start = time.perf_counter()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | tensorflow.SETTINGS, **silent)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{label} failed: {command}")
        runs.append(
            Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        )
    best = Cost(*map(min, zip(*runs, strict=True)))
    print(f"{label:<22} {best.wall_s:6.2f} s wall {best.cpu_s:6.2f} s CPU {best.peak_mb:6.0f} MB")
    return best


def target(label, figure, is_met):
    print(f"  {label}: {figure} ({'met' if is_met else 'MISSED'})")
    return is_met


def speedup(label, ours, theirs, wanted):
    wall, cpu = theirs.wall_s / ours.wall_s, theirs.cpu_s / ours.cpu_s
    return target(f"{label}, at least {wanted}x", f"{wall:.1f}x wall, {cpu:.1f}x CPU", wall >= wanted)


def whole_processes(model, openvino):
    ours = cost("read: edge", sys.executable, "-c", READ_OURS, model)
    yield speedup(
        "reading", ours, cost("read: TensorFlow", tensorflow.python(), "-c", READ_TENSORFLOW, model), 10
    )
    if openvino:
        yield speedup("reading", ours, cost("read: OpenVINO", openvino, "-c", READ_OPENVINO, model), 2)
    else:
        print("read: OpenVINO is not measured without --openvino")
    scratch = model.with_name("scratch.tflite")
    ours = cost("convert: edge", Path(sys.executable).with_name("edge"), "convert", model, "-o", scratch)
    theirs = cost("convert: TensorFlow", *tensorflow.command("official_convert", model, scratch))
    yield speedup("converting", ours, theirs, 5)
    yield target(
        "memory, at most half", f"{ours.peak_mb / theirs.peak_mb:.2f}", ours.peak_mb <= theirs.peak_mb / 2
    )


def results(model):
    """Both converters' files take turns on stock LiteRT, with one thread, timed in CPU time."""
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter

    from edgehost.savedmodel import convert
    from support import recorded

    ours, theirs = model.with_suffix(".edge.tflite"), model.with_suffix(".official.tflite")
    convert(model, ours)
    if not theirs.exists():
        tensorflow.run("official_convert", model, theirs)
    calls = recorded.calls(model)
    runners = [
        Interpreter(str(file), num_threads=1).get_signature_runner("serving_default")
        for file in (ours, theirs)
    ]
    error = max(
        np.abs(runners[0](**inputs)[name] - expected).max() / np.abs(expected).max()
        for _, inputs, outputs in calls
        for name, expected in outputs.items()
    )
    times_ms = [], []
    end = time.monotonic() + INFERENCE_S
    while time.monotonic() < end or len(times_ms[0]) < 30:
        for runner, times in zip(runners, times_ms, strict=True):
            start = time.thread_time()
            runner(**calls[0][1])
            times.append(1e3 * (time.thread_time() - start))
    medians = [statistics.median(times) for times in times_ms]
    print(f"{model.name}: {medians[0]:.2f} ms, against the official converter's {medians[1]:.2f} ms")
    yield target("error, at most 1e-4 of the largest output", f"{error:.1e}", error <= 1e-4)
    yield target("time, at most 1.05x", f"{medians[0] / medians[1]:.2f}x", medians[0] <= 1.05 * medians[1])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--openvino", metavar="PYTHON", help="a Python that has the package openvino")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    for size, names in MODELS.items():
        if missing := [name for name in names if not (folder / f"{name}.pickle").exists()]:
            tensorflow.run("keras_models", folder, size, *missing)
    met = list(whole_processes(folder / "resnet50", arguments.openvino))
    met += [is_met for names in MODELS.values() for name in names for is_met in results(folder / name)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
