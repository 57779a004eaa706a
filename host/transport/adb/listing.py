"""Reading adb's list of devices, and what to do about each state."""

import re
from dataclasses import dataclass

READY = "device"
SETTLING = ("authorizing", "connecting")

_REBOOT = "It is not running Android. Restart it."
_WAIT = "It is still connecting. Try again in a few seconds."
_FIXES = {
    "unauthorized": "Unlock it and accept the USB debugging prompt. If none shows, revoke USB debugging "
    "authorisations in Developer options, and plug it in again.",
    "offline": "Run `adb reconnect offline`, or try another cable or port. Over Wi-Fi, run `adb connect` again.",
    "no permissions": "Linux denies you its USB device. Install udev rules (on Debian and Ubuntu, the package "
    "android-sdk-platform-tools-common), join the group plugdev, log in again and plug it in again.",
    "detached": "Run `adb attach`.",
    **dict.fromkeys(SETTLING, _WAIT),
    **dict.fromkeys(("recovery", "sideload", "rescue", "bootloader", "host"), _REBOOT),
}

# A serial may hold spaces, as in "adb-R58M-x (2)._adb-tls-connect._tcp", and so does one state.
_LINE = re.compile(rf"(.+?)\s+({'|'.join([READY, 'unknown', *_FIXES])})(?=\s|$)(.*)")


@dataclass(frozen=True)
class Listed:
    serial: str
    state: str
    model: str = ""
    transport_id: str = ""


def is_wireless(serial: str) -> bool:
    """An address and port, or a name from mDNS."""
    return ":" in serial or "._tcp" in serial


def parse_devices(text: str) -> list[Listed]:
    """The answer to `host:devices-l`."""
    listed = []
    for line in filter(None, map(str.strip, text.splitlines())):
        found = _LINE.match(line)
        serial, state, rest = found.groups() if found else [*line.split(None, 2), "unknown", ""][:3]
        details = dict(re.findall(r"(?<!\S)(model|transport_id):(\S+)", rest))
        listed.append(
            Listed(serial, state, details.get("model", "").replace("_", " "), details.get("transport_id", ""))
        )
    return listed


def fix_for(state: str) -> str | None:
    return None if state == READY else _FIXES.get(state, "Plug it in again, and check `adb devices`.")


def state_in_refusal(text: str) -> str | None:
    """The state that made the server refuse a device with these words."""
    if "insufficient permissions" in text:
        return "no permissions"
    found = re.match(r"device (?:still )?(unauthorized|offline|authorizing|connecting)", text)
    return found[1] if found else None
