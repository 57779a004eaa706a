"""Deploy, check and time LiteRT models on attached devices. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgeagent.errors import DeviceError, EdgeError, InputError, LinkError, Unsupported

if TYPE_CHECKING:
    from edgehost import savedmodel
    from edgehost.phone import Phone, connect
    from edgehost.results import Report, Result, Verdict

__all__ = [
    "DeviceError", "EdgeError", "InputError", "LinkError", "Phone", "Report", "Result", "Unsupported", "Verdict",
    "connect", "savedmodel",
]  # fmt: skip

_MODULES = {
    "Phone": "phone",
    "connect": "phone",
    "Report": "results",
    "Result": "results",
    "Verdict": "results",
}


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that the command line and the pytest plugin start quickly."""
    if name == "savedmodel":
        return import_module(f"{__name__}.savedmodel")
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
