"""What a model is fed: the user's files and arrays, or synthetic data."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from edgeagent.values import Value

if TYPE_CHECKING:
    from edgehost.job import Job

MAX_CHECKED_BYTES = 512 << 20  # The samples of a check are all in memory at once.


@dataclass(frozen=True)
class Sample:
    name: str
    values: list[Value]  # In the order of the signature's inputs.
    continues: bool = False  # It follows the sample before it, so the model's state is kept.

    @property
    def digest(self) -> bytes:
        digest = hashlib.sha256(ascii((self.name, self.continues)).encode())
        for value in self.values:
            digest.update(repr((value.dtype, value.shape)).encode())
            digest.update(value.data)
        return digest.digest()


@dataclass(frozen=True)
class Samples:
    items: list[Sample]
    origin: str
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)
    carry: list[tuple[int, int]] = field(default_factory=list)  # From `--state`: inputs, with their outputs.

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(sample.digest for sample in self.items)).hexdigest()


def samples_for(job: Job) -> Samples:
    """The samples to check and time with. Of many files, an even spread is taken."""
    from edgehost.inputs.reader import InputReader, state_pairs

    if job.options.inputs is None:
        from edgehost.inputs.synthetic import default_samples

        carry = state_pairs(job.signature, job.options)
        return Samples(default_samples(job), "synthetic", synthetic=True, carry=carry)

    reader = InputReader(job.model, job.signature, job.options)
    sources, limit = reader.sources, job.options.max_samples
    step = 1 if reader.is_one_sequence else max(len(sources) / limit, 1)
    items: list[Sample] = []
    size = used = 0
    while int(used * step) < len(sources) and len(items) < limit and size < MAX_CHECKED_BYTES:
        for sample in reader.read(int(used * step)):
            items.append(sample)
            size += sum(len(value.data) for value in sample.values)
            if len(items) == limit:
                break
        used += 1
    origin = reader.origin if used == len(sources) else f"{used:,} of {len(sources):,} in {reader.origin}"
    return Samples(items, origin, notes=reader.notes, carry=reader.carry)
