"""Making a contest's winner the device's current version."""

from typing import TYPE_CHECKING

from edgeagent.errors import Unsupported, WorkerError
from edgeagent.model.file import ModelFile, Port
from edgeagent.plan import Plan
from edgeagent.store.deployments import Record
from edgehost.deploy.contest import Entry
from edgehost.device.connected import Device
from edgehost.job import Job
from edgehost.results import finite

if TYPE_CHECKING:
    from edgeagent.model.graph import Tensor


def install(
    device: Device, job: Job, name: str, winner: Entry, earlier: Record | None
) -> tuple[Record, bool]:
    """Returns the deployment's record, and whether it is a new version."""
    result = winner.result
    if winner.model:
        device.upload(winner.model)
    if earlier and result.remembered and _is_current(device, earlier, winner.plan):
        folders, cache, interface = earlier["folders"], earlier["cache"], earlier["interface"]
        result.warm_init_ms = earlier["result"].get("warm_init_ms")
    else:
        folders, cache = _warm_cache(device, job, winner)
        described = interface_model(job)
        device.upload(described)
        interface = described.sha256
    record = {
        "name": name,
        "plan": winner.plan.to_json(),
        "folders": folders,
        "cache": cache,
        "interface": interface,
        "preprocessing": job.options.preprocessing,
        "build": device.info.build,
        "result": finite(result.to_json()),
    }
    reply = device.link.ask("deployment.install", record=record)
    return reply["record"], reply["is_new"]


def interface_model(job: Job) -> ModelFile:
    """The model's inputs, outputs, metadata and labels, with no graph.

    It is kept beside the model, so that any host can prepare inputs for a deployment without the weights.
    """
    from edgeagent.model.graph import Model, SignatureDef, Subgraph
    from edgeagent.model.write import write_model
    from edgehost.inputs.metadata import METADATA_NAME, metadata_bytes

    signature, graph = job.signature, Subgraph()
    graph.inputs = tuple(graph.add_tensor(_tensor(port)) for port in signature.inputs)
    graph.outputs = tuple(graph.add_tensor(_tensor(port)) for port in signature.outputs)
    inputs, outputs = (
        {port.alias: index for port, index in zip(ports, indices, strict=True) if port.alias}
        for ports, indices in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs))
    )
    metadata = metadata_bytes(job.model) if signature.subgraph == 0 else None
    model = Model([graph], [SignatureDef(signature.key or "", 0, inputs, outputs)])
    model.metadata = {METADATA_NAME: metadata} if metadata else {}
    return write_model(model, job.model.attachments() if metadata else None)


def _tensor(port: Port) -> Tensor:
    from edgeagent.model.graph import Quantization, Tensor

    quantization = Quantization(port.scales, port.zero_points, port.axis) if port.scales else None
    return Tensor(port.name, port.dtype, port.shape, None, quantization, port.shape_signature)


def _is_current(device: Device, record: Record, plan: Plan) -> bool:
    is_same_runtime = device.connection.folders(plan, list(record["folders"])) == record["folders"]
    return Plan.from_json(record["plan"]) == plan and record["build"] == device.info.build and is_same_runtime


def _warm_cache(device: Device, job: Job, winner: Entry) -> tuple[dict[str, str], bool]:
    """The runtime parts that the plan needs, and whether it may start from the delegate cache.

    It may if a start from the cache gives the very bytes that the start before it did.
    """
    model = winner.model or winner.plan.model
    outputs = []
    with device.worker(job.options.timeout) as worker:
        try:
            for _ in range(2):
                with worker.prepare(model, winner.plan, cache=True) as kernel:
                    outputs.append(kernel.run(job.samples.items[0].values))
                if kernel.evidence.cache not in ("miss", "hit"):
                    return worker.folders, False
        except Unsupported, WorkerError:
            return worker.folders, False
    is_usable = kernel.evidence.cache == "hit" and outputs[0] == outputs[1]
    winner.result.warm_init_ms = kernel.init_ms if is_usable else None
    return worker.folders, is_usable
