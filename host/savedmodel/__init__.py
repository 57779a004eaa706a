"""Read TensorFlow's SavedModels and checkpoints, and convert them to LiteRT, without TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgehost.savedmodel.locate import is_checkpoint, is_savedmodel

if TYPE_CHECKING:
    from edgehost.savedmodel.cache import converted
    from edgehost.savedmodel.checkpoint.bundle import read_variables
    from edgehost.savedmodel.conversion import convert
    from edgehost.savedmodel.description import describe

__all__ = ["convert", "converted", "describe", "is_checkpoint", "is_savedmodel", "read_variables"]

# Reading variables must not wait for the converter to load.
_MODULES = {
    "convert": "conversion",
    "converted": "cache",
    "describe": "description",
    "read_variables": "checkpoint.bundle",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
