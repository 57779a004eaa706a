"""TensorFlow's operators in terms of LiteRT's builtins, a module for each family."""

# Importing a module registers its lowerings.
from edgehost.savedmodel.lowering import (  # noqa: F401
    control,
    convolution,
    elementwise,
    image,
    indexing,
    lists,
    matrices,
    normalization,
    plumbing,
    reductions,
    shapes,
    signal,
    slicing,
    tables,
    variables,
)  # fmt: skip
from edgehost.savedmodel.lowering.registry import LOWERINGS

__all__ = ["LOWERINGS"]
