"""Letting an interpreter cancel a partition between LiteRT's own steps, those inside loops too."""

from edgeagent.delegates.base import Monitor
from edgeagent.delegates.litert import api


class Cancellation:
    """It must live as long as the compiled model, which calls it."""

    def __init__(self, library: api.Library, compiled: api.Handle, monitor: Monitor) -> None:
        self._monitor = monitor
        self._raised: BaseException | None = None
        self._callback = api.CancellationCheck(self._check)
        library.call("SetCompiledModelCancellationFunction", compiled, None, self._callback)

    def raise_cause(self) -> None:
        """Raise what the monitor raised in the last run, if anything."""
        raised, self._raised = self._raised, None
        if raised:
            raise raised

    def _check(self, _data: int) -> bool:
        try:
            self._monitor.check()
        except BaseException as error:  # It cannot cross the native frames.
            self._raised = error
        return self._raised is not None
