"""Every phone that adb servers list, ready or not, with what would make it ready."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from edgeagent.errors import DeviceError, InputError
from edgehost.transport.adb.listing import READY, fix_for
from edgehost.transport.adb.server import AdbServer
from edgehost.transport.selection import Attached, attached_phones, parse_server_url, without_aliases

_MAX_THREADS = 32


@dataclass(frozen=True)
class Seen:
    serial: str  # What `--device` takes.
    state: str  # adb's, or "duplicate", "starting" or "unusable".
    model: str | None = None
    api: int | None = None
    abi: str | None = None
    fix: str | None = None


def survey(server_urls: Sequence[str] = ()) -> list[Seen]:
    """Without addresses, of the adb command's own server."""
    attached = [] if server_urls else attached_phones(AdbServer.from_environment())
    for url in server_urls:
        if not url.startswith("adb://"):
            raise InputError(f"{url!r} is no adb server. Write adb://HOST[:PORT].")
        attached += attached_phones(*parse_server_url(url)[:2])
    distinct = without_aliases([phone.transport for phone in attached])
    with ThreadPoolExecutor(_MAX_THREADS) as pool:
        return list(pool.map(lambda phone: _look_at(phone, phone.transport not in distinct), attached))


def _look_at(phone: Attached, is_alias: bool) -> Seen:
    name, listed = phone.transport.name, phone.listed
    if listed.state != READY:
        return Seen(name, listed.state, listed.model or None, fix=fix_for(listed.state))
    try:
        facts = phone.transport.facts()
        api, abi = facts.api, facts.abi
    except DeviceError as error:
        return Seen(name, "unusable", listed.model or None, fix=str(error))
    if is_alias:
        return Seen(
            name,
            "duplicate",
            facts.model,
            api,
            abi,
            "It is listed under another serial too, and counts once.",
        )
    if not facts.has_booted:
        return Seen(name, "starting", facts.model, api, abi, "Wait for its home screen.")
    return Seen(name, READY, facts.model, api, abi)
