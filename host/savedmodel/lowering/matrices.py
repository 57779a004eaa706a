"""Matrix products, einsum and the parts of matrices."""

import string
from collections.abc import Sequence

import numpy as np

from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.arithmetic import binary, multiply, reduce, select, subtract
from edgehost.savedmodel.ir.dims import broadcast, product
from edgehost.savedmodel.ir.emit import emit
from edgehost.savedmodel.ir.graph import Value, constant, scalar_of
from edgehost.savedmodel.lowering.registry import lowers
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node

MAX_BATCH_AXES = 3  # Of BATCH_MATMUL.

Labels = list[str]


def matmul(x: Value, y: Value, flip_x: bool = False, flip_y: bool = False) -> Value:
    """A product with a constant matrix becomes FULLY_CONNECTED, which takes a bias and an activation."""
    if flip_x:  # Delegates take this better than the option.
        x = layout.move_axis(x, -1, -2)
    if y.array is not None and y.rank <= x.rank and all(dim == 1 for dim in y.shape[:-2]):
        matrix = layout.reshape(y, y.shape[-2:])
        weights = matrix if flip_y else layout.transpose(matrix, [1, 0])
        bias = constant(np.zeros(weights.constant.shape[0]), x.dtype)
        return emit(
            "FULLY_CONNECTED", [x, weights, bias], (*x.shape[:-1], weights.shape[0]), keepNumDims=x.rank > 2
        )
    batch = broadcast(x.shape[:-2], y.shape[:-2])
    shape = (*batch, x.shape[-2], y.shape[-2 if flip_y else -1])
    if len(batch) > MAX_BATCH_AXES and x.shape[:-2] == y.shape[:-2]:
        x, y = (layout.reshape(value, (product(batch), *value.shape[-2:])) for value in (x, y))
        return layout.reshape(matmul(x, y, False, flip_y), shape)
    return emit("BATCH_MATMUL", [x, y], shape, adjX=False, adjY=flip_y)


@lowers("MatMul")
def _matmul(node: Node, x: Value, y: Value) -> Value:
    x, y = layout.with_rank(x, 2), layout.with_rank(y, 2)
    return matmul(x, y, node.attr("transpose_a", False), node.attr("transpose_b", False))


@lowers("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(node: Node, x: Value, y: Value) -> Value:
    if not x.dtype == y.dtype == node.attr("Tout", x.dtype) == "float32":
        raise NoBuiltin(f"BATCH_MATMUL does not take {x.dtype}")
    return matmul(x, y, node.attr("adj_x", False), node.attr("adj_y", False))


@lowers("Einsum")
def _einsum(node: Node, *operands: Value) -> Value:
    inputs, result = _parse_equation(node.attr("equation"), [operand.rank for operand in operands])
    if any(len(set(labels)) < len(labels) for labels in (*inputs, result)):
        raise NoBuiltin("it takes a diagonal")
    terms = []
    for position, (x, labels) in enumerate(zip(operands, inputs, strict=True)):
        needed = {
            *result,
            *(label for other in inputs[:position] + inputs[position + 1 :] for label in other),
        }
        summed = [axis for axis, label in enumerate(labels) if label not in needed]
        terms.append((reduce("SUM", x, summed), [label for label in labels if label in needed]))
    x, labels = terms[0] if len(terms) == 1 else _contract(terms, result)
    return _arranged(x, labels, result)


def _parse_equation(equation: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    """The axes of an ellipsis are labelled with digits that count from its right end."""
    given, result = equation.replace(" ", "").split("->")

    def spelled(term: str, hidden: int) -> Labels:
        return list(term.replace("...", string.digits[:hidden][::-1]))

    terms = given.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    return list(map(spelled, terms, hidden, strict=True)), spelled(result, max(hidden))


def _arranged(x: Value, labels: Labels, order: Labels) -> Value:
    return layout.transpose(x, [labels.index(label) for label in order])


def _contract(terms: Sequence[tuple[Value, Labels]], result: Labels) -> tuple[Value, Labels]:
    """One matrix product, with the operands in the order that needs the least moving."""
    (x, x_labels), (y, y_labels) = terms
    own = [label for label in result if (label in x_labels) != (label in y_labels)]
    if x.array is not None or (y.array is None and own and own[0] in y_labels):
        (y, y_labels), (x, x_labels) = terms
    batch = [label for label in result if label in x_labels and label in y_labels]
    inner = [label for label in x_labels if label not in result]
    rows = [label for label in own if label in x_labels]
    columns = [label for label in own if label in y_labels]

    def grouped(value: Value, labels: Labels, *groups: Labels) -> Value:
        dims = dict(zip(labels, value.shape, strict=True))
        arranged = _arranged(value, labels, [label for group in groups for label in group])
        return layout.reshape(arranged, [product(dims[label] for label in group) for group in groups])

    sizes = dict(zip(x_labels + y_labels, x.shape + y.shape, strict=True))
    batches = [[label] for label in batch]
    # Against a constant matrix the rows need not be merged, which spares two reshapes.
    row_groups = [[label] for label in rows] if y.array is not None and not batch and rows else [rows]
    flip_y = bool(y_labels) and y_labels[-1] in inner
    left = grouped(x, x_labels, *batches, *row_groups, inner)
    right = grouped(y, y_labels, *batches, *((columns, inner) if flip_y else (inner, columns)))
    joined = matmul(left, right, flip_y=flip_y) if inner else multiply(left, right)
    shape = (*joined.shape[: len(batch)], *(sizes[label] for label in rows + columns))
    return layout.reshape(joined, shape), batch + rows + columns


@lowers("MatrixBandPart")
def _band_part(node: Node, x: Value, lower: Value, upper: Value) -> Value:
    above = subtract(layout.iota(x.shape[-1]), layout.expand_dims(layout.iota(x.shape[-2]), 1))
    below_limit, above_limit = lower.constant.item(), upper.constant.item()
    if below_limit >= 0:
        x = select(binary("GREATER_EQUAL", above, -below_limit), x, 0)
    if above_limit >= 0:
        x = select(binary("LESS_EQUAL", above, above_limit), x, 0)
    return x


@lowers("MatrixDiag MatrixDiagV2 MatrixDiagV3")
def _diag(node: Node, diagonal: Value, *form: Value) -> Value:
    if form and [scalar_of(value) for value in form] != [0, -1, -1, 0]:
        raise NoBuiltin("MATRIX_DIAG makes only the main diagonal of a square matrix of zeros")
    return emit("MATRIX_DIAG", [diagonal], (*diagonal.shape, diagonal.shape[-1]))


@lowers("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def _diag_part(node: Node, x: Value, offset: Value | None = None, padding: Value | None = None) -> Value:
    *batch, rows, columns = x.shape
    if offset is not None and scalar_of(offset) != 0:
        raise NoBuiltin("it takes another diagonal than the main one")
    width = layout.size_value(columns)
    count = rows if rows == columns else layout.dim_in(binary("MINIMUM", layout.size_value(rows), width))
    places = multiply(layout.iota(count), binary("ADD", width, 1))
    return layout.gather(layout.reshape(x, (*batch, rows * columns)), places, -1)


@lowers("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def _set_diag(node: Node, x: Value, diagonal: Value, offset: Value | None = None) -> Value:
    if offset is not None and scalar_of(offset) != 0:
        raise NoBuiltin("MATRIX_SET_DIAG sets only the main diagonal")
    return emit("MATRIX_SET_DIAG", [x, diagonal], x.known_shape)
