"""Feeds both models the same seeded inputs, and judges the difference."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.errors import InputError, Unsupported
from edgehost.job import Job
from edgehost.options import Options
from edgehost.savedmodel.conversion import Conversion
from edgehost.savedmodel.locate import graph_file
from edgehost.verify.child import Child
from edgehost.verify.reference import Reference
from edgehost.verify.roles import is_random
from edgehost.verify.runs import Feed, Run

MAX_RELATIVE_L2 = {"float32": 1e-4, "float16": 2e-2, "int8": 2e-1}  # By the type of the weights.
DYNAMIC_BATCH, DYNAMIC_SIZE = (
    2,
    32,
)  # What is fed along the first axis, and along others, if they are dynamic.
_SCRIPT = Path(__file__).with_name("original.py")


@dataclass
class Check:
    signature: str
    verdict: str  # pass, imprecise, wrong or inconclusive.
    reason: str
    relative_l2: float | None = None


def tensorflow_python(given: str | None) -> str:
    if given is None and find_spec("tensorflow") is None:
        raise InputError(
            "--verify needs TensorFlow. Install it, or name a Python that has it with --tensorflow."
        )
    return given or sys.executable


def verify(conversion: Conversion, python: str) -> list[Check]:
    with closing(Child(None)) as child, tempfile.TemporaryDirectory() as scratch:
        return [_check(conversion, key, python, child, Path(scratch)) for key in _distinct(conversion)]


def _distinct(conversion: Conversion) -> list[str]:
    """One signature for each subgraph."""
    model = Job.load(conversion.output, Options()).model
    return list({found.subgraph: found.key for found in reversed(model.signature_defs)}.values())[::-1]


def _check(conversion: Conversion, key: str, python: str, child: Child, scratch: Path) -> Check:
    job = _job(conversion, key)
    nodes = job.graph.subgraphs[job.signature.subgraph].nodes
    if any(is_random(job.graph, node) for node in nodes):
        return Check(key, "inconclusive", "it draws random numbers")
    reference = Reference(job.model, key, child)
    feed = Feed(job.samples.items[:1] if reference.has_state else job.samples.items)
    try:
        expected = _run_original(conversion, job, feed, python, scratch)
    except Unsupported as error:
        return Check(key, "inconclusive", str(error))
    try:
        actual = reference.run(feed)
    except Unsupported as error:
        return Check(key, "inconclusive" if conversion.flex else "wrong", str(error))
    errors = {
        port.alias: max(_relative_l2(a[position], b[position]) for a, b in zip(expected, actual, strict=True))
        for position, port in enumerate(job.signature.outputs)
    }
    worst, limit = max(errors, key=errors.__getitem__), MAX_RELATIVE_L2[conversion.weights]
    if reference.has_half_weights:  # So has a mixed-precision model, whose original rounds at every step.
        limit = max(limit, MAX_RELATIVE_L2["float16"])
    figure = errors[worst] if math.isfinite(errors[worst]) else None
    if errors[worst] > limit:
        reason = f"{worst!r} is off by {errors[worst]:.1e}, and the limit is {limit:.0e}"
        if conversion.weights == "float32":
            return Check(key, "wrong", reason, figure)
        return Check(key, "imprecise", f"{reason}; verify with float32 weights instead", figure)
    if not any(_is_alive(array) for run in expected for array in run):
        return Check(key, "inconclusive", "TensorFlow gives only zeros or NaN for the synthetic inputs")
    return Check(key, "pass", f"relative L2 error {errors[worst]:.1e}, within {limit:.0e}", figure)


def _job(conversion: Conversion, key: str) -> Job:
    shapes: dict[str, Sequence[int]] = {}
    for name, port in conversion.signatures[key]["inputs"].items():
        if -1 in (port["shape"] or ()):
            sizes = [DYNAMIC_BATCH] + [DYNAMIC_SIZE] * len(port["shape"])
            shapes[name] = [sizes[axis] if size < 0 else size for axis, size in enumerate(port["shape"])]
    return Job.load(conversion.output, Options(signature=key, input_shape=shapes))


def _run_original(conversion: Conversion, job: Job, feed: Feed, python: str, scratch: Path) -> list[Run]:
    files = [f"{number}.npz" for number in range(len(feed.samples))]
    for name, sample in zip(files, feed.samples, strict=True):
        np.savez(scratch / name, *(_storable(to_array(value)) for value in sample.values))
    request = {
        "model": str(graph_file(conversion.model).parent),
        "tags": conversion.tags,
        "signature": job.signature.key,
        "inputs": [port.alias for port in job.signature.inputs],
        "outputs": [port.alias for port in job.signature.outputs],
        "files": files,
    }
    (scratch / "request.json").write_bytes(json.dumps(request).encode())
    quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run(
        [python, _SCRIPT, scratch], env=quiet, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        last_lines = " ".join(done.stderr.split("\n")[-3:]).strip()
        raise Unsupported(f"TensorFlow could not run the original on synthetic inputs: {last_lines}")
    runs = []
    for name in files:
        with np.load(scratch / name) as stored:
            runs.append(list(stored.values()))
    return runs


def _storable(array: np.ndarray) -> np.ndarray:
    return array.astype(bytes) if array.dtype.hasobject else array


def _is_alive(array: np.ndarray) -> bool:
    return bool(np.nan_to_num(array).any()) if array.dtype.kind in "fc" else array.size > 0


def _relative_l2(expected: np.ndarray, actual: np.ndarray) -> float:
    """For integers and strings, the share of elements that differ."""
    if expected.shape != actual.shape:
        return math.inf
    if expected.dtype.kind not in "fc":
        return float(np.mean(expected != _storable(actual))) if expected.size else 0.0
    finite = np.isfinite(expected)
    if (
        not np.array_equal(expected[~finite], actual[~finite], equal_nan=True)
        or np.isnan(actual[finite]).any()
    ):
        return math.inf
    wide = expected[finite].astype(np.result_type(expected, np.float64))
    error = np.linalg.norm(wide - actual[finite])
    return float(error / max(np.linalg.norm(wide), np.finfo(np.float32).tiny))
