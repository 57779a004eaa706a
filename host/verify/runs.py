"""Feeding samples to a kernel, in the same way for the reference and for a backend."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.delegates import Kernel
from edgeagent.values import Value
from edgehost.inputs import Sample

Run = list[np.ndarray]  # What one inference gave, in the order of the outputs.
Trace = Mapping[int, Sequence[np.ndarray]]  # By tensor index, then by run.

_EXCERPT_SAMPLES = 3
_EXCERPT_STEPS = 16


@dataclass(frozen=True)
class Feed:
    samples: Sequence[Sample]
    has_state: bool = False  # The model keeps state inside itself.
    carry: Sequence[tuple[int, int]] = ()  # Inputs that a continuing sample takes from the last outputs.

    @property
    def is_sequence(self) -> bool:
        """Whether a run depends on those before it."""
        return any(sample.continues for sample in self.samples) and (self.has_state or bool(self.carry))

    def excerpt(self, run: int, *, alone: bool = False) -> Feed:
        """A few samples, among them that of this run: enough to try nodes on."""
        run %= len(self.samples)
        if not self.is_sequence:
            numbers = sorted({*range(min(0 if alone else _EXCERPT_SAMPLES, len(self.samples))), run})
            return replace(self, samples=[self.samples[number] for number in numbers])
        starts = [number for number, sample in enumerate(self.samples) if number == 0 or not sample.continues]
        start = max(number for number in starts if number <= run)
        return replace(self, samples=self.samples[start : max(run + 1, start + _EXCERPT_STEPS)])

    def run(self, kernel: Kernel) -> list[Run]:
        return list(self.each_run(kernel))

    def each_run(self, kernel: Kernel) -> Iterator[Run]:
        outputs: list[Value] = []
        for number, sample in enumerate(self.samples):
            inputs = list(sample.values)
            if number and sample.continues:
                for position, source in self.carry:
                    inputs[position] = outputs[source]
            elif number and self.has_state:
                kernel.reset()
            outputs = kernel.run(inputs)
            yield [to_array(value) for value in outputs]


def by_tensor(indices: Sequence[int], runs: Sequence[Run]) -> Trace:
    return {index: [run[position] for run in runs] for position, index in enumerate(indices)}


def by_run(indices: Sequence[int], tensors: Trace) -> list[Run]:
    return [list(run) for run in zip(*(tensors[index] for index in indices), strict=True)]
