"""From a node to its kernel, in the chosen precision."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.precision import Precision, array_dtype, round_to_float16
from edgeagent.kernels.registry import OPERATORS, Run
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

    With `dequantized`, a quantised node computes in real numbers, as a GPU does, and requantises its results.
    """
    operator = OPERATORS.get(node.op)
    if operator is None:
        raise refusal(label, node, "they have no such operator")
    if not node.outputs or OMITTED in node.outputs:
        raise refusal(label, node, "an output is missing")
    options = node.options
    if operator.options is not None and not isinstance(options, operator.options):
        options = operator.options()
    site = Site(
        node,
        options,
        [None if index == OMITTED else tensors[index] for index in node.inputs],
        [tensors[index] for index in node.outputs],
        [tensors[index] for index in node.intermediates],
        label,
    )
    site.require(site.input(operator.data_input), operator.dtypes)
    run = operator.builder(site)
    if precision != "float32":
        run = _in_precision(site, run, precision)
    dtypes = [array_dtype(tensor, precision) for tensor in site.outputs]
    shape_inputs = tuple(position for position in operator.shape_inputs if site.optional(position))
    return Kernel(_typed(run, dtypes), shape_inputs)


def _listed(results: Any) -> Sequence[Any]:
    return results if isinstance(results, tuple | list) else (results,)


def _typed(run: Run, dtypes: list[np.dtype]) -> Callable[..., list[np.ndarray]]:
    def typed(*arrays: np.ndarray | None) -> list[np.ndarray]:
        # Infinities and NaNs are results like any other.
        with np.errstate(all="ignore"):
            results = _listed(run(*arrays))
            return [np.asarray(result, dtype) for result, dtype in zip(results, dtypes, strict=True)]

    return typed


def _in_precision(site: Site, run: Run, precision: Precision) -> Run:
    """Kernels compute in the type of their inputs, so it is enough to convert what goes in and comes out."""

    def convert(values: Any) -> np.ndarray:
        values = np.asarray(values)
        if precision == "float64":
            return values.astype(np.result_type(values, np.float64), copy=False)
        return values if values.dtype.kind == "c" else round_to_float16(values)

    def is_float(tensor: Tensor | None) -> bool:
        return tensor is not None and tensor.dtype in ("float32", "complex64")

    floats = [position for position, tensor in enumerate(site.inputs) if is_float(tensor)]
    states = [position for position in floats if site.input(position).is_variable]
    converters = {position: site.once(convert, position) for position in floats if position not in states}

    def converted(*arrays: Any) -> list[np.ndarray]:
        arguments = list(arrays)
        for position, converter in converters.items():
            arguments[position] = converter(arrays[position])
        results = zip(_listed(run(*arguments)), site.outputs, strict=True)
        for position in states:
            arrays[position][...] = convert(arrays[position])
        return [convert(result) if is_float(tensor) else result for result, tensor in results]

    return converted
