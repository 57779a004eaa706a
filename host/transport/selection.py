"""From `--device` to transports."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from edgeagent.errors import DeviceError, InputError
from edgehost.device.link import SILENCE_S
from edgehost.options import suggest
from edgehost.transport.adb.listing import Listed, is_wireless, parse_devices
from edgehost.transport.adb.phone import AdbTransport
from edgehost.transport.adb.server import DEFAULT_PORT, AdbServer
from edgehost.transport.base import Transport
from edgehost.transport.local import LOCAL, LocalTransport

ALL = "all"
NO_PHONE = (
    "No phone is attached. Plug one in with USB debugging on (Settings, Developer options), "
    "or use `--device local` for this computer."
)

_NETWORK_ADDRESS = re.compile(r"(\[.+\]|[\w.-]+):[0-9]{1,5}")
_WIFI_CONNECT_TIMEOUT_S = 20.0


@dataclass(frozen=True)
class Attached:
    listed: Listed
    transport: AdbTransport


class Unreachable(Transport):
    """Stands for one of several choices that cannot be found, so that the others still do their work."""

    def __init__(self, name: str, error: DeviceError) -> None:
        super().__init__(name)
        self.error = error


def find_transports(selectors: Sequence[str] | str = ()) -> list[Transport]:
    """A phone that is not ready is included. Connecting to it fails, and says how to fix that."""
    given = [selectors] if isinstance(selectors, str) else list(selectors)
    if not given and (serial := os.environ.get("ANDROID_SERIAL")):
        return [_phone(AdbServer.from_environment(), serial)]
    if not given:
        return [_only_phone()]
    named: dict[str, Transport] = {}
    for selector in given:
        try:
            named |= {transport.name: transport for transport in _select(selector)}
        except DeviceError as error:
            if len(given) == 1:
                raise
            named[selector] = Unreachable(selector, error)
    return without_aliases(list(named.values()))


def attached_phones(server: AdbServer, prefix: str = "") -> list[Attached]:
    """Everything that the server lists, in any state and under every serial."""
    listing = parse_devices(server.query("host:devices-l"))
    counts = Counter(listed.serial for listed in listing)
    attached = []
    for listed in listing:
        # Cheap phones may share one serial.
        transport_id = listed.transport_id if counts[listed.serial] > 1 else ""
        name = prefix + listed.serial + (f"#{transport_id}" if transport_id else "")
        attached.append(Attached(listed, AdbTransport(server, listed.serial, name, transport_id)))
    return attached


def without_aliases(transports: Sequence[Transport]) -> list[Transport]:
    """A phone that is on USB and Wi-Fi at once, or on Wi-Fi twice, counts once. The cable wins."""
    phones = [transport for transport in transports if isinstance(transport, AdbTransport)]
    wireless = [phone for phone in phones if is_wireless(phone.serial)]
    if len(phones) < 2 or not wireless:
        return list(transports)
    first: dict[object, Transport] = {}
    aliases = []
    for phone in sorted(phones, key=wireless.__contains__):
        if first.setdefault(_identity(phone), phone) is not phone and phone in wireless:
            aliases.append(phone)
    return [transport for transport in transports if transport not in aliases]


def parse_server_url(url: str) -> tuple[AdbServer, str, str]:
    """`adb://HOST[:PORT][/SERIAL]`: the server, the prefix of its phones' names, and the serial."""
    try:
        parts = urlsplit(url, allow_fragments=False)
        if not parts.hostname:
            raise ValueError("it names no host")
        server = AdbServer((parts.hostname, parts.port or DEFAULT_PORT))
    except ValueError as error:
        raise InputError(f"{url!r} is no address ({error}). Write adb://HOST[:PORT][/SERIAL].") from None
    return server, f"adb://{parts.netloc}/", unquote(parts.path.lstrip("/"))


def _identity(phone: AdbTransport) -> object:
    """Emulators share their hardware serial, but not the time and the random number of their boot."""
    command = "getprop ro.serialno; grep btime /proc/stat; cat /proc/sys/kernel/random/boot_id"
    try:
        answer = phone.run(command, timeout_s=SILENCE_S).stdout
    except DeviceError:
        return phone
    return (phone.server, answer) if answer.strip() else phone


def _select(selector: str) -> Sequence[Transport]:
    if selector == LOCAL:
        return [LocalTransport()]
    if selector.startswith("ssh://"):
        from edgehost.transport.ssh import SshTransport

        return [SshTransport(selector)]
    if selector.startswith("adb://"):
        server, prefix, serial = parse_server_url(selector)
        return _phones(server, serial or ALL, prefix)
    return _phones(AdbServer.from_environment(), selector)


def _phones(server: AdbServer, selector: str, prefix: str = "") -> list[AdbTransport]:
    if selector != ALL:
        return [_phone(server, selector, prefix)]
    if attached := attached_phones(server, prefix):
        return [phone.transport for phone in attached]
    raise DeviceError(f"The adb server at {server} has no phone. Plug one in there." if prefix else NO_PHONE)


def _only_phone() -> Transport:
    phones = without_aliases(_phones(AdbServer.from_environment(), ALL))
    if len(phones) > 1:
        names = ", ".join(phone.name for phone in phones)
        raise InputError(
            f"{len(phones)} phones are attached: {names}. Choose with --device SERIAL or --device all."
        )
    return phones[0]


def _phone(server: AdbServer, serial: str, prefix: str = "") -> AdbTransport:
    known = {phone.transport.name: phone.transport for phone in attached_phones(server, prefix)}
    if prefix + serial in known:
        return known[prefix + serial]
    if not _NETWORK_ADDRESS.fullmatch(serial):
        choices = list(known) if prefix else [*known, ALL, LOCAL]
        advice = suggest(prefix + serial, choices) if known else NO_PHONE
        raise DeviceError(f"There is no device {prefix + serial!r}. {advice}")
    answer = server.query(f"host:connect:{serial}", _WIFI_CONNECT_TIMEOUT_S)
    # A phone that has yet to authorise this computer is listed all the same.
    if not answer.startswith(("connected to", "already connected to", "failed to authenticate to")):
        raise DeviceError(
            f"adb could not connect to {serial}: {answer}. Turn on Wireless debugging on the phone, "
            "pair once with `adb pair`, and give the address that the phone shows."
        )
    return AdbTransport(server, serial, prefix + serial)
