"""Waiting for programs that give no sign when they are ready."""

import time
from collections.abc import Callable

from edgeemulator.errors import EmulatorError

TIMEOUT_S = 30
POLL_S = 0.005


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise EmulatorError(f"Waited {TIMEOUT_S} s in vain for {what}.")
        time.sleep(POLL_S)
