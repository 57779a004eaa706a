"""Virtual phones and the software GPU for tests, which skip with the reason where neither can run."""

import functools
import os
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from edgeemulator import PhoneSpec, VirtualPhones, set_up, why_unavailable
from edgeemulator.lab import UNSET_VARIABLES

_why_unavailable = functools.cache(why_unavailable)


def require_phones():
    if reason := _why_unavailable():
        pytest.skip(reason)


def virtual_phones(*specs):
    """`with virtual_phones(PhoneSpec(api=28)) as lab:`. With no spec, one phone at the default API level."""
    require_phones()
    return VirtualPhones(specs or [PhoneSpec()])


@contextmanager
def attached(lab):
    """Point this process, and those that it starts, at the lab's adb server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in UNSET_VARIABLES:
            patch.delenv(name, raising=False)
        for name, value in lab.variables(os.environ["PATH"]).items():
            patch.setenv(name, value)
        yield lab


@contextmanager
def attached_phones(*specs):
    """`virtual_phones`, `attached`."""
    with virtual_phones(*specs) as lab, attached(lab):
        yield lab


@functools.cache
def gpu_environment():
    """Variables that give LiteRT the software GPU on this computer itself. EDGE_OWN_GPU=1 keeps its own."""
    if os.environ.get("EDGE_OWN_GPU"):
        return {}
    require_phones()
    return set_up().gpu_environment


def lab_processes(folder):
    """The ids of the processes that name a lab's folder: its supervisor and its sandboxes."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if bytes(folder) in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found
