"""`edge diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeagent.errors import InputError
from edgehost.cli.arguments import AsJson, Devices, Model, Outputs, takes_options
from edgehost.options import BACKENDS, CHECKS, INPUTS, MODEL, Options


@takes_options(BACKENDS, MODEL, INPUTS, CHECKS)
def diagnose_command(
    model: Model,
    options: Options,
    fix: Annotated[
        str | None,
        typer.Option(metavar="OUT.tflite", help="Save a rewritten model that the backend gets right."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Where the models that show each fault go. Default: <model>.faults."
        ),
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Give the error of every tensor.")] = False,
    device: Devices = None,
    as_json: AsJson = False,
    output: Outputs = None,
) -> None:
    """Find the operators at fault, and repair the model.

    Example: edge diagnose model.tflite --backend gpu --fix fixed.tflite
    """
    from edgehost.cli.output import finish, shown_progress
    from edgehost.device.fleet import report_on_each
    from edgehost.diagnose.command import Diagnosis
    from edgehost.job import Job
    from edgehost.transport import find_transports
    from edgehost.verify import Checker

    job = Job.load(model, options)
    with shown_progress() as progress, Checker(job) as checker:
        diagnosis = Diagnosis(checker, out or f"{Path(job.name).stem}.faults", fix, layers)
        if fix and len(find_transports(device or ())) > 1:
            raise InputError("--fix writes one model, for one device. Name one with --device.")
        checker.start()
        report = report_on_each("diagnose", device, progress, diagnosis.run)
    finish(report, as_json, output)
