"""What a model should give: stock LiteRT's outputs, its inner tensors, and other sound opinions."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import Unsupported
from edgeagent.model.cut import shared_cutter
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Cut, Part, Plan
from edgeagent.values import Value
from edgehost.verify.child import Child
from edgehost.verify.roles import Roles, is_quantized
from edgehost.verify.runs import Feed, Run
from edgehost.verify.yardstick import Yardstick, real_values

T = TypeVar("T")

FLOAT64 = Config("numpy", options={"precision": "float64", "dequantized": "true"})
FLOAT16 = Config("numpy", options={"precision": "float16", "dequantized": "true"})
_NUDGES = 3
_NUDGED_SHARE = 0.25
_FLOAT_NUDGE = 2e-3  # Of an input's largest value: about half a step of eight bits.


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
        self._child = child
        self._lock = threading.RLock()
        self._known: dict[object, Any] = {}
        has_flex = any(node.op.startswith("CUSTOM:Flex") for graph in subgraphs for node in graph.nodes)
        self._kernel_sets = ["tensorflow"] if has_flex else ["cpu", "builtin"]

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """Devices are checked side by side, and each needs the same costly things."""
        with self._lock:
            if key not in self._known:
                self._known[key] = compute()
            return self._known[key]

    def run(self, feed: Feed, tensors: Sequence[int] | None = None) -> list[Run]:
        """The outputs or, in their place, these tensors."""
        if self._kernel_sets == ["tensorflow"] and not find_spec("tensorflow"):
            raise Unsupported(
                "stock LiteRT cannot run its Flex operators. Install TensorFlow 2.18, or give --expected"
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
        return self._child.run(self.model, Plan(self.model.sha256, (Part(config),), self.key, cut), feed)

    def yardstick(self, feed: Feed) -> Yardstick:
        ports = self.signature.outputs
        roles = self.roles.of([port.index for port in ports], [port.name for port in ports])
        outputs = self.run(feed)
        sources = sorted({role.scores for role in roles if role.scores is not None})
        traced = self.trace(feed, sources) if sources else {}
        return Yardstick(roles, outputs, {index: self.reals(index, traced[index]) for index in sources})

    def reals(self, index: int, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        tensor = self.cutter.graph.tensors[index]
        return [real_values(array, tensor.quantization if is_quantized(tensor) else None) for array in arrays]

    def trace(self, feed: Feed, tensors: Sequence[int]) -> dict[int, list[np.ndarray]]:
        """Each of these tensors, in each run."""
        outputs = [port.index for port in self.signature.outputs] if feed.carry else []
        runs = self.run(feed, [*outputs, *tensors])
        return {index: [run[at] for run in runs] for at, index in enumerate(tensors, len(outputs))}

    def sound_peers(self, feed: Feed, wanted: list[int]) -> Iterator[tuple[int, Run]]:
        """Implementations that are as right as the reference, and round differently."""
        if not self.is_quantized:
            yield from self._peer(Config("builtin"), feed, wanted)
            yield from self._peer(FLOAT64, feed, wanted)
            return
        for config in (Config("builtin"), Config("plain"), FLOAT64):
            yield from self._peer(config, feed, wanted)
        # Arm's kernels are not at hand. Their rounding differs by a step here and there, as these inputs do.
        for seed in range(1, _NUDGES + 1):
            yield from self._peer(Config(self._kernel_sets[0]), feed, wanted, seed)

    def half_peers(self, feed: Feed, wanted: list[int]) -> Iterator[tuple[int, Run]]:
        return self._peer(FLOAT16, feed, wanted)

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

    def _nudged(self, values: Sequence[Value], random: np.random.Generator) -> list[Value]:
        nudged = []
        for port, value in zip(self.signature.inputs, values, strict=True):
            array = to_array(value)
            moves = random.choice([-1, 1], array.shape) * (random.random(array.shape) < _NUDGED_SHARE)
            if array.dtype.kind == "f":
                array = (array + moves * _FLOAT_NUDGE * np.abs(array).max(initial=0)).astype(array.dtype)
            elif port.scales and array.dtype.kind in "iu":
                limits = np.iinfo(array.dtype)
                array = np.clip(array + moves, limits.min, limits.max).astype(array.dtype)
            nudged.append(to_value(array))
        return nudged
