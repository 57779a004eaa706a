"""Running a user's command in the foreground, so that a signal ends it before its phones go."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
SIGNAL_STATUS_BASE = 128


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Let clean-up run, where the default would end the process on the spot."""
    with _handling_signals(lambda number: sys.exit(SIGNAL_STATUS_BASE + number)):
        yield


def run_command(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The command's exit status, as a shell would give it."""
    if sys.platform == "win32":
        # The console sends Ctrl-C to the command too.
        with _handling_signals(lambda number: None):
            return subprocess.call(command, env=environment)

    # On a terminal the command must stay in our process group, to read the keyboard. Elsewhere it gets a
    # group of its own, so that a signal reaches all of its processes, and each only once.
    own_group = _foreground_group() is None
    child: subprocess.Popen[bytes] | None = None
    early_signals: list[int] = []

    def pass_on(number: int) -> None:
        if child is None:
            early_signals.append(number)
        elif own_group:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, number)
        elif number != signal.SIGINT or _foreground_group() != os.getpgrp():
            child.send_signal(number)

    with _handling_signals(pass_on):
        child = subprocess.Popen(command, env=environment, process_group=0 if own_group else None)
        for number in early_signals:
            child.send_signal(number)
        status = child.wait()
    return status if status >= 0 else SIGNAL_STATUS_BASE - status


@contextmanager
def _handling_signals(handler: Callable[[int], None]) -> Iterator[None]:
    # A signal that is ignored, as under nohup, stays so.
    heeded = [number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda received, frame: handler(received)) for number in heeded}
    try:
        yield
    finally:
        for number, old_handler in previous.items():
            signal.signal(number, old_handler)


def _foreground_group() -> int | None:
    """The process group that gets Ctrl-C. None without a terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None
