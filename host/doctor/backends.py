"""The steps from libraries to a checked inference on each backend."""

import math
import struct
from dataclasses import replace

from edgeagent.errors import Unsupported, WorkerError
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config
from edgehost.backends import candidates
from edgehost.device.connected import Device
from edgehost.doctor.steps import Status, Steps
from edgehost.job import Job
from edgehost.options import Options
from edgehost.results import Result, Verdict
from edgehost.verify import Checker

_WIDTH = 16
_AVOID = (
    "`edge deploy` will not choose this backend. Report it to the phone's maker, with `edge doctor --json`."
)


def check_backends(steps: Steps, device: Device, options: Options) -> None:
    """Unless the options choose, every backend of every runtime that the device can have."""
    rounds = [options]
    if options.backend is None and options.runtime == "litert":
        if device.info.api is not None:
            rounds.append(replace(options, runtime="classic", backend="cpu,gpu:fp32"))
        rounds.append(replace(options, backend="numpy"))
    model = tiny_model()
    job = Job("doctor", model, model.signature(None), replace(options, fresh=True))
    described: set[str] = set()
    with Checker(job) as checker:
        for chosen in rounds:
            steps.begin("library")
            for candidate in candidates(device, chosen):
                config = candidate.config
                if config.kind != "numpy":
                    _describe(steps, device, config, described)
                steps.begin("inference")
                is_required = options.backend is not None or (chosen is options and config.kind == "cpu")
                _add_result(steps, config, checker.check(device, job.plan(config)), is_required)


def tiny_model() -> ModelFile:
    """A fully connected layer and a sum, which every accelerator has."""
    from edgeagent.model.graph import Model, Node, Subgraph, Tensor
    from edgeagent.model.schema import schema
    from edgeagent.model.write import write_model

    graph = Subgraph()

    def constant(name: str, *shape: int) -> int:
        values = [math.sin(index * index) / 2 for index in range(math.prod(shape))]
        return graph.add_tensor(Tensor(name, "float32", shape, struct.pack(f"<{len(values)}f", *values)))

    first, hidden, last = (
        graph.add_tensor(Tensor(name, "float32", (1, _WIDTH))) for name in ("x", "hidden", "y")
    )
    operands = first, constant("weights", _WIDTH, _WIDTH), constant("bias", _WIDTH)
    graph.nodes.append(Node("FULLY_CONNECTED", operands, (hidden,), schema.FullyConnectedOptionsT()))
    graph.nodes.append(Node("ADD", (hidden, first), (last,), schema.AddOptionsT()))
    graph.inputs, graph.outputs = (first,), (last,)
    return write_model(Model([graph], []))


def _describe(steps: Steps, device: Device, config: Config, described: set[str]) -> None:
    """Add what stands behind a backend, unless it is listed already. A failure shows in its inference."""
    steps.begin("library")
    try:
        with device.worker() as worker:
            about = worker.describe(config)
    except Unsupported, WorkerError:
        return
    findings = [("library", about.get("runtime"))]
    for accelerator in about.get("accelerators", ()):
        details = ", ".join(
            f"{key.replace('_', ' ')} {value}" for key, value in accelerator.items() if key != "name"
        )
        findings.append(("accelerator", accelerator["name"] + (f" ({details})" if details else "")))
    for step, found in findings:
        if found and found not in described:
            described.add(found)
            steps.begin(step)
            steps.add(found)


def _add_result(steps: Steps, config: Config, result: Result, is_required: bool) -> None:
    label = result.label + (", classic runtime" if config.runtime == "classic" else "")
    if result.verdict == Verdict.PASS:
        through = ", ".join(filter(None, [result.api, result.driver]))
        steps.add(f"{label}: pass" + (f" ({through})" if through else ""))
    elif result.verdict == Verdict.UNSUPPORTED:
        steps.add(f"{label}: {result.reason}", Status.FAILED if is_required else Status.ABSENT)
    else:
        steps.add(f"{label}: {result.verdict}. {result.reason}", Status.FAILED, _AVOID)
