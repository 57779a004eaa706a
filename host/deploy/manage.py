"""What is deployed on a device, and changes to it."""

from typing import Any

from edgeagent.store.deployments import Record
from edgehost.device.connected import Device
from edgehost.provision import erase
from edgehost.results import Report, Result, Verdict
from edgehost.transport import Transport


def summary(device: Device, record: Record) -> dict[str, Any]:
    """A deployment as users see it."""
    result = Result.from_json(record["result"])
    doubt = None
    if record["build"] != device.info.build:
        doubt = "the system was updated since it was checked; deploy it again"
    elif result.verdict != Verdict.PASS:
        doubt = result.reason or "no check was possible"
    return {
        "device": device.name,
        "name": record["name"],
        "version": record["version"],
        "earlier_versions": record["history"][1:],
        "model": result.model,
        "model_sha256": record["plan"]["model"],
        "backend": result.backend,
        "threads": result.threads,
        "configuration": result.label,
        "latency_ms": result.latency_ms,
        "verified": doubt is None,
        "unverified_because": doubt,
        "created": record["created"],
        "script": record["script"],
    }


def status(device: Device) -> Report:
    records = device.link.ask("deployment.list")["records"]
    report = Report(command="status", deployments=[summary(device, record) for record in records])
    if not records:
        report.notes.append(f"Nothing is deployed on {device.name}.")
    return device.finish_report(report)


def rollback(device: Device, name: str) -> Report:
    record = device.link.ask("deployment.rollback", name=name)["record"]
    note = f"{name!r} is back at version {record['version']} on {device.name}."
    return device.finish_report(
        Report(command="rollback", deployments=[summary(device, record)], notes=[note])
    )


def remove(device: Device, name: str) -> Report:
    device.link.ask("deployment.remove", name=name)
    return device.finish_report(Report(command="remove", notes=[f"Removed {name!r} from {device.name}."]))


def clean(transport: Transport) -> Report:
    """Starts no agent, so it also works where one cannot start, and installs nothing on a bare device."""
    erase(transport)
    return Report(command="clean", notes=[f"Removed all of edge's files from {transport.name}."])
