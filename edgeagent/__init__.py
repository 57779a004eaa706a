"""What runs on the device: model reading, delegates, the interpreter, the agent and its workers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeagent.interpreter.api import OpResolverType
    from edgeagent.interpreter.builder import GraphBuilder
    from edgeagent.interpreter.local import Interpreter, load_delegate
    from edgeagent.interpreter.operators import Operator

__all__ = ["GraphBuilder", "Interpreter", "OpResolverType", "Operator", "load_delegate"]

_MODULES = {
    "GraphBuilder": "builder",
    "Interpreter": "local",
    "OpResolverType": "api",
    "Operator": "operators",
    "load_delegate": "local",
}


def __getattr__(name: str) -> Any:
    """These names are imported on first use, so that the agent and its workers start without numpy."""
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.interpreter.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
