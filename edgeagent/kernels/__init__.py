"""LiteRT's operators in numpy. They share no code with LiteRT, so they are a second opinion on it."""

from edgeagent.kernels import operators  # noqa: F401 - importing them fills OPERATORS
from edgeagent.kernels.build import Kernel, build_kernel
from edgeagent.kernels.constants import constant_array, initial_state
from edgeagent.kernels.precision import Precision, array_dtype
from edgeagent.kernels.registry import OPERATORS

__all__ = [
    "OPERATORS",
    "Kernel",
    "Precision",
    "array_dtype",
    "build_kernel",
    "constant_array",
    "initial_state",
]
