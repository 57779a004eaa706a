"""What recurrent operators share: their matrix products, and walking a sequence in either direction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgeagent.kernels.registry import Run
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import Linear, float_product, transposed_product

Arrays = Sequence[Any]
# Takes the node's input arrays, one step of the input, and one of the auxiliary input or None.
# Updates the states among the arrays, and returns the step's output.
Step = Callable[[Arrays, np.ndarray, Any], np.ndarray]


def projector(site: Site, position: int) -> Callable[[Arrays, np.ndarray], np.ndarray]:
    """Multiplies rows by the float or dynamic-range matrix at this input position."""
    linear = Linear(transposed_product, weights_input=position)
    product = float_product(site, linear, site.options.asymmetricQuantizeInputs)
    return lambda arrays, rows: product(rows, arrays[position])


def walk(
    step: Step,
    arrays: Arrays,
    sequence: np.ndarray,
    time_major: bool,
    extra: Any = None,
    backward: bool = False,
) -> np.ndarray:
    """The outputs of all steps, laid out like `sequence`."""
    if sequence.ndim == 2:
        return step(arrays, sequence, extra)
    axis = 0 if time_major else 1
    order = -1 if backward else 1
    steps = sequence.swapaxes(0, axis)[::order]
    extras = [None] * len(steps) if extra is None else extra.swapaxes(0, axis)[::order]
    outputs = [step(arrays, rows, extra_rows) for rows, extra_rows in zip(steps, extras, strict=True)]
    return np.stack(outputs[::order], axis)


def both_ways(site: Site, forward: Step, backward: Step, extra_input: int, weighs_extra: bool) -> Run:
    """Without weights of its own, the auxiliary input is what the backward direction reads."""
    options = site.options
    site.require_outputs(1 if options.mergeOutputs else 2)
    if weighs_extra:
        site.input(extra_input)

    def run(*arrays: Any) -> Any:
        given = arrays[extra_input] if site.optional(extra_input) else None
        extra = given if weighs_extra else None
        behind = arrays[0] if weighs_extra or given is None else given
        outputs = (
            walk(forward, arrays, arrays[0], options.timeMajor, extra),
            walk(backward, arrays, behind, options.timeMajor, extra, backward=True),
        )
        return np.concatenate(outputs, axis=-1) if options.mergeOutputs else outputs

    return run
