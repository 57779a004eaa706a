"""A check for models whose last nodes give the same dull answer to every synthetic input.

A segmenter may call all of them background. Its scores are alive, though, and so are its last nodes when they
are fed other scores. If both are right, the model is.
"""

import numpy as np

from edgeagent.plan import Config, Part
from edgehost.verify.inquiry import Inquiry
from edgehost.verify.pieces import Trial


def try_in_two(inquiry: Inquiry) -> list[Trial]:
    """The model up to its deciding nodes, then those on random scores. Nothing, if it has no such nodes."""
    prober, plan, reference = inquiry.prober, inquiry.plan, inquiry.prober.reference
    tail = sorted({number for port in reference.signature.outputs for number in reference.tail(port.index)})
    body = [number for number in range(len(reference.cutter.graph.nodes)) if number not in tail]
    if not tail or reference.cutter.constant_nodes.issuperset(body):
        return []
    random = np.random.default_rng(0)
    scores = {
        index: [_random_like(array, random) for array in prober.trace[index]]
        for index in reference.cutter.piece(tail).inputs
    }
    config, taken = next(iter(inquiry.suspects().items()))
    is_taken = not set(tail).isdisjoint(taken)
    return [
        prober.trial_on(prober.trace, body, plan.parts),
        prober.trial_on(
            prober.recomputed(scores, tail), tail, (Part(config if is_taken else Config("cpu")),)
        ),
    ]


def _random_like(array: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if array.dtype.kind == "f":
        return random.normal(0, 2, array.shape).astype(array.dtype)
    return random.integers(np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, array.shape, array.dtype)
