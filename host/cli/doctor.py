"""`edge doctor`."""

from itertools import groupby

import typer

from edgehost.cli.arguments import AsJson, Devices, takes_options
from edgehost.options import BACKENDS, Options


@takes_options(BACKENDS)
def doctor_command(options: Options, device: Devices = None, as_json: AsJson = False) -> None:
    """Check each link of the chain on a device, and say how to fix what fails.

    It ends with one tiny, checked inference on each backend. Attach the output of --json to a bug report.

    Example: edge doctor --json > doctor.json
    """
    from edgehost.backends import backend_names
    from edgehost.cli.output import print_json, print_text, shown_progress
    from edgehost.doctor import examine

    backend_names(options)
    with shown_progress() as progress:
        checkup = examine(device or (), options, progress)
    if as_json:
        print_json(checkup.to_json())
        raise typer.Exit(checkup.exit_status)
    for name, steps in groupby(checkup.steps, lambda step: step.device):
        print_text(name or "This computer")
        for step in steps:
            heading = f"  {step.status:8} {step.step:14} "
            lines = [*step.found.splitlines(), *([f"Fix: {step.fix}"] if step.fix else [])]
            print_text(heading + f"\n{' ' * len(heading)}".join(lines))
    raise typer.Exit(checkup.exit_status)
