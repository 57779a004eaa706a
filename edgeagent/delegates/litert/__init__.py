"""LiteRT's CompiledModel API through ctypes: the `cpu`, `builtin`, `gpu` and `npu` backends."""

from edgeagent.delegates.litert.delegate import LiteRtDelegate
from edgeagent.delegates.litert.operators import Operator

__all__ = ["LiteRtDelegate", "Operator"]
