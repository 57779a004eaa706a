"""The host's end of the process that computes references."""

import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from edgeagent.errors import Unsupported, WorkerError
from edgeagent.model.file import ModelFile
from edgeagent.plan import Plan
from edgeagent.protocol import Frame, raise_if_error
from edgeagent.service.process import WorkerProcess
from edgeagent.values import Bytes
from edgehost.device.kernel import RemoteKernel

if TYPE_CHECKING:
    from edgehost.verify.runs import Feed, Run

MIN_TIMEOUT_S = 300.0
_COMMAND = (sys.executable, "-P", "-m", "edgehost.verify.stock")
_NO_ENVIRONMENT: dict[str, Any] = {"folders": {}, "cache": None, "build": ""}


class Child:
    """Runs one model at a time, for any thread. After a crash, the next run starts another process."""

    def __init__(self, timeout_s: float | None) -> None:
        self._timeout_s = max(timeout_s or 0, MIN_TIMEOUT_S)
        self._lock = threading.Lock()
        self._starter = ThreadPoolExecutor(1)  # A worker dies with the thread that started it.
        self._process: WorkerProcess | None = None
        self._is_closed = False

    def warm_up(self) -> None:
        """Start the process now, so that its imports overlap other work."""
        with self._lock:
            self._started()

    def run(self, model: ModelFile, plan: Plan, feed: Feed) -> list[Run]:
        """Raises Unsupported if these kernels fail on the model, in whatever way."""
        path = model.path and str(model.path)
        with self._lock:
            try:
                prepared, _ = self._request(
                    "prepare",
                    [] if path else [model.data],
                    path=path,
                    plan=plan.to_json(),
                    environment=_NO_ENVIRONMENT,
                )
                with RemoteKernel(self._request, prepared, lambda: None) as kernel:
                    runs = feed.run(kernel)
                self._request("close")
            except WorkerError as error:
                raise Unsupported(str(error)) from None
        return runs

    def close(self) -> None:
        """Also ends a run that another thread is waiting for."""
        self._is_closed = True
        self._starter.shutdown()
        if self._process:
            self._process.close()

    def _started(self) -> WorkerProcess:
        if self._is_closed:
            raise Unsupported("The check has ended.")
        if self._process is None or self._process.is_closed:
            self._process = self._starter.submit(WorkerProcess, _COMMAND).result()
        return self._process

    def _request(self, op: str, payload: Sequence[Bytes] = (), **fields: Any) -> Frame:
        frame = self._started().request({"op": op, **fields}, payload, self._timeout_s)
        raise_if_error(frame[0])
        return frame
