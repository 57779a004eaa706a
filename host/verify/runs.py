"""Feeding samples to a kernel, in the same way for the reference and for a backend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.delegates import Kernel
from edgehost.inputs import Sample

Run = list[np.ndarray]  # What one inference gave, in the order of the outputs.


@dataclass(frozen=True)
class Feed:
    samples: Sequence[Sample]
    has_state: bool = False  # The model keeps state inside itself.
    carry: Sequence[tuple[int, int]] = ()  # Inputs that a continuing sample takes from the last outputs.

    @property
    def is_sequence(self) -> bool:
        """Whether a run depends on those before it."""
        return any(sample.continues for sample in self.samples) and (self.has_state or bool(self.carry))

    def run(self, kernel: Kernel) -> list[Run]:
        runs: list[Run] = []
        outputs = []
        for sample in self.samples:
            inputs = list(sample.values)
            if runs and sample.continues:
                for position, source in self.carry:
                    inputs[position] = outputs[source]
            elif runs and self.has_state:
                kernel.reset()
            outputs = kernel.run(inputs)
            runs.append([to_array(value) for value in outputs])
        return runs
