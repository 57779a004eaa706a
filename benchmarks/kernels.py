"""The numpy kernels against LiteRT's reference kernels, on one thread, over the corpus's real models.

    EDGE_CORPUS=... python benchmarks/kernels.py

Times are the least CPU time of several inferences. Exits with 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Read when numpy is imported.

import csv
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgeagent.interpreter.executor import Executor
from edgeagent.kernels import OPERATORS, build_kernel
from edgeagent.kernels.quantization import is_quantized
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Tensor

MIN_REFERENCE_MS = 10
TARGET_SPEEDUPS = {"float": 5, "integer": 3}
BUILT_NODES = 10_000


def least_ms(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return min(times) * 1000


def real_models(corpus: Path) -> list[Path]:
    with open(corpus / "MANIFEST.tsv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    paths = [corpus / row["path"] for row in rows if row["kind"] == "real" and row["runs"] == "yes"]
    return [path for path in paths if path.suffix == ".tflite"]


def kind_of(model: Model) -> str:
    """A model counts as integer if it has any quantised tensor, so dynamic-range models do."""
    tensors = (tensor for graph in model.subgraphs for tensor in graph.tensors)
    return "integer" if any(map(is_quantized, tensors)) else "float"


def sample(tensor: Tensor) -> np.ndarray:
    values = np.random.default_rng(0).random(tensor.shape)
    return np.asarray(values * 127 if is_quantized(tensor) else values).astype(tensor.dtype)


def times_ms(path: Path, model: Model) -> tuple[float, float] | None:
    """The reference's time and ours; None if the reference is too quick or lacks a custom operator."""
    graph = model.subgraphs[0]
    if any(node.op.startswith("CUSTOM:") and "TFLite" not in node.op for node in graph.nodes):
        return None
    inputs = [sample(graph.tensors[index]) for index in graph.inputs]
    reference = Interpreter(
        str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF, num_threads=1
    )
    reference.allocate_tensors()

    def run_reference() -> None:
        for index, array in zip(graph.inputs, inputs, strict=True):
            reference.set_tensor(index, array)
        reference.invoke()

    reference_ms = least_ms(run_reference, 4)
    if reference_ms < MIN_REFERENCE_MS:
        return None
    ours = Executor(ModelFile.open(path)).entry(0)
    return reference_ms, least_ms(lambda: ours.run(inputs), 10)


def building_ms(model: Model) -> float:
    """The time to build kernels for `BUILT_NODES` nodes like this model's."""
    graph = model.subgraphs[0]
    nodes = [node for node in graph.nodes if node.op in OPERATORS]
    return (
        least_ms(lambda: [build_kernel(node, graph.tensors) for node in nodes], 5) * BUILT_NODES / len(nodes)
    )


def main() -> int:
    speedups: dict[str, list[float]] = {kind: [] for kind in TARGET_SPEEDUPS}
    building = []
    for path in real_models(Path(os.environ["EDGE_CORPUS"])):
        model = ModelFile.open(path).read()
        if times := times_ms(path, model):
            reference_ms, numpy_ms = times
            speedups[kind_of(model)].append(reference_ms / numpy_ms)
            building.append(building_ms(model))
            print(
                f"{path.stem:46} {kind_of(model):8} reference {reference_ms:6.1f} ms"
                f"  numpy {numpy_ms:5.1f} ms  {reference_ms / numpy_ms:4.1f}x"
            )
    means = {kind: geometric_mean(values) for kind, values in speedups.items()}
    for kind, mean in means.items():
        print(f"{kind}: {mean:.1f}x over {len(speedups[kind])} models (target {TARGET_SPEEDUPS[kind]}x)")
    print(f"building {BUILT_NODES:,} kernels: {min(building):.0f} to {max(building):.0f} ms")
    return int(any(mean < TARGET_SPEEDUPS[kind] for kind, mean in means.items()))


if __name__ == "__main__":
    sys.exit(main())
