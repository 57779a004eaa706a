"""Mixed-precision models compute in float16, which few builtins take. They are computed in float32."""

from collections.abc import Callable, Sequence

from edgehost.savedmodel.ir.arithmetic import cast
from edgehost.savedmodel.ir.graph import Value


def in_float32(lower: Callable[[Sequence[Value]], Sequence[Value]], inputs: Sequence[Value]) -> list[Value]:
    """Between two such operators the casts cancel, so that they can still be fused."""
    results = list(lower([_widened(x) for x in inputs]))
    # Batch normalisation takes its statistics as float32, and gives them back so.
    narrowed = 1 if any(x.dtype == "float32" for x in inputs) else len(results)
    results[:narrowed] = [cast(y, "float16") if y.dtype == "float32" else y for y in results[:narrowed]]
    return results


def _widened(x: Value) -> Value:
    if x.dtype != "float16":
        return x
    narrowing = x.made_by("CAST")
    return narrowing.inputs[0] if narrowing and narrowing.inputs[0].dtype == "float32" else cast(x, "float32")
