"""What convolutions and pools share: data formats, strides, padding and the sizes that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edgeagent.model.schema import schema
from edgehost.savedmodel.ir import layout
from edgehost.savedmodel.ir.dims import Dim, Shape, fresh
from edgehost.savedmodel.ir.graph import Value
from edgehost.savedmodel.refusal import NoBuiltin
from edgehost.savedmodel.tracing.node import Node


def channels_first(node: Node) -> bool:
    data_format = node.attr("data_format", "NHWC")
    if data_format not in ("NHWC", "NDHWC", "NCHW", "NCDHW"):
        raise NoBuiltin(f"its data format is {data_format}")
    return data_format.startswith("NC")


def to_channels_last(node: Node, x: Value) -> Value:
    return layout.move_axis(x, 1, -1) if channels_first(node) else x


def from_channels_last(node: Node, x: Value) -> Value:
    return layout.move_axis(x, -1, 1) if channels_first(node) else x


def spatial(node: Node, per_axis: Sequence[Any], neutral: Any = 1) -> list[Any]:
    """The entries for the spatial axes. Those for the batch and the channels must do nothing."""
    entries = list(per_axis)
    if [entries.pop(1 if channels_first(node) else -1), entries.pop(0)] != [neutral, neutral]:
        raise NoBuiltin("its window moves over the batch or the channels")
    return entries


@dataclass
class Window:
    sizes: Sequence[Dim]
    strides: Sequence[int]
    dilations: Sequence[int]
    is_same: bool  # Padded so that a stride of 1 keeps the size.

    @classmethod
    def of(cls, node: Node, sizes: Sequence[Dim]) -> Window:
        dilations = spatial(node, node.attr("dilations", [1] * (len(sizes) + 2)))
        return cls(sizes, spatial(node, node.attr("strides")), dilations, node.attr("padding") == "SAME")

    def output_shape(self, x: Value, channels: Dim) -> Shape:
        dims: list[Dim] = []
        for dim, size, stride, dilation in zip(
            x.shape[1:-1], self.sizes, self.strides, self.dilations, strict=True
        ):
            if stride == 1 and (self.is_same or size == 1):
                dims.append(dim)
            elif isinstance(dim, int) and isinstance(size, int):
                lost = 0 if self.is_same else (size - 1) * dilation
                dims.append(max(0, -(-(dim - lost) // stride)))
            else:
                dims.append(fresh())
        return (x.shape[0], *dims, channels)

    def options(self, dilated: bool = True) -> dict[str, Any]:
        axes = "DHW"[-len(self.strides) :]
        options = {"padding": schema.Padding.SAME if self.is_same else schema.Padding.VALID}
        options |= {f"stride{axis}": stride for axis, stride in zip(axes, self.strides, strict=True)}
        if dilated:
            options |= {
                f"dilation{axis}Factor": step for axis, step in zip(axes, self.dilations, strict=True)
            }
        return options


def explicitly_padded(node: Node, x: Value, filler: Value | None = None) -> Value:
    """`x` has its channels last."""
    if node.attr("padding") != "EXPLICIT":
        return x
    amounts = node.attr("explicit_paddings")
    pairs = spatial(node, list(zip(amounts[::2], amounts[1::2], strict=True)), (0, 0))
    return layout.pad(x, [(0, 0), *pairs, (0, 0)], filler)
