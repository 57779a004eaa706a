"""The inputs that a check uses, chosen so that the outputs are alive, with the reference's answers."""

import itertools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edgeagent.errors import Unsupported
from edgehost.inputs import Sample
from edgehost.inputs.synthetic import DEFAULT_STYLES, STYLES, synthesize
from edgehost.job import Job
from edgehost.verify.judge import dead_outputs
from edgehost.verify.limits import FEW_CHOICES, SATURATED, default_limits
from edgehost.verify.reference import Reference
from edgehost.verify.roles import Kind
from edgehost.verify.runs import Feed
from edgehost.verify.yardstick import Yardstick, real_values

if TYPE_CHECKING:
    from edgehost.verify.target import Target
    from edgehost.verify.truth import Truth

SEQUENCE_STEPS = 8
_MAX_EXTRA_SAMPLES = 3
_EXTRA_ROUNDS = 2


@dataclass(frozen=True)
class Paper:
    feed: Feed
    yardstick: Yardstick | None  # Has one run more than the feed: the first sample again.
    cause: str | None = None  # Why there is no reference.
    is_synthetic: bool = False
    target: Target | None = None
    truth: Truth | None = None
    blunt: tuple[int, ...] = ()  # The positions of outputs whose last nodes would hide a fault before them.

    @property
    def asked(self) -> Feed:
        """Some drivers are right only once, so the first sample comes again at the end."""
        first = self.feed.samples[0]
        again = replace(first, name=f"{first.name}, run again", continues=False)
        return replace(self.feed, samples=[*self.feed.samples, again])


def set_paper(job: Job, reference: Reference) -> Paper:
    paper = replace(_stock_paper(job, reference), is_synthetic=job.samples.synthetic)
    if job.options.expected is not None or job.options.reference is not None:
        from edgehost.verify.target import find_target

        paper = replace(paper, target=find_target(job, reference, paper.feed, paper.yardstick))
    if job.options.truth is not None:
        from edgehost.verify.truth import Truth

        paper = replace(paper, truth=Truth(job))
    return paper


def _stock_paper(job: Job, reference: Reference) -> Paper:
    feed = _feed(job, reference, job.samples.items)
    try:
        yardstick = reference.yardstick(feed)
    except Unsupported as error:
        return Paper(feed, None, str(error))
    if job.samples.synthetic and (extra := _livelier_samples(job, reference, yardstick)):
        feed = _feed(job, reference, [*extra, *job.samples.items])
        yardstick = reference.yardstick(feed)
    ports = enumerate(reference.signature.outputs)
    blunt = tuple(at for at, port in ports if reference.tail(port.index) and _is_blunt(yardstick, at))
    return Paper(feed, yardstick, blunt=blunt)


def _is_blunt(yardstick: Yardstick, position: int) -> bool:
    """Whether an output holds only a few class ids, one id throughout, or saturated probabilities."""
    role = yardstick.roles[position]
    arrays = (real_values(run[position], role.quantization) for run in yardstick.expected)
    if role.kind is Kind.CHOICE:
        return all(array.size <= FEW_CHOICES or not np.ptp(array) for array in arrays)
    return role.kind is Kind.VALUES and all(
        (np.minimum(array, 1 - array) < SATURATED).all() for array in arrays
    )


def _feed(job: Job, reference: Reference, samples: list[Sample]) -> Feed:
    """Separate samples never use a model's state, so the last one gets a sequel."""
    feed = Feed(samples, reference.has_state, job.samples.carry)
    if feed.is_sequence or not (feed.has_state or feed.carry) or job.options.expected is not None:
        return feed
    sequel = [
        replace(sample, name=f"{sample.name}, as step {step} of a sequence", continues=True)
        for step, sample in zip(range(2, SEQUENCE_STEPS + 1), itertools.cycle(samples))
    ]
    return replace(feed, samples=[*samples, *sequel])


def _livelier_samples(job: Job, reference: Reference, yardstick: Yardstick) -> list[Sample]:
    """Other synthetic samples, each of which wakes an output that is dead so far."""
    limits = default_limits(reference.is_quantized, is_half=True)
    is_dead = dead_outputs(yardstick, limits).all(axis=0)
    is_dead &= np.array([role.kind is not Kind.RANDOM for role in yardstick.roles], bool)
    chosen: list[Sample] = []
    for attempt in range(_EXTRA_ROUNDS):
        if not is_dead.any() or len(chosen) == _MAX_EXTRA_SAMPLES:
            break
        styles = [style for style in STYLES if attempt or style not in DEFAULT_STYLES]
        seed = job.options.seed + (attempt + 1) * len(STYLES)
        samples = [synthesize(job, seed + number, style) for number, style in enumerate(styles)]
        try:
            is_live = ~dead_outputs(reference.yardstick(Feed(samples, reference.has_state)), limits)[:-1]
        except Unsupported:
            break
        while (woken := (is_live & is_dead).sum(axis=1)).any() and len(chosen) < _MAX_EXTRA_SAMPLES:
            chosen.append(samples[woken.argmax()])
            is_dead &= ~is_live[woken.argmax()]
    return chosen
