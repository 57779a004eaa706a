"""Planting random faults in a real model, one at a time, and seeing what `diagnose` makes of each."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgeagent.arrays import to_array
from edgeagent.model.cut import shared_cutter
from edgeagent.model.write import write_model
from edgehost.diagnose.command import Diagnosis
from edgehost.job import Job
from edgehost.options import Options
from edgehost.verify import Checker
from support.faults import FaultyDevice, Plant, planted

COUNTED_ERROR = 0.01
COUNTED_STEPS = 3


@dataclass
class Outcome:
    plant: Plant | None  # None for the run with nothing planted.
    verdict: str
    culprits: list[int]
    trials: int
    allowed_trials: float  # Infinite for a quantised model, where every node is tried.

    @property
    def is_caught(self):
        return self.verdict == "wrong"

    @property
    def is_traced(self):
        return self.culprits == [self.plant.node]


def campaign(device, path, count, seed, backend="gpu:fp32", base="builtin"):
    """The outcome with no fault, then those of `count` faults that are large enough to count."""
    job = Job.load(path, Options(backend=backend, fresh=True))
    graph = job.graph.subgraphs[0]
    random = np.random.default_rng(seed)
    is_quantized = any(tensor.dtype in ("int8", "uint8") for tensor in graph.tensors)
    allowed_trials = math.inf if is_quantized else 2 * math.log2(len(graph.nodes)) + 6
    with Checker(job) as checker:

        def diagnose(*plants):
            (result,) = Diagnosis(checker).run(FaultyDevice(device, *plants, base=base)).results
            culprits = [culprit["node"] for culprit in result.culprits or ()]
            return Outcome(
                plants[0] if plants else None, result.verdict, culprits, result.trials, allowed_trials
            )

        yield diagnose()
        clean = _stock(job, job.graph)
        # The real GPU refuses the GATHER by which channels are swapped.
        plants = [plant for plant in _possible_plants(job) if base or plant.kind != "swap"]
        for place in random.permutation(len(plants)):
            if count and _counts(job, plants[place], clean):
                count -= 1
                yield diagnose(plants[place])


def _possible_plants(job):
    cutter, plants = shared_cutter(job.model), []
    for number, node in enumerate(cutter.graph.nodes):
        tensor = cutter.graph.tensors[node.outputs[0]]
        if (
            number not in cutter.constant_nodes
            and tensor.dtype in ("float32", "int8", "uint8")
            and tensor.shape
        ):
            kinds = (
                ["zeros", "scale"]
                + ["swap"] * (tensor.shape[-1] > 1)
                + ["zero_point"] * (tensor.dtype != "float32")
            )
            plants += [Plant(number, kind) for kind in kinds]
    return plants


def _counts(job, plant, clean):
    """By stock LiteRT alone, and so whatever limits edge has."""
    graph = job.graph.subgraphs[0]
    own = graph.nodes[plant.node].outputs[0]
    faulty = _stock(job, planted(job.graph, [plant]))
    for right, wrong in zip(clean, faulty, strict=True):
        if graph.tensors[own].dtype != "float32":
            steps = np.abs(right.get_tensor(own).astype(int) - wrong.get_tensor(own))
            # A zero point that is wrong by 3 moves its node by no more, yet it is one of the faults to catch.
            if steps.max() > COUNTED_STEPS or (
                plant.kind == "zero_point" and np.median(steps) == COUNTED_STEPS
            ):
                return True
            continue
        for index in graph.outputs:
            wanted, found = (side.get_tensor(index).astype(float) for side in (right, wrong))
            if np.linalg.norm(found - wanted) > COUNTED_ERROR * np.linalg.norm(wanted):
                return True
    return False


def _stock(job, model):
    """For each sample, an interpreter that has run it."""
    content, interpreters = bytes(write_model(model).data), []
    for sample in job.samples.items:
        with warnings.catch_warnings(action="ignore"):
            interpreter = Interpreter(
                model_content=content,
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=True,
            )
        interpreter.allocate_tensors()
        for port, value in zip(job.signature.inputs, sample.values, strict=True):
            interpreter.set_tensor(port.index, to_array(value))
        interpreter.invoke()
        interpreters.append(interpreter)
    return interpreters
