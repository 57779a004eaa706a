"""The device's memory of configurations that crashed, hung or rebooted it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edgeagent.errors import WorkerCrash, WorkerError, WorkerTimeout
from edgeagent.plan import Plan

if TYPE_CHECKING:
    from edgehost.device import Device

REBOOTED = "The device restarted while it ran this configuration."


@contextmanager
def crash_guard(device: "Device", plan: Plan, timeout_s: float | None, *, fresh: bool) -> Iterator[None]:
    """Remembers a worker's death in the block. One that is remembered is raised, with the detail `remembered`.

    A restart leaves no time to write, so the attempt is noted first. The agent drops that note when its host
    leaves, and a note from this boot is ignored: a pulled cable or Ctrl-C condemns nothing.
    """
    key = "crash", plan.to_json(), device.connection.folders(plan)
    known = None if fresh else device.recall(key)
    if known and "boot" in known:
        if known["boot"] != device.boot_id:
            raise WorkerCrash(REBOOTED, remembered=True)
    elif known and not known["hung"]:
        raise WorkerCrash(known["message"], remembered=True)
    elif known and (timeout_s == known["timeout_s"] or (timeout_s or 1e9) < (known["timeout_s"] or 0)):
        raise WorkerTimeout(known["message"], remembered=True)

    device.remember(key, {"boot": device.boot_id}, durable=True, until_exit=True)
    outcome = None
    try:
        yield
    except WorkerError as error:
        outcome = {"hung": isinstance(error, WorkerTimeout), "message": str(error), "timeout_s": timeout_s}
        raise
    finally:
        if not device.link.is_broken:
            device.remember(key, outcome, durable=True)
