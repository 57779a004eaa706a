"""`edge devices`."""

from dataclasses import asdict
from typing import Annotated

import typer

from edgehost.cli.arguments import AsJson


def devices_command(
    servers: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[adb://HOST[:PORT]]...", help="Other adb servers. Default: the adb command's."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List attached phones, and how to fix those that are not ready.

    Example: edge devices
    """
    from edgehost.cli.output import print_json, print_text
    from edgehost.report.text import table
    from edgehost.transport.selection import NO_PHONE
    from edgehost.transport.survey import survey

    phones = survey(servers or ())
    if as_json:
        print_json({"command": "devices", "devices": [asdict(phone) for phone in phones]})
        return
    if not phones:
        print_text(NO_PHONE)
        return
    rows = [(phone.serial, phone.state, phone.model, phone.api, phone.abi) for phone in phones]
    heading, *lines = table(
        [("serial", "state", "model", "api", "abi"), *([str(cell or "-") for cell in row] for row in rows)]
    )
    print_text(heading)
    for phone, line in zip(phones, lines, strict=True):
        print_text(f"{line}\n    {phone.fix}" if phone.fix else line)
