"""The rewrites. Each takes a node at fault, and gives its replacement, or None if it does not apply."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgeagent.kernels import constant_array
from edgeagent.model.graph import Node, Tensor
from edgeagent.model.schema import schema
from edgehost.diagnose.rewrites.editor import Editor, Rule

RULES: dict[str, Rule] = {}

MAX_NEW_VALUES = 64 << 20  # No rewrite may make a constant larger than this.
_MASK_BELOW = -1e8
_HALF_MASK = -3e4  # Two of them still add up within float16.


def rule(phrase: str) -> Callable[[Rule], Rule]:
    """The phrase tells the user what was done."""
    return lambda function: RULES.setdefault(phrase, function)


@rule("sparse weights made dense")
def densify(editor: Editor, node: Node) -> Node | None:
    inputs = tuple(
        editor.with_values(index, lambda values, zero: values)
        if (stored := editor.stored(index)) and stored.sparsity
        else index
        for index in node.inputs
    )
    return None if inputs == node.inputs else replace(node, inputs=inputs)


@rule("the input flattened by a RESHAPE")
def flatten_first(editor: Editor, node: Node) -> Node | None:
    if node.op != "FULLY_CONNECTED" or (node.options and node.options.keepNumDims):
        return None
    source, width = editor.tensors[node.inputs[0]], editor.tensors[node.inputs[1]].shape[-1]
    if source.shape[1:] == (width,):
        return None
    rows = -1 if _is_resizable(source) else math.prod(source.shape) // width
    return _with_input(node, 0, editor.reshaped(node.inputs[0], (rows, width)))


@rule("grouped weights made block-diagonal")
def ungroup(editor: Editor, node: Node) -> Node | None:
    if node.op != "CONV_2D" or not (weights := editor.stored(node.inputs[1])):
        return None
    filters, _, _, depth = weights.shape
    groups = editor.tensors[node.inputs[0]].shape[-1] // depth
    if groups < 2 or math.prod(weights.shape) * groups > MAX_NEW_VALUES:
        return None

    def spread(values: np.ndarray, zero: int) -> np.ndarray:
        is_own = np.arange(filters)[:, None] // (filters // groups) == np.arange(depth * groups) // depth
        return np.where(is_own[:, None, None], np.tile(values, groups), values.dtype.type(zero))

    return _with_input(node, 1, editor.with_values(node.inputs[1], spread))


@rule("the broadcast constant tiled")
def tile_constant(editor: Editor, node: Node) -> Node | None:
    if node.op != "BATCH_MATMUL" or _is_resizable(result := editor.tensors[node.outputs[0]]):
        return None
    slot = 1 if editor.stored(node.inputs[1]) else 0
    if not (constant := editor.stored(node.inputs[slot])):
        return None
    shape = (*result.shape[:-2], *constant.shape[-2:])
    is_per_axis = constant.quantization and len(constant.quantization.scales) > 1
    if (
        shape == constant.shape
        or math.prod(shape) > MAX_NEW_VALUES
        or (is_per_axis and len(shape) != len(constant.shape))
    ):
        return None
    tiled = editor.with_values(node.inputs[slot], lambda values, zero: np.broadcast_to(values, shape))
    return _with_input(node, slot, tiled)


@rule("the one-way split replaced by a copy")
def drop_split(editor: Editor, node: Node) -> Node | None:
    if node.op not in ("SPLIT", "SPLIT_V") or len(node.outputs) != 1:
        return None
    source = node.inputs[1 if node.op == "SPLIT" else 0]
    shape = editor.tensors[source].shape_signature or editor.tensors[source].shape
    return editor.reshape_node(source, node.outputs[0], shape) if shape.count(-1) < 2 else None


@rule("the strided 1x1 kernel padded with zeros to 2x2")
def pad_kernel(editor: Editor, node: Node) -> Node | None:
    if node.op not in ("CONV_2D", "DEPTHWISE_CONV_2D") or not (weights := editor.stored(node.inputs[1])):
        return None
    if weights.shape[1:3] != (1, 1) or node.options.strideH == node.options.strideW == 1:
        return None
    # SAME pads a 2x2 kernel only after the last row and column, so each window starts where it did.
    options = copy.copy(node.options)
    options.padding, options.dilationHFactor, options.dilationWFactor = schema.Padding.SAME, 1, 1
    widths = (0, 0), (0, 1), (0, 1), (0, 0)
    padded = editor.with_values(
        node.inputs[1], lambda values, zero: np.pad(values, widths, constant_values=zero)
    )
    return replace(_with_input(node, 1, padded), options=options)


@rule(f"the mask's minus infinity made {_HALF_MASK:g}, which float16 holds")
def soften_mask(editor: Editor, node: Node) -> Node | None:
    if node.op not in ("ADD", "FILL", "MAXIMUM", "MUL", "PADV2", "SELECT", "SELECT_V2"):
        return None
    for slot, index in enumerate(node.inputs):
        stored = editor.stored(index)
        if stored and stored.dtype == "float32" and (constant_array(stored) < _MASK_BELOW).any():
            softened = editor.with_values(
                index, lambda values, zero: np.where(values < _MASK_BELOW, np.float32(_HALF_MASK), values)
            )
            return _with_input(node, slot, softened)
    return None


def _with_input(node: Node, slot: int, index: int) -> Node:
    return replace(node, inputs=(*node.inputs[:slot], index, *node.inputs[slot + 1 :]))


def _is_resizable(tensor: Tensor) -> bool:
    return -1 in (tensor.shape_signature or ())
