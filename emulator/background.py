"""Phones that stay up between commands. A link in the cache folder leads to them."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from edgeemulator.errors import EmulatorError
from edgeemulator.lab import LAB_VARIABLE, Lab, VirtualPhones
from edgeemulator.spec import PhoneSpec
from edgeemulator.tools import emulator_home


def start_in_background(specs: Sequence[PhoneSpec]) -> Lab:
    if _background_lab() is not None:
        raise EmulatorError("Virtual phones are running already. Stop them first: edge emulator stop")
    lab = VirtualPhones(specs, detached=True)
    try:
        _link().symlink_to(lab.folder)
    except OSError as error:
        lab.stop()
        raise EmulatorError(f"Cannot record the running phones: {error}.") from error
    return lab


def stop_background() -> bool:
    """Whether any were running."""
    lab = _background_lab()
    if lab is not None:
        lab.stop()
        _link().unlink(missing_ok=True)
    return lab is not None


def current_lab() -> Lab:
    """The phones that this process was given, else those in the background."""
    if folder := os.environ.get(LAB_VARIABLE):
        return Lab(Path(folder))
    if lab := _background_lab():
        return lab
    raise EmulatorError("No virtual phones are running. Start some: edge emulator start")


def _link() -> Path:
    return emulator_home() / "running"


def _background_lab() -> Lab | None:
    """Clears away phones that ended without `stop`, as when the computer restarted."""
    if not _link().is_symlink():
        return None
    folder = _link().readlink()
    try:
        return Lab(folder)
    except EmulatorError:
        shutil.rmtree(folder, ignore_errors=True)
        _link().unlink()
        return None
