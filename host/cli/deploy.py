"""`edge deploy`."""

from typing import Annotated

import typer

from edgehost.cli.arguments import AsJson, Devices, Model, Outputs, takes_options
from edgehost.options import BACKENDS, BUDGET, CHECKS, DEPLOY, INPUTS, MODEL, Options


@takes_options(BACKENDS, MODEL, INPUTS, CHECKS, DEPLOY, BUDGET)
def deploy_command(
    model: Model,
    options: Options,
    name: Annotated[str | None, typer.Option(help="The deployment's name. Default: the file's stem.")] = None,
    package: Annotated[
        str | None, typer.Option(help="Also copy the verified model into this debuggable app's folder.")
    ] = None,
    device: Devices = None,
    as_json: AsJson = False,
    output: Outputs = None,
) -> None:
    """Try the backends, and install the fastest one that passes.

    Example: edge deploy model.tflite --inputs photos
    """
    from edgehost.device.fleet import in_background, report_on_each
    from edgehost.job import Job

    job = Job.load(model, options)
    hashing = in_background(lambda: job.model.sha256)  # For 100 MB, it takes as long as the imports below.

    from edgehost.cli.output import finish, shown_progress
    from edgehost.deploy import deploy, deployment_name
    from edgehost.verify import Checker

    hashing.result()
    deployed_as = deployment_name(job, name)
    with shown_progress() as progress, Checker(job) as checker:
        report = report_on_each(
            "deploy",
            device,
            progress,
            lambda found: deploy(found, job, checker, deployed_as, package),
            resume=True,
        )
    finish(report, as_json, output)
