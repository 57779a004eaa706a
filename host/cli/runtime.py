"""`edge runtime`: the pinned archives that phones are provisioned from."""

from typing import TYPE_CHECKING, Annotated

import typer

from edgeagent.errors import InputError
from edgehost.cli.arguments import AsJson
from edgehost.options import split_list, suggest

if TYPE_CHECKING:
    from edgehost.provision.lock import Artifact

app = typer.Typer(
    help="Manage the runtimes that are installed on phones.\n\nExample: edge runtime fetch",
    no_args_is_help=True,
)

Abis = Annotated[
    str | None, typer.Option("--abi", metavar="LIST", help="arm64-v8a or x86_64. Default: both.")
]
Parts = Annotated[
    str | None,
    typer.Option(
        "--part", metavar="LIST", help="python, litert, classic, classic-gpu or numpy. Default: all."
    ),
]


@app.command("list")
def list_archives(abi: Abis = None, part: Parts = None, as_json: AsJson = False) -> None:
    """Show each pinned archive, and whether this computer has it.

    Example: edge runtime list --abi arm64-v8a
    """
    _show(_chosen(abi, part), as_json, [])


@app.command()
def fetch(abi: Abis = None, part: Parts = None, as_json: AsJson = False) -> None:
    """Download the archives now, so that phones can be provisioned offline later.

    The folder that they go to can be copied to another computer, or served as EDGE_MIRROR.

    Example: edge runtime fetch --abi arm64-v8a
    """
    from edgehost.cli.output import print_error, shown_progress
    from edgehost.provision import download

    artifacts, errors = _chosen(abi, part), []
    with shown_progress() as progress:
        for artifact in artifacts:
            try:
                download.fetch(artifact, progress)
            except download.FetchError as error:
                errors.append(str(error))
    _show(artifacts, as_json, errors)
    for message in errors:
        print_error(message, download.FetchError.exit_status, as_json=False)
    raise typer.Exit(download.FetchError.exit_status if errors else 0)


def _chosen(abi: str | None, part: str | None) -> list[Artifact]:
    from edgehost.provision.lock import load_lock

    artifacts = load_lock().artifacts
    abis = _known(abi, "ABI", [name for artifact in artifacts for name in artifact.abis])
    parts = _known(part, "part", [artifact.part for artifact in artifacts])
    return [artifact for artifact in artifacts if artifact.part in parts and abis.intersection(artifact.abis)]


def _known(given: str | None, kind: str, known: list[str]) -> set[str]:
    for name in split_list(given):
        if name not in known:
            raise InputError(f"There is no {kind} {name!r}. {suggest(name, sorted(set(known)))}")
    return set(split_list(given) or known)


def _show(artifacts: list[Artifact], as_json: bool, errors: list[str]) -> None:
    from dataclasses import asdict

    from edgehost.cli.output import print_json, print_text
    from edgehost.provision.download import downloads_dir, find_archive
    from edgehost.provision.lock import FetchError
    from edgehost.report.text import table

    found = [(artifact, find_archive(artifact) is not None) for artifact in artifacts]
    if as_json:
        print_json(
            {
                "folder": str(downloads_dir()),
                "archives": [{**asdict(artifact), "present": is_here} for artifact, is_here in found],
                "errors": [
                    {"device": None, "message": text, "exit_status": FetchError.exit_status}
                    for text in errors
                ],
            }
        )
        return
    rows = [
        (artifact.part, "present" if is_here else "missing", artifact.file) for artifact, is_here in found
    ]
    print_text("\n".join([f"In {downloads_dir()}:", *table([("", *row) for row in rows])]))
