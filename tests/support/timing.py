"""A driver of known latency on a fake clock, behind the device's own timing loop."""

import random

from edgeagent.service.timing import run_stretch
from edgehost.bench.series import Series


class FakeClock:
    def __init__(self):
        self.now_s = 1000.0

    def perf_counter(self):
        return self.now_s

    def sleep(self, seconds):
        assert seconds >= 0
        self.now_s += seconds


class FakeDriver:
    """`latency_ms` takes the number of the run. Noise is uniform, as a share either way."""

    def __init__(self, latency_ms, noise=0.002, seed=0, clock=None):
        self.clock = clock or FakeClock()
        self.starts_s = []
        self._latency_ms, self._noise, self._random = latency_ms, noise, random.Random(seed)

    def infer(self):
        latency_ms = self._latency_ms(len(self.starts_s))
        self.starts_s.append(self.clock.now_s)
        self.clock.now_s += latency_ms * (1 + self._random.uniform(-self._noise, self._noise)) / 1000

    def series(self, amount):
        return Series(amount, lambda stretch: run_stretch(self.infer, stretch, self.clock) | {"clocks": {}})

    def measure(self, amount):
        series = self.series(amount)
        while not series.is_done:
            series.advance()
        return series.summary()
