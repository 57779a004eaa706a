"""From `--edge-device` to devices, described in plain values that can be sent to other processes."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeagent.errors import DeviceError, InputError
from edgeemulator.errors import EmulatorError
from edgehost.paths import cache_dir
from edgehost.transport import Transport, find_transports
from edgehost.transport.adb.phone import AdbTransport
from edgehost.transport.adb.server import AdbServer
from edgehost.transport.selection import Unreachable

if TYPE_CHECKING:
    from edgeemulator import PhoneSpec

VIRTUAL, SDK = "virtual", "sdk"
_SETTINGS = {VIRTUAL: ("api", "phones", "nnapi", "link", "no-gpu"), SDK: ("api", "16k")}
_SWITCHES, _NUMBERS = ("no-gpu", "16k"), ("api", "phones")


@dataclass(frozen=True)
class Slot:
    name: str
    serial: str | None = None  # Where it is not the name.
    adb_socket: str | None = None  # Virtual phones have an adb server of their own.
    missing: str | None = None  # Why there is no such device.

    @property
    def group(self) -> str:
        """For pytest-xdist, which gives `@` and brackets a meaning."""
        return self.name.translate(str.maketrans("@[]", "___"))

    @property
    def lock_path(self) -> Path:
        if self.adb_socket:
            return Path(self.adb_socket).with_name(f"{self.serial}.lock")
        return (
            cache_dir() / f"test-{hashlib.sha256((self.serial or self.name).encode()).hexdigest()[:16]}.lock"
        )

    def transport(self) -> Transport:
        if self.adb_socket and self.serial:
            return AdbTransport(AdbServer(self.adb_socket), self.serial, self.name)
        return find_transports([self.serial or self.name])[0]


def find_slots(selectors: Sequence[str], running: ExitStack) -> list[Slot]:
    """Phones that are started for the run end with `running`."""
    by_kind: dict[str, list[str]] = {VIRTUAL: [], SDK: [], "": []}
    for selector in selectors:
        kind = selector.partition(":")[0]
        by_kind[kind if kind in _SETTINGS else ""].append(selector)
    specs = [spec for selector in by_kind[VIRTUAL] for spec in _specs(selector)]
    emulators = {selector: _settings(selector) for selector in by_kind[SDK]}
    slots = _attached(by_kind[""]) if by_kind[""] or not selectors else []
    slots += _virtual(specs, running) if specs else []
    return slots + [_emulator(selector, settings, running) for selector, settings in emulators.items()]


def _attached(selectors: Sequence[str]) -> list[Slot]:
    try:
        transports = find_transports(selectors)
    except DeviceError as error:
        return [Slot(selectors[0] if selectors else "no-phone", missing=_for_pytest(error))]
    except InputError as error:
        raise InputError(_for_pytest(error)) from None
    return [
        Slot(found.name, missing=_for_pytest(found.error) if isinstance(found, Unreachable) else None)
        for found in transports
    ]


def _for_pytest(error: Exception) -> str:
    return str(error).replace("--device", "--edge-device")


def _virtual(specs: Sequence[PhoneSpec], running: ExitStack) -> list[Slot]:
    from edgeemulator import VirtualPhones

    try:
        lab = running.enter_context(VirtualPhones(specs))
    except EmulatorError as error:
        return [Slot(VIRTUAL, missing=str(error))]
    return [
        Slot(f"{VIRTUAL}{number}-api{phone.api}", phone.serial, str(lab.adb_socket))
        for number, phone in enumerate(lab.phones, 1)
    ]


def _emulator(selector: str, settings: dict[str, Any], running: ExitStack) -> Slot:
    from edgeemulator import SdkEmulator
    from edgeemulator.spec import DEFAULT_API

    api, pages_16k = settings.get("api", DEFAULT_API), "16k" in settings
    try:
        emulator = running.enter_context(SdkEmulator(api, pages_16k))
    except EmulatorError as error:
        return Slot(selector, missing=str(error))
    return Slot(f"{SDK}-api{api}{'-16k' * pages_16k}", emulator.serial)


def _specs(selector: str) -> list[PhoneSpec]:
    from edgehost.cli.emulator_phones import PhoneFlags

    settings = _settings(selector)
    settings["gpu"] = not settings.pop("no-gpu", False)
    if "api" in settings:
        settings["api"] = str(settings["api"])
    return PhoneFlags(**settings).specs()


def _settings(selector: str) -> dict[str, Any]:
    kind, _, text = selector.partition(":")
    settings: dict[str, Any] = {}
    for item in filter(None, text.split(",")):
        key, _, value = item.partition("=")
        is_number = value.isdecimal() and int(value) > 0
        if (
            key not in _SETTINGS[kind]
            or (key in _SWITCHES) == bool(value)
            or (key in _NUMBERS and not is_number)
        ):
            forms = (
                key if key in _SWITCHES else f"{key}={'N' if key in _NUMBERS else 'NAME'}"
                for key in _SETTINGS[kind]
            )
            raise InputError(f"{selector!r} has {item!r}. After `{kind}:`, give some of {','.join(forms)}.")
        settings[key] = int(value) if key in _NUMBERS else value or True
    return settings
