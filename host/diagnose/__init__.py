"""Finding the nodes behind a failure, and repairing the model or the plan."""

from edgehost.diagnose.repair import Repair, repairs

__all__ = ["Repair", "repairs"]
