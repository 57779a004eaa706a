"""`edge run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgehost.cli.arguments import AsJson, Devices, takes_options
from edgehost.options import BACKENDS, INPUTS, MODEL, Options

if TYPE_CHECKING:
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

    from edgeagent.errors import EdgeError
    from edgehost.cli.output import finish, print_text, shown_progress
    from edgehost.device import Device
    from edgehost.fleet import merge_reports, on_each
    from edgehost.run import run
    from edgehost.transport import find_transports

    transports = find_transports(device or ())

    def work(found: Device) -> "RunReport":
        folder = out / re.sub(r"[^\w@-]", "_", found.name) if out and len(transports) > 1 else out
        return run(found, target, folder, options, keep_outputs=False)

    with shown_progress() as progress:
        outcomes = on_each(transports, progress, work, resume=True)
    for name, outcome in outcomes.items():
        if not as_json and not isinstance(outcome, EdgeError):
            print_text(_describe(outcome, name, out))
    finish(merge_reports("run", outcomes), as_json)


def _describe(report: "RunReport", device: str, out: Path | None) -> str:
    lines = [
        f"{sample['name']}: {'; '.join(map(_answer, sample['answers'])) or 'nothing found'}"
        for sample in report.samples
        if sample["answers"] is not None
    ]
    count, taken = len(report.samples), "some" if report.delegated_nodes is None else report.delegated_nodes
    lines.append(
        f"Ran {count:,} sample{'s' * (count != 1)} on {device} in {report.seconds:.2f} s, with {report.backend} "
        f"taking {taken} of {report.total_nodes} nodes. "
        + (f"The outputs are in {out}." if out else "Give --out DIR to keep the outputs.")
    )
    return "\n".join(lines)


def _answer(answer: dict[str, Any]) -> str:
    box = f" at {answer['box']}" if "box" in answer else ""
    return f"{answer['label']} ({answer['score']:.2f}){box}"
