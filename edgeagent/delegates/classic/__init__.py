"""The classic `TfLite*` runtime that most apps ship, with its NNAPI and GPU delegates and plug-ins."""

from edgeagent.delegates.classic.delegate import ClassicDelegate

__all__ = ["ClassicDelegate"]
