"""`compare`: each backend's outputs against the reference."""

from edgehost.backends import candidates
from edgehost.device.connected import Device
from edgehost.results import Report
from edgehost.verify.checker import Checker


def compare(device: Device, checker: Checker) -> Report:
    job = checker.job
    report = Report(command="compare")
    for candidate in candidates(device, job.options):
        result = checker.check(device, job.plan(candidate.config))
        result.required = candidate.required
        report.results.append(result)
    report.fail_on_verdicts()
    if not any(result.init_ms is not None or result.is_failure for result in report.results):
        report.failures.append(f"No backend on {device.name} can run {job.name}.")
    report.notes += job.input_notes
    return device.finish_report(report)
