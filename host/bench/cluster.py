"""A sweep on a Ray cluster: each host runs it on its own phones, as `edge bench` would there."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from edgeagent.errors import DeviceError, EdgeError, InputError
from edgehost.bench.entries import Entry
from edgehost.bench.parcel import Parcel
from edgehost.device.fleet import merge_reports
from edgehost.options import suggest
from edgehost.progress import Progress
from edgehost.results import Report
from edgehost.transport import Transport, find_transports
from edgehost.transport.selection import ALL


@dataclass(frozen=True)
class Host:
    name: str
    node_id: str


def on_cluster(
    address: str, entries: Sequence[Entry], selectors: Sequence[str], progress: Progress
) -> Report:
    """Without `selectors`, every phone of every host is used."""
    if not find_spec("ray"):
        raise InputError("--ray needs Ray, which is not installed. Install edge with its `ray` extra.")
    parcel = Parcel.of(entries)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address, logging_level="error", log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise DeviceError(
            f"The Ray cluster at {address} did not answer ({error}). Check the address."
        ) from None
    try:
        outcomes = _gather(ray.put(parcel), list(selectors) or [ALL], progress)
    finally:
        ray.shutdown()
    report = merge_reports("bench", _with_distinct_names(outcomes))
    reached = [
        name
        for outcome in outcomes.values()
        if isinstance(outcome, Report)
        for name in (*outcome.devices, *(error["device"] for error in outcome.errors))
    ]
    if not reached and not report.errors:
        raise DeviceError(f"No host of the Ray cluster has {', '.join(selectors) or 'a phone'} attached.")
    for serial in filter(_is_serial, set(selectors) - set(reached)):
        message = f"No host of the Ray cluster has the device {serial!r}. {suggest(serial, reached)}"
        report.errors.append({"device": serial, "message": message, "exit_status": DeviceError.exit_status})
    return report


def _gather(parcel: Any, selectors: list[str], progress: Progress) -> dict[str, Report | EdgeError]:
    """Each host's outcome, by its name. One that dies costs only its own rows."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # The work is the phones', so it reserves no CPU. A fresh process for each keeps a sweep's memory from piling up.
    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(run_on_host)
    running = {}
    for host in _hosts(ray.nodes()):
        there = NodeAffinitySchedulingStrategy(host.node_id, soft=False)
        running[task.options(scheduling_strategy=there).remote(parcel, selectors)] = host.name
    outcomes: dict[str, Report | EdgeError] = {}
    with progress.task(f"Benchmarking on {len(running)} hosts", len(running)) as advance:
        while running:
            (done,), _ = ray.wait(list(running))
            name = running.pop(done)
            try:
                outcomes[name] = ray.get(done)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                outcomes[name] = DeviceError(
                    f"The Ray host {name} failed: {cause} Check that it has this edge."
                )
            advance(1)
    return dict(sorted(outcomes.items()))


def _hosts(nodes: list[dict[str, Any]]) -> list[Host]:
    alive = [Host(node["NodeManagerHostname"], node["NodeID"]) for node in nodes if node["Alive"]]
    counts = Counter(host.name for host in alive)
    return [
        replace(host, name=f"{host.name}-{host.node_id[:6]}") if counts[host.name] > 1 else host
        for host in alive
    ]


def run_on_host(parcel: Parcel, selectors: list[str]) -> Report | EdgeError:
    """Ray's task. What a terminal would have shown meanwhile, such as whom it waited for, joins the notes."""
    from edgehost.bench.sweep import Sweep

    told: list[str] = []

    class Recorder(Progress):
        def note(self, text: str) -> None:
            told.append(text)

    try:
        if not (transports := _own_devices(selectors)):
            return Report(command="bench")
        with parcel.unpacked() as (entries, as_sent), Sweep(entries) as sweep:
            report = sweep.on_devices(transports, Recorder())
    except EdgeError as error:
        return error
    for result in report.results:
        result.inputs = result.inputs and as_sent(result.inputs)
        result.backend = as_sent(result.backend)
    report.notes = [as_sent(note) for note in (*told, *report.notes)]
    return report


def _own_devices(selectors: list[str]) -> list[Transport]:
    """A host may well have no phone, or not the one that was named."""
    found: dict[str, Transport] = {}
    for selector in selectors:
        try:
            found |= {transport.name: transport for transport in find_transports([selector])}
        except DeviceError:
            if selector != ALL and not _is_serial(selector):
                raise
    return list(found.values())


def _is_serial(selector: str) -> bool:
    return selector != ALL and "://" not in selector


def _with_distinct_names(outcomes: dict[str, Report | EdgeError]) -> dict[str, Report | EdgeError]:
    """A name that several hosts use, such as `emulator-5554` or `local`, becomes NAME@HOST."""
    reports = {host: outcome for host, outcome in outcomes.items() if isinstance(outcome, Report)}
    counts = Counter(name for report in reports.values() for name in report.devices)
    renamed = {}
    for host, report in reports.items():
        names = {name: f"{name}@{host}" if counts[name] > 1 else name for name in report.devices}
        renamed[host] = replace(
            report,
            devices={names[name]: facts for name, facts in report.devices.items()},
            results=[replace(result, device=names[result.device]) for result in report.results],
        )
    return outcomes | renamed
