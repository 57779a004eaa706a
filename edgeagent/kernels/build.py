"""From a node to its kernel: check its types, then wrap the operator in the chosen precision."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.dequantized import dequantizing, real_site
from edgeagent.kernels.precision import Precision, array_dtype, in_precision
from edgeagent.kernels.registry import OPERATORS, Operator, Run, listed
from edgeagent.kernels.site import Site, refusal
from edgeagent.model.graph import OMITTED, Node, Tensor


class Kernel(NamedTuple):
    """`run` takes an array for each of the node's inputs (None if omitted) and returns one for each output.

    It changes no input but a variable tensor, which it updates in place. An output may be a view of an
    input, or an array that is returned again by the next run: copy it before writing to it.
    """

    run: Callable[..., list[np.ndarray]]
    shape_inputs: tuple[int, ...]  # Positions of the inputs whose values decide the outputs' shapes.


def build_kernel(
    node: Node,
    tensors: Sequence[Tensor],
    precision: Precision = "float32",
    *,
    dequantized: bool = False,
    label: str = "a node",
) -> Kernel:
    """Raises `Unsupported`, naming the node by `label`, for an operator or types that have no kernel.

    With `dequantized`, a quantised node computes in real numbers, as GPUs do, and requantises its results.
    """
    operator = OPERATORS.get(node.op)
    if operator is None:
        raise refusal(label, node, "they have no such operator")
    if not node.outputs or OMITTED in node.outputs:
        raise refusal(label, node, "an output is missing")
    options = node.options
    if operator.options is not None and not isinstance(options, operator.options):
        options = operator.options()
    inputs = [None if index == OMITTED else tensors[index] for index in node.inputs]
    site = Site(node, options, inputs, [tensors[index] for index in node.outputs], tensors, label)
    _check_types(site, operator)
    real = real_site(site, operator) if dequantized else None
    if real is None:
        run = in_precision(site, operator, precision)
    else:
        run = dequantizing(site, real, in_precision(real, operator, precision), precision)
    dtypes = [array_dtype(tensor, precision) for tensor in site.outputs]
    shape_inputs = tuple(position for position in operator.shape_inputs if site.optional(position))
    return Kernel(partial(_run_typed, run, dtypes), shape_inputs)


def _check_types(site: Site, operator: Operator) -> None:
    accepted = operator.accepted(len(site.inputs))
    if len(site.inputs) > len(accepted):
        raise site.unsupported(f"it has {len(site.inputs)} inputs, and takes at most {len(accepted)}")
    for position in range(len(site.inputs) if operator.variadic else 0):
        site.input(position)
    for position in range(len(operator.inputs)):
        site.input(position)
    same = (site.input(operator.data_input).dtype,)
    for tensor, dtypes in zip(site.inputs, accepted, strict=True):
        if tensor is not None:
            site.require(tensor, dtypes or same)
    site.require(site.output, operator.output or same)
    if operator.output_count is not None:
        site.require_outputs(operator.output_count)


@np.errstate(all="ignore")  # Infinities and NaNs are results like any other.
def _run_typed(run: Run, dtypes: list[np.dtype], *arrays: Any) -> list[np.ndarray]:
    results = run(*arrays)
    if type(results) is np.ndarray and len(dtypes) == 1:
        return [np.asarray(results, dtypes[0])]
    return [np.asarray(result, dtype) for result, dtype in zip(listed(results), dtypes, strict=True)]
