"""`edge run`."""

import json
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from edgehost.cli.arguments import AsJson, Devices, takes_options
from edgehost.options import BACKENDS, INPUTS, MODEL, Options

if TYPE_CHECKING:
    from edgehost.results import Report
    from edgehost.run import RunReport


@takes_options(BACKENDS, MODEL, INPUTS)
def run_command(
    target: Annotated[str, typer.Argument(metavar="NAME_OR_MODEL", help="A deployment's name, or a model.")],
    options: Options,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write DIR/<input's stem>.npz, keyed by output name.")
    ] = None,
    device: Devices = None,
    as_json: AsJson = False,
) -> None:
    """Stream inputs through a deployment or a model. With labels, print top classes or detections.

    With several devices, each gets a folder of its own in DIR.

    Example: edge run mobilenet --inputs photos --out results
    """
    import re
    import tempfile

    from edgeagent.errors import EdgeError
    from edgehost.cli.output import finish, leave, print_text, shown_progress
    from edgehost.device.connected import Device
    from edgehost.device.fleet import merge_reports, on_each
    from edgehost.results import finite
    from edgehost.run import Listener, run
    from edgehost.transport import find_transports

    transports = find_transports(device or ())

    answered = set[str]()

    def hear(sample: dict[str, Any]) -> None:
        if as_json:
            records.write(json.dumps(finite(sample)).encode() + b"\n")
        elif sample["answers"] is not None:
            answered.add(sample["device"])
            source = f"{sample['name']} on {sample['device']}" if len(transports) > 1 else sample["name"]
            show(f"{source}: {'; '.join(map(_answer, sample['answers'])) or 'nothing found'}")

    def work(found: Device) -> RunReport:
        folder = out / re.sub(r"[^\w@-]", "_", found.name) if out and len(transports) > 1 else out
        return run(found, target, folder, options, listeners[found.name])

    listeners = {transport.name: Listener(hear) for transport in transports}
    with tempfile.TemporaryFile() as records:
        with shown_progress() as progress:
            # Only the progress bar's own console can print above it.
            show = progress.note if sys.stdout.isatty() and sys.stderr.isatty() else print_text
            outcomes = on_each(transports, progress, work, resume=True)
        report = merge_reports("run", outcomes)
        if as_json:
            _print_json(report, records)
            leave(report, report.exit_status)
    for name, outcome in outcomes.items():
        if not isinstance(outcome, EdgeError):
            print_text(_describe(outcome, listeners[name].count, name, out))
            if not (name in answered or out or options.labels):
                print_text("For a classifier or a detector, give --labels FILE to see its answers.")
    finish(report, as_json=False)


def _print_json(report: Report, records: IO[bytes]) -> None:
    """The report's samples come from a file of one on each line, so that they are never all in memory."""
    fields = json.loads(report.to_json())
    del fields["samples"]
    sys.stdout.write(json.dumps(fields).removesuffix("}") + ', "samples": [')
    records.seek(0)
    for number, record in enumerate(records):
        sys.stdout.write(", " * bool(number) + record.decode().rstrip())
    print("]}", flush=True)


def _describe(report: RunReport, count: int, device: str, out: Path | None) -> str:
    taken = "some" if report.delegated_nodes is None else report.delegated_nodes
    return (
        f"Ran {count:,} sample{'s' * (count != 1)} on {device} in {report.seconds:.2f} s, with {report.backend} "
        f"taking {taken} of {report.total_nodes} nodes. "
        + (f"The outputs are in {out}." if out else "Give --out DIR to keep the outputs.")
    )


def _answer(answer: dict[str, Any]) -> str:
    box = f" at [{', '.join(f'{edge:z.2f}' for edge in answer['box'])}]" if "box" in answer else ""
    return f"{answer['label']} ({answer['score']:.2f}){box}"
