"""What a model should give: stock LiteRT's outputs, its inner tensors, and other sound opinions."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import Unsupported
from edgeagent.flex import has_flex_operators
from edgeagent.model.cut import cut_model, shared_cutter
from edgeagent.model.effects import touches_resources
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import OMITTED
from edgeagent.model.write import write_model
from edgeagent.plan import Config, Cut, Part, Plan
from edgeagent.values import Value, byte_size
from edgehost.verify.child import Child
from edgehost.verify.limits import HALF_MAX
from edgehost.verify.roles import Role, Roles, is_quantized
from edgehost.verify.runs import Feed, Run, Trace, by_run, by_tensor
from edgehost.verify.yardstick import Scores, Yardstick

# A peer that ran our Flex kernels would excuse their faults, so it takes TensorFlow's.
FLOAT64 = Config("numpy", options={"precision": "float64", "dequantized": "true", "flex": "tensorflow"})
FLOAT16 = Config("numpy", options={"precision": "float16", "dequantized": "true", "flex": "tensorflow"})
_OPAQUE = {"resource", "variant", "int2", "int4", "uint4", "bfloat16", "float8_e4m3fn", "float8_e5m2"}
_WRONG_IN_PLAIN = {"SUM", "LOCAL_RESPONSE_NORMALIZATION"}  # LiteRT 2.2.0's reference kernels miscompute them.
_DECIDING = {"ARG_MAX", "ARG_MIN", "LOGISTIC", "SOFTMAX"}
_PASSING_ON = {
    "CAST", "DEQUANTIZE", "EXPAND_DIMS", "QUANTIZE", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR",
    "SQUEEZE", "TRANSPOSE",
}  # fmt: skip
_MAX_WIDENED_BYTES = 1 << 30
_NUDGES = 3
_NUDGED_SHARE = 0.25
# As shares of an input's largest value: a few last digits of float32, and half a step of eight bits.
_FLOAT_NUDGE, _QUANTIZED_NUDGE = 1e-6, 2e-3


class Reference:
    """One model's stock behaviour. Methods raise Unsupported, with the cause, when stock cannot run it."""

    def __init__(self, model: ModelFile, signature: str | None, child: Child) -> None:
        self.model = model
        self.key = signature
        self.signature = model.signature(signature)
        self.cutter = shared_cutter(model, self.signature.subgraph)
        self.roles = Roles(self.cutter)
        subgraphs = self.cutter.model.subgraphs
        tensors = [tensor for subgraph in subgraphs for tensor in subgraph.tensors]
        self.is_quantized = any(map(is_quantized, tensors))
        self.has_state = any(tensor.is_variable or tensor.dtype == "resource" for tensor in tensors)
        self.has_half_weights = any(tensor.dtype == "float16" for tensor in tensors)
        # With this mark, XNNPACK computes in float16 on processors that can.
        self.allows_half = "reduced_precision_support" in self.cutter.model.metadata
        self._child = child
        self._lock = threading.RLock()
        self._known: dict[object, Any] = {}
        self._kernel_sets = ["tensorflow", "joined"] if has_flex_operators(model) else ["cpu", "builtin"]

    @cached_property
    def output_roles(self) -> list[Role]:
        ports = self.signature.outputs
        return self.roles.of([port.index for port in ports], [port.name for port in ports])

    @cached_property
    def cuttable_nodes(self) -> list[int]:
        """The nodes that compute something from the inputs, and whose tensors can be carried to a device."""
        graph = self.cutter.graph
        return [
            number
            for number, node in enumerate(graph.nodes)
            if number not in self.cutter.constant_nodes
            and node.outputs
            and not touches_resources(self.cutter.model, graph, node)
            and all(self._is_portable(index) for index in (*node.inputs, *node.outputs))
        ]

    @cached_property
    def trace_bytes(self) -> int:
        """Roughly what one sample's trace takes."""
        tensors = (self.cutter.graph.tensors[index] for index in self._computed)
        return sum(byte_size(tensor.dtype, tensor.shape) or 0 for tensor in tensors)

    def tail(self, index: int) -> list[int]:
        """The nodes from the last deciding one, such as a softmax, to this output. Empty without one."""
        tail = []
        while (number := self.cutter.producers.get(index)) is not None and number not in tail:
            tail.append(number)
            node = self.cutter.graph.nodes[number]
            if node.op in _DECIDING:
                return tail
            if node.op not in _PASSING_ON:
                break
            index = node.inputs[0]
        return []

    def node_identity(self, number: int) -> object:
        """Equal for a node and its unchanged self in a rewritten model, where tensors keep their indices."""
        node, tensors = self.cutter.graph.nodes[number], self.cutter.graph.tensors
        indices = [index for index in (*node.inputs, *node.outputs) if index != OMITTED]
        return node.op, tuple((index, tensors[index].name, tensors[index].shape) for index in indices)

    def of_model(self, model: ModelFile, signature: str | None = None) -> Reference:
        return Reference(model, signature, self._child)

    def of_cut(self, cut: Cut) -> Reference:
        return self.of_model(write_model(cut_model(self.model, cut, self.key)))

    def once[T](self, key: object, compute: Callable[[], T]) -> T:
        """Devices are checked side by side, and each needs the same costly things."""
        with self._lock:
            if key not in self._known:
                self._known[key] = compute()
            return self._known[key]

    def run(self, feed: Feed, tensors: Sequence[int] | None = None) -> list[Run]:
        """The outputs or, in their place, these tensors."""
        if "tensorflow" in self._kernel_sets and not find_spec("tensorflow"):
            raise Unsupported(
                "stock LiteRT cannot run its Flex operators. Install TensorFlow, or give --expected"
            )
        causes = []
        for kernels in self._kernel_sets:
            try:
                return self.run_with(
                    Config(kernels), feed, None if tensors is None else Cut((), tuple(tensors))
                )
            except Unsupported as error:
                causes.append(str(error))
        raise Unsupported(f"stock LiteRT cannot run it: {causes[-1]}")

    def run_with(self, config: Config, feed: Feed, cut: Cut | None = None) -> list[Run]:
        plan = Plan(str(self.model.path), (Part(config),), self.key, cut)  # The path spares us a hash.
        return self._child.run(self.model, plan, feed)

    def yardstick(self, feed: Feed) -> Yardstick:
        """It has one run more than the feed: the first again."""
        outputs = [port.index for port in self.signature.outputs]
        if sources := {role.scores for role in self.output_roles if role.scores is not None}:
            traced = self.trace(feed, [*outputs, *sources])
            runs = by_run(outputs, traced)
        else:
            traced, runs = {}, self.run(feed)
        return Yardstick(self.output_roles, [*runs, runs[0]], self.scores(self.output_roles, traced))

    def scores(self, roles: Sequence[Role], tensors: Trace) -> dict[int, Scores]:
        """What the choices among these roles were made from."""
        found = {}
        for index in tensors.keys() & {role.scores for role in roles}:
            tensor = self.cutter.graph.tensors[index]
            scale = tensor.quantization.scales[0] if tensor.quantization and is_quantized(tensor) else 1.0
            found[index] = Scores(tensors[index], scale)
        return found

    def trace(self, feed: Feed, tensors: Sequence[int]) -> Trace:
        outputs = [port.index for port in self.signature.outputs] if feed.carry else []
        runs = self.run(feed, [*outputs, *tensors])
        return by_tensor([*outputs, *tensors], runs)

    def whole_trace(self, feed: Feed) -> Trace:
        """The inputs, and all that is computed from them."""
        tensors = [
            index for index in (*self.cutter.graph.inputs, *self._computed) if self._is_portable(index)
        ]
        tensors += [index for index in self.cutter.graph.outputs if index not in tensors]
        return self.once(("trace", *map(id, feed.samples)), lambda: (feed, self.trace(feed, tensors)))[1]

    def sound_peers(self, feed: Feed, wanted: list[int], nudge: bool = True) -> Iterator[tuple[int, Run]]:
        """Implementations that are as right as the reference, and round differently."""
        yield from self._peer(Config("builtin"), feed, wanted)
        if self._weights_fit(value_bytes=8):
            yield from self._peer(FLOAT64, feed, wanted)
        ops = {node.op for graph in self.cutter.model.subgraphs for node in graph.nodes}
        if self.is_quantized and ops.isdisjoint(_WRONG_IN_PLAIN):
            yield from self._peer(Config("plain"), feed, wanted)
        # Arm's kernels are not at hand. They differ in a last digit here and there, as nudged inputs do.
        for seed in range(1, _NUDGES + 1) if nudge else ():
            yield from self._peer(Config(self._kernel_sets[0]), feed, wanted, seed)

    def half_peers(self, feed: Feed, wanted: list[int]) -> Iterator[tuple[int, Run]]:
        if self._weights_fit(value_bytes=4):
            yield from self._peer(FLOAT16, feed, wanted)

    def _weights_fit(self, value_bytes: int) -> bool:
        """Our interpreter keeps a widened copy of the weights, which must not dwarf a large model."""
        tensors = (tensor for graph in self.cutter.model.subgraphs for tensor in graph.tensors)
        count = sum(math.prod(tensor.shape) for tensor in tensors if tensor.data is not None)
        return count * value_bytes <= max(_MAX_WIDENED_BYTES, len(self.model.data))

    def _peer(
        self, config: Config, feed: Feed, wanted: list[int], nudge: int = 0
    ) -> Iterator[tuple[int, Run]]:
        """Nothing, if these kernels cannot run the model."""
        last = len(feed.samples) - 1
        numbers = list(range(last + 1)) if feed.is_sequence else sorted({run % (last + 1) for run in wanted})
        with self._lock:
            known = self.once(
                (config.backend, *config.options.values(), nudge, id(feed)), dict[int, Run | None]
            )
            if missing := [number for number in numbers if number not in known]:
                samples = [feed.samples[number] for number in missing]
                if nudge:
                    random = np.random.default_rng(nudge)
                    samples = [
                        replace(sample, values=self._nudged(sample.values, random)) for sample in samples
                    ]
                try:
                    known.update(
                        zip(missing, self.run_with(config, replace(feed, samples=samples)), strict=True)
                    )
                except Unsupported:
                    known.update(dict.fromkeys(missing))
        return ((number, run) for number in numbers if (run := known[number]) is not None)

    @property
    def _computed(self) -> list[int]:
        return [
            index
            for index, number in self.cutter.producers.items()
            if number not in self.cutter.constant_nodes
        ]

    def _is_portable(self, index: int) -> bool:
        return (
            index == OMITTED
            or (tensor := self.cutter.graph.tensors[index]).dtype not in _OPAQUE
            or bool(tensor.data)
        )

    def _nudged(self, values: Sequence[Value], random: np.random.Generator) -> list[Value]:
        nudged = []
        for port, value in zip(self.signature.inputs, values, strict=True):
            array = to_array(value)
            moves = random.choice([-1, 1], array.shape) * (random.random(array.shape) < _NUDGED_SHARE)
            if array.dtype.kind == "f":
                share = _QUANTIZED_NUDGE if self.is_quantized else _FLOAT_NUDGE
                # Masks are no measure.
                largest = np.abs(array).max(initial=0, where=np.abs(array) < HALF_MAX)
                array = (array + moves * share * largest).astype(array.dtype)
            elif port.scales and array.dtype.kind in "iu":
                limits = np.iinfo(array.dtype)
                array = np.clip(array + moves, limits.min, limits.max).astype(array.dtype)
            nudged.append(to_value(array))
        return nudged
