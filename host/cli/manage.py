"""`edge status`, `rollback`, `remove` and `clean`."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from edgeagent.errors import InputError
from edgehost.cli.arguments import AsJson, Devices, Yes

if TYPE_CHECKING:
    from edgehost.device.connected import Device
    from edgehost.results import Report

Name = Annotated[str, typer.Argument(metavar="NAME", help="A deployment's name.")]


def status_command(device: Devices = None, as_json: AsJson = False) -> None:
    """Show what is deployed on a device, with the path of each deployment's script.

    Example: edge status --device all
    """
    from edgehost.deploy.manage import status

    _on_each("status", device, as_json, status)


def rollback_command(name: Name, device: Devices = None, as_json: AsJson = False) -> None:
    """Go back to a deployment's previous version.

    Example: edge rollback mobilenet
    """
    from edgehost.deploy.manage import rollback

    _on_each("rollback", device, as_json, lambda found: rollback(found, name))


def remove_command(name: Name, device: Devices = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Remove a deployment, with all its versions.

    Example: edge remove mobilenet --yes
    """
    from edgehost.deploy.manage import remove

    _confirm(f"Remove {name!r} and all its versions", device, yes)
    _on_each("remove", device, as_json, lambda found: remove(found, name))


def clean_command(device: Devices = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """Remove all of edge's files from a device: deployments, models, caches and runtimes.

    Example: edge clean --device all --yes
    """
    from edgehost.cli.output import finish
    from edgehost.deploy.manage import clean
    from edgehost.device.fleet import merge_reports, on_transports
    from edgehost.transport import find_transports

    _confirm("Remove every deployment and all other files of edge", device, yes)
    finish(merge_reports("clean", on_transports(find_transports(device or ()), clean)), as_json)


def _confirm(action: str, devices: list[str] | None, yes: bool) -> None:
    from edgehost.transport import find_transports

    if yes:
        return
    question = f"{action} from {', '.join(transport.name for transport in find_transports(devices or ()))}?"
    if not sys.stdin or not sys.stdin.isatty():
        raise InputError(f"{question} There is no terminal to answer on, so nothing was removed. Pass --yes.")
    typer.confirm(question, abort=True, err=True)


def _on_each(
    command: str, devices: list[str] | None, as_json: bool, work: Callable[[Device], Report]
) -> None:
    from edgehost.cli.output import finish, shown_progress
    from edgehost.device.fleet import report_on_each

    with shown_progress() as progress:
        report = report_on_each(command, devices, progress, work)
    finish(report, as_json)
