"""Describing a model: its inputs, outputs, operators and memory, and how each backend would split it."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from edgeagent.delegates import Delegate, Environment, Kernel
from edgeagent.errors import Unsupported, WorkerError
from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.memory import Footprint
from edgeagent.model.file import ModelFile, Port, Signature
from edgeagent.plan import Config, Part, Plan
from edgeagent.values import byte_size
from edgehost.backends import candidates
from edgehost.device.connected import Device
from edgehost.device.worker import Worker
from edgehost.options import Options

Description = dict[str, Any]


class Inspection:
    """All that needs no device is in `description`. Figures are for one signature, at the file's shapes."""

    def __init__(self, file: ModelFile, signature: str | None = None) -> None:
        self._file = file
        self._executor = Executor(file, signature=signature)
        model, chosen = self._executor.model, file.signature(signature)
        keys = dict.fromkeys([chosen.key, *(definition.key or None for definition in model.signatures)])
        nodes = [node for graph in model.subgraphs for node in graph.nodes]
        graphs = self._executor.graphs
        self.description: Description = {
            "format": "tflite",
            "model": file.label,
            "sha256": file.sha256,
            "file_bytes": len(file.data),
            "description": model.description,
            **_signature(chosen),
            "signatures": [_signature(file.signature(key)) for key in keys if key],
            "subgraphs": len(model.subgraphs),
            "total_nodes": len(nodes),
            "folded_nodes": len(set(self._executor.main.shapes.folded.values())),
            "operators": dict(Counter(node.op for node in nodes).most_common()),
            "without_numpy_kernel": sorted({g.source.nodes[n].op for g in graphs for n in g.nodes.refusals}),
            "metadata": list(model.metadata),
            "attachments": list(file.attachments()),
            "memory": self._memory(),
            "backends": [],
        }

    def add_backends(self, device: Device, options: Options) -> None:
        """Ask each backend on the device which nodes it supports."""
        configs = {found.config.backend: found.config for found in candidates(device, options)}
        with device.worker(options.timeout) as worker:
            for config in configs.values():
                row = {"device": device.name, "backend": config.backend}
                self.description["backends"].append(row | self._split(_Offer(config, worker)))

    def _memory(self) -> Description:
        graph = self._executor.main
        tensors = [tensor for subgraph in self._executor.model.subgraphs for tensor in subgraph.tensors]
        weights = {id(tensor.data): len(tensor.data) for tensor in tensors if tensor.data is not None}
        variables = [byte_size(tensor.dtype, tensor.shape) or 0 for tensor in tensors if tensor.is_variable]
        shapes = zip(graph.shapes.of, graph.source.tensors, strict=True)
        return {
            "weight_bytes": sum(weights.values()),
            "arena_bytes": Footprint(
                graph.nodes, graph.shapes, graph.steps, graph.nodes.variables
            ).arena_bytes,
            "variable_bytes": sum(variables),
            "dynamic_tensors": sum(shape is None and tensor.dtype != "resource" for shape, tensor in shapes),
        }

    def _split(self, offer: _Offer) -> Description:
        graph = self._executor.main
        try:
            pieces = self._executor.preview(offer)
        except (Unsupported, WorkerError) as error:
            return {
                "reason": str(error),
                "supported_nodes": None,
                "other_operators": None,
                "partitions": None,
            }
        taken = {number for piece in pieces for number in piece.nodes}
        running = (number for step in graph.steps for number in step.nodes)
        others = Counter(graph.source.nodes[number].op for number in running if number not in taken)
        return {
            "reason": None,
            "supported_nodes": len(taken),
            "other_operators": dict(others.most_common()),
            "partitions": [asdict(piece) for piece in pieces],
        }


class _Offer(Delegate):
    """What a backend on a device says that it supports."""

    def __init__(self, config: Config, worker: Worker) -> None:
        super().__init__(config, Environment())
        self.allows_dynamic_tensors = not config.is_accelerator
        self._worker = worker

    def prepare(self, model: ModelFile, signature: str | None = None) -> Kernel:
        return self._worker.prepare(model, Plan(model.sha256, (Part(self.config),), signature))

    def supported_nodes(self, model: ModelFile, subgraph: int = 0) -> set[int]:
        return set(self._worker.supported_nodes(model, self.config, subgraph))


def _signature(signature: Signature) -> Description:
    return {
        "signature": signature.key,
        "inputs": list(map(_port, signature.inputs)),
        "outputs": list(map(_port, signature.outputs)),
    }


def _port(port: Port) -> Description:
    quantization = {"scales": port.scales, "zero_points": port.zero_points, "axis": port.axis}
    return {
        "name": port.name,
        "signature_name": port.alias,
        "index": port.index,
        "dtype": port.dtype,
        "shape": port.shape_signature,
        "quantization": quantization if port.scales else None,
    }
