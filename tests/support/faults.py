"""An accelerator with planted faults: a device whose workers wrap a real backend, in this process."""

import copy
import itertools
from dataclasses import dataclass, replace

import numpy as np

from edgeagent.delegates import create_delegate
from edgeagent.errors import WorkerCrash, WorkerTimeout
from edgeagent.model.cut import cut_model, cut_piece, shared_model
from edgeagent.model.graph import Node, Quantization, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeagent.plan import Config
from edgeagent.protocol import raise_if_error
from edgeagent.service.worker import Worker as WorkerSide
from edgehost.device.worker import Worker
from edgehost.phone import Phone

# The corpus models that LiteRT 2.2.0's GPU delegate gets wrong, each with its first nodes at fault.
REAL_FAULTS = {
    "face_detection_full_range_sparse": [11],
    "micro_speech_quantized": [2],
    "pretrainedResnet_quant": [6, 10],
    "single_fc_bias_sub_channel_weight_only_sym_weight": [2],
    "soundstream_encoder": [103],
    "yamnet_audio_classifier_with_metadata": [15],
}

_numbers = itertools.count(1)


@dataclass(frozen=True)
class Plant:
    """`kind` is zeros, swap, scale, zero_point, crash or hang. It strikes the node's first output."""

    node: int
    kind: str
    amount: float = 1.1  # For `scale`.
    only_after: int | None = None  # It needs this node on the accelerator too, as a wrong fusion does.


def planted(model, plants):
    """A copy of the model in which these nodes miscompute. Tensors keep their indices."""
    graph = copy.copy(model.subgraphs[0])
    graph.tensors, graph.nodes = list(graph.tensors), list(graph.nodes)
    for plant in sorted(plants, key=lambda plant: -plant.node):
        node = graph.nodes[plant.node]
        target = node.outputs[0]
        right = graph.add_tensor(replace(graph.tensors[target], name=f"right_{target}"))
        op, operand, options = _spoiler(plant, graph.tensors[target])
        graph.nodes[plant.node : plant.node + 1] = [
            replace(node, outputs=(right, *node.outputs[1:])),
            Node(op, (right, graph.add_tensor(operand)), (target,), options),
        ]
    return replace(model, subgraphs=[graph, *model.subgraphs[1:]])


def _spoiler(plant, tensor):
    def number(stored, scale):
        if tensor.dtype == "float32":
            return Tensor("fault", "float32", (1,), np.float32(stored * scale).tobytes())
        data = np.array([stored], tensor.dtype).tobytes()
        return Tensor("fault", tensor.dtype, (1,), data, Quantization((scale,), (0,)))

    if plant.kind == "swap":
        order = np.arange(tensor.shape[-1], dtype=np.int32)
        order[:2] = 1, 0
        options = schema.GatherOptionsT(axis=len(tensor.shape) - 1)
        return "GATHER", Tensor("fault", "int32", order.shape, order.tobytes()), options
    if plant.kind == "zero_point":
        return "ADD", number(3, tensor.quantization.scales[0]), schema.AddOptionsT()
    return "MUL", number(0 if plant.kind == "zeros" else 100, plant.amount / 100), schema.MulOptionsT()


class FaultyDevice(Phone):
    """Shares a real device's link. Its accelerators all compute on `base`, or as themselves if that is None.

    `wrap` may change each kernel of an accelerator, and `runs` counts the models that they were given.
    """

    def __init__(self, real, *plants, base="builtin", wrap=None):
        vars(self).update(vars(real))
        self.name = f"faulty-{next(_numbers)}"
        self.plants, self.base, self.wrap = plants, base, wrap
        self.runs = 0

    def worker(self, timeout_s=None):
        return _InProcessWorker(self, timeout_s)

    def prepare_with_faults(self, plan, file, environment):
        model = shared_model(file)
        numbers = list(range(len(model.subgraphs[0].nodes)))
        if plan.cut:
            model, numbers = cut_model(file, plan.cut), list(cut_piece(file, plan.cut).nodes)
        config = plan.parts[0].config
        elsewhere = {
            number for part in plan.parts if not part.config.is_accelerator for number in part.nodes or ()
        }
        taken = [number for number in numbers if config.is_accelerator and number not in elsewhere]
        active = [plant for plant in self.plants if {plant.node, plant.only_after} - {None} <= set(taken)]
        self.runs += bool(taken)
        for plant in active:
            if plant.kind == "crash":
                raise WorkerCrash("The worker died of SIGSEGV in `prepare`.", signal="SIGSEGV")
            if plant.kind == "hang":
                raise WorkerTimeout("The worker gave no answer to `prepare`.")
        model = planted(model, [replace(plant, node=numbers.index(plant.node)) for plant in active])
        if config.is_accelerator and self.base:
            config = self.base if isinstance(self.base, Config) else Config(self.base)
        kernel = create_delegate(config, environment).prepare(write_model(model))
        kernel.evidence = replace(
            kernel.evidence, nodes=taken, delegated_nodes=len(taken), total_nodes=len(numbers)
        )
        return self.wrap(kernel) if self.wrap and taken else kernel


class _InProcessWorker(Worker):
    def __init__(self, device, timeout_s):
        super().__init__(device, timeout_s)
        self._side = WorkerSide(device.prepare_with_faults)

    def supported_nodes(self, model, config, subgraph=0):
        return list(range(len(shared_model(model).subgraphs[subgraph].nodes)))

    def request(self, op, payload=(), **fields):
        header, chunks = self._side.handle({"op": op, **fields}, memoryview(b"".join(payload)))
        raise_if_error(header)
        return header, memoryview(b"".join(chunks))

    def close(self):
        self._side.op_close({}, memoryview(b""))

    def _start(self, library_folder):
        """There is no process."""
