"""Whether a backend is right: the reference, the judge, and the memory of crashes."""

from edgehost.verify.checker import Checker

__all__ = ["Checker"]
