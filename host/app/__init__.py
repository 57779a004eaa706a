"""From a deployment into the user's app: its files, and the code that loads them the same way."""

from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.errors import DeviceError, InputError, LinkError
from edgeagent.plan import Plan
from edgehost.app.kotlin import app_code
from edgehost.app.package import app_transport, copy_into_app
from edgehost.options import Options
from edgehost.results import Report, Verdict

if TYPE_CHECKING:
    from edgeagent.store.deployments import Record
    from edgehost.device.connected import Device

__all__ = ["app_code", "app_transport", "copy_into_app", "hand_to_app"]


def hand_to_app(
    device: Device, record: Record, options: Options, package: str | None, report: Report, has_flex: bool
) -> None:
    """Add the code for an app to a deploy's report and, with a `package`, copy the files into that app."""
    runtime = Path(options.runtime)
    own_runtime = runtime.name if runtime.suffix else None
    code = app_code(Plan.from_json(record["plan"]), record["name"], record["folders"], own_runtime, has_flex)
    report.deployments[-1]["app"] = {
        "kotlin": "\n".join(code.kotlin),
        "manifest": code.manifest,
        "file": None,
    }
    report.notes.append(str(code))
    if package is None:
        return
    if record["result"]["verdict"] != Verdict.PASS:
        report.failures.append(f"{package} got nothing, because the model is unverified.")
        return
    try:
        path = report.deployments[-1]["app"]["file"] = copy_into_app(device, package, record)
    except LinkError:
        raise
    except (DeviceError, InputError) as error:
        report.errors.append({"device": device.name, "message": str(error), "exit_status": error.exit_status})
    else:
        report.notes.append(
            f"Copied into {package} on {device.name}: {path}, with its configuration beside it."
        )
