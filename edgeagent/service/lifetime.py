"""How a worker makes sure that it is never a burden on the device."""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int) -> None:
    """adbd signals only the process that it started, and a hung driver never notices the end of its input."""
    if sys.platform in ("linux", "android"):
        libc = ctypes.CDLL("libc.so" if sys.platform == "android" else None)
        libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    if sys.platform == "win32":
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(1)


def offer_self_to_oom_killer() -> None:
    """adbd's children are shielded from it, so a runaway worker would cost the user's apps their lives."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
