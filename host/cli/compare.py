"""`edge compare`."""

from edgehost.cli.arguments import AsJson, Devices, Model, Outputs, takes_options
from edgehost.options import BACKENDS, CHECKS, INPUTS, MODEL, Options


@takes_options(BACKENDS, MODEL, INPUTS, CHECKS)
def compare_command(
    model: Model, options: Options, device: Devices = None, as_json: AsJson = False, output: Outputs = None
) -> None:
    """Check each backend's outputs against the reference.

    Example: edge compare model.tflite --backend gpu --inputs photos
    """
    from edgehost.cli.output import finish, shown_progress
    from edgehost.device.fleet import report_on_each
    from edgehost.job import Job
    from edgehost.verify import Checker
    from edgehost.verify.compare import compare

    with shown_progress() as progress, Checker(Job.load(model, options)) as checker:
        checker.start()
        report = report_on_each("compare", device, progress, lambda found: compare(found, checker))
    finish(report, as_json, output)
