"""The device's memory of configurations that crashed, hung or rebooted it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edgeagent.errors import WorkerCrash, WorkerError, WorkerTimeout
from edgeagent.plan import Plan
from edgehost.device.worker import COMPILE_TIMEOUT_S
from edgehost.forms import SIZE, Record

if TYPE_CHECKING:
    from edgehost.device.connected import Device

REBOOTED = "The device restarted while it ran this configuration."
_KNOWN = Record(unless_absent={"boot": str, "crash": str, "hang": str, "limit_s": SIZE})


@contextmanager
def crash_guard(device: Device, plan: Plan, timeout_s: float | None, *, fresh: bool) -> Iterator[None]:
    """Remembers a worker's death in the block. One that is remembered is raised, with the detail `remembered`.

    A restart leaves no time to write, so the attempt is noted first. The agent drops that note when its host
    leaves, and a note from this boot is ignored: a pulled cable or Ctrl-C condemns nothing.
    """
    key = "crash", plan.to_json(), device.connection.folders(plan)
    limit_s = timeout_s or COMPILE_TIMEOUT_S
    known = {} if fresh else device.recall(key, _KNOWN) or {}
    if known.get("boot", device.boot_id) != device.boot_id:
        raise WorkerCrash(REBOOTED, remembered=True)
    if "crash" in known:
        raise WorkerCrash(known["crash"], remembered=True)
    if "hang" in known and limit_s <= known.get("limit_s", 0):  # With more time, it gets another chance.
        raise WorkerTimeout(known["hang"], remembered=True)

    device.remember(key, {"boot": device.boot_id}, durable=True, until_exit=True)
    outcome = None
    try:
        yield
    except WorkerError as error:
        outcome = {"hang" if isinstance(error, WorkerTimeout) else "crash": str(error), "limit_s": limit_s}
        raise
    finally:
        if not device.link.is_broken:
            device.remember(key, outcome, durable=True)
