"""`edge exec`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from edgehost.cli.arguments import takes_options
from edgehost.options import BACKENDS, Options

CONTEXT_SETTINGS = {"ignore_unknown_options": True}


@takes_options(BACKENDS)
def exec_command(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT.py", help="Your Python script.")],
    options: Options,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ARGUMENTS]...", help="For the script. Put -- before any that edge has too."),
    ] = None,
    push: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A file or folder to put beside the script. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the files that the script writes to DIR.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the script after this long. Default: never.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            "-d",
            metavar="DEVICE",
            help="A serial, local or ssh://user@host. Default: the only phone.",
        ),
    ] = None,
) -> None:
    """Run your Python script on a device, with edgeagent and numpy, and exit with its status.

    It runs in a folder of its own, which is removed afterwards. The cpu, gpu and numpy backends are
    always there; name any other with --backend, so that its runtime is installed.

    Example: edge exec classify.py --push model.tflite -- model.tflite
    """
    from dataclasses import replace

    from edgehost.backends import backend_names
    from edgehost.cli.output import PlainProgress
    from edgehost.device.script import Script, run_script
    from edgehost.phone import connect

    options = replace(options, timeout=timeout)
    backend_names(options)
    gathered = Script.gather(script, arguments or (), push or ())
    with connect(device, PlainProgress()) as phone:
        status = run_script(phone, gathered, options, out, sys.stdout.buffer, sys.stderr.buffer)
    raise typer.Exit(status)
