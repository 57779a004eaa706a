"""`run`: stream inputs through a deployment or a model."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile, Signature
from edgeagent.plan import Plan
from edgeagent.samples import check_output_names
from edgehost.backends import single_config
from edgehost.deploy.manage import summary
from edgehost.device.connected import Device
from edgehost.device.worker import Worker
from edgehost.inputs import Sample
from edgehost.inputs.reader import InputReader
from edgehost.job import Job
from edgehost.options import PREPROCESSING, Options, PathLike
from edgehost.results import Report
from edgehost.run.answers import Answers
from edgehost.run.folder import OutputFolder
from edgehost.run.stream import stream


@dataclass(kw_only=True)
class RunReport(Report):
    backend: str = ""
    delegated_nodes: int | None = None
    total_nodes: int | None = None
    seconds: float = 0.0
    # Without an output folder: each sample's arrays, by output tensor name.
    outputs: list[dict[str, np.ndarray]] = field(default_factory=list)

    def to_json(self) -> str:
        return Report.to_json(replace(self, outputs=[]))


@dataclass
class _Target:
    plan: Plan
    model: ModelFile | str  # Or the hash of one that is on the device.
    described: ModelFile  # Holds the signature and the metadata.
    signature: Signature
    cache: bool = False
    folders: dict[str, str] | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)


@dataclass
class Listener:
    """Takes each sample's record in place of the report. Given to a run again, it hears of none twice."""

    hear: Callable[[dict[str, Any]], object]
    count: int = 0
    reached: int = 0  # Samples before this place are dealt with.


def run(
    device: Device,
    name_or_model: PathLike,
    out: PathLike | None,
    options: Options,
    listener: Listener | None = None,
) -> RunReport:
    """With a `listener`, nothing is kept of any sample."""
    if options.inputs is None:
        raise InputError("There is nothing to run the model on. Give --inputs with a file or a folder.")
    report = RunReport(command="run")
    target = _target(device, os.fspath(name_or_model), options, report)
    options = replace(options, **target.preprocessing | options.preprocessing)
    reader = InputReader(target.described, target.signature, options)
    answers = Answers(target.described, target.signature, options.labels)
    keep_outputs = out is None and listener is None
    listener = listener or Listener(report.samples.append)
    folder = None
    if out is not None:
        check_output_names((source for source in reader.sources if isinstance(source, Path)), Path(out))
        folder = OutputFolder(Path(out), target.plan, target.signature)

    places = deque[int]()  # Of the samples that are on their way.
    reached = listener.reached

    def samples() -> Iterator[Sample]:
        # A sequence is run again from its start, since the state was lost with the link.
        can_skip = not reader.is_one_sequence and options.hop is None
        for place, sample in enumerate(reader):
            if not (can_skip and (place < reached or (folder and folder.has(sample)))):
                places.append(place)
                yield sample

    started = time.perf_counter()
    total = None if options.hop else len(reader.sources)
    with (
        Worker(device, options.timeout, target.folders) as worker,
        device.progress.task(f"Running on {device.name}", total) as advance,
    ):
        evidence = worker.prepare(target.model, target.plan, cache=target.cache).evidence
        with closing(stream(device.link, worker, target.signature, samples(), reader.carry)) as results:
            for sample, values, elapsed_ms in results:
                advance(1)
                if (place := places.popleft()) < reached:
                    continue
                entry: dict[str, Any] = {"name": sample.name, "device": device.name, "elapsed_ms": elapsed_ms}
                entry |= {"answers": answers.of(values), "file": folder and str(folder.write(sample, values))}
                if keep_outputs:
                    ports = target.signature.outputs
                    report.outputs.append(
                        {port.name: to_array(value) for port, value in zip(ports, values, strict=True)}
                    )
                listener.hear(entry)
                listener.count, listener.reached = listener.count + 1, place + 1
    if folder:
        report.notes += folder.finish()
    report.notes += reader.notes
    report.backend = report.backend or target.plan.parts[0].config.backend
    report.delegated_nodes, report.total_nodes = evidence.delegated_nodes, evidence.total_nodes
    report.seconds = time.perf_counter() - started
    device.finish_report(report)
    return report


def _target(device: Device, given: str, options: Options, report: RunReport) -> _Target:
    """A deployment's name wins over a file of the same name; `./name` means the file."""
    is_path = os.path.exists(given) or given.lower().endswith(".tflite")
    record = device.link.ask("deployment.get", name=given, required=not is_path)["record"]
    if record is None:
        job = Job.load(given, options)
        return _Target(job.plan(single_config(device, options)), job.model, job.model, job.signature)
    plan = Plan.from_json(record["plan"])
    described = device.download(record["interface"])
    if options.backend or options.threads or options.signature not in (None, described.signature().key):
        raise InputError(
            f"{given!r} is a deployment, and runs as it was verified. To choose a backend, threads or a "
            "signature, deploy it again or give the model's file."
        )
    deployment = summary(device, record)
    report.deployments, report.backend = [deployment], deployment["backend"]
    if not deployment["verified"]:
        report.notes.append(f"{given!r} is unverified: {deployment['unverified_because']}.")
    kept = {name: value for name, value in record["preprocessing"].items() if name in PREPROCESSING}
    return _Target(
        plan, plan.model, described, described.signature(), record["cache"], record["folders"], kept
    )
