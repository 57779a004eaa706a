"""`deploy`: try the backends, and install the fastest one that passes."""

from pathlib import Path

from edgeagent.errors import InputError
from edgeagent.flex import has_flex_operators
from edgehost.app import app_transport, hand_to_app
from edgehost.deploy.contest import Contest
from edgehost.deploy.install import install
from edgehost.deploy.manage import summary
from edgehost.device.connected import Device
from edgehost.job import Job
from edgehost.results import Report, Verdict
from edgehost.verify import Checker

MAX_NAME_LENGTH = 200


def deployment_name(job: Job, name: str | None) -> str:
    if name is None:
        return job.name if job.model.label != str(job.model.path) else Path(job.name).stem
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InputError(f"A deployment's name needs 1 to {MAX_NAME_LENGTH} characters. Give another --name.")
    return name


def deploy(device: Device, job: Job, checker: Checker, name: str, package: str | None = None) -> Report:
    """The device keeps its earlier deployment unless a candidate has passed on it."""
    if package is not None:
        app_transport(device, package)
    earlier = device.link.ask("deployment.get", name=name, required=False)["record"]
    contest = Contest(device, job, checker)
    contest.run()
    winner = contest.winner(earlier["plan"] if earlier else None)
    report = Report(command="deploy", results=[entry.result for entry in contest.entries])
    report.notes += job.input_notes
    if winner is None:
        kept = f" Version {earlier['version']} of {name!r} stays in place." if earlier else ""
        is_slow = any(result.over_budget for result in report.results)
        cause = "no backend passed within the budget" if is_slow else "no backend passed"
        report.failures.append(f"Nothing was installed on {device.name}: {cause}.{kept}")
        return device.finish_report(report)

    winner.result.chosen = True
    record, is_new = install(device, job, name, winner, earlier)
    report.deployments.append({**summary(device, record), "is_new": is_new})
    state = "is now" if is_new else "was already"
    report.notes.append(
        f"{name!r} {state} at version {record['version']} on {device.name}, running on {winner.result.label}: "
        f"{contest.why(winner)}"
    )
    if winner.result.verdict != Verdict.PASS:
        report.notes.append("It is unverified. To verify it, deploy with real --inputs or expected outputs.")
    if not winner.plan.is_whole:
        stock = contest.best_for_apps()
        best = stock.result.label if stock else "none of those tried. Add cpu to --backend"
        report.notes.append(f"The best configuration that stock LiteRT can run in an app is {best}.")
    hand_to_app(device, record, job.options, package, report, has_flex_operators(job.model))
    return device.finish_report(report)
