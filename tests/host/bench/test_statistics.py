import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgehost.bench.statistics import median_interval, percentile, summarize


@pytest.mark.parametrize("count", [6, 15, 40, 400])
def test_the_interval_holds_the_true_median_95_times_in_100(count):
    draws = np.sort(np.random.default_rng(count).lognormal(0, 0.5, (2000, count)))
    held = np.mean([low <= 1 <= high for low, high in map(median_interval, draws)])
    assert 0.94 <= held <= 0.995


@pytest.mark.parametrize("share", [0, 0.5, 0.9, 0.99, 1])
def test_percentiles_are_numpys(share):
    ordered = sorted(np.random.default_rng(0).random(37))
    assert percentile(ordered, share) == pytest.approx(np.quantile(ordered, share), abs=1e-6)


def test_noise_alone_is_hardly_ever_named_as_a_change():
    random = np.random.default_rng(0)
    named = [set(summarize(list(10 * random.lognormal(0, 0.2, 200)))["conditions"]) for _ in range(100)]
    assert sum(bool(conditions & {"slow to warm", "throttling"}) for conditions in named) <= 2


def test_a_few_fast_runs_at_the_end_do_not_become_the_median():
    found = summarize([10.0] * 100 + [5.0] * 4)
    assert (found["median"], found["settled"]) == (10, False)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1e5), st.integers(1, 12)), min_size=1, max_size=8))
def test_any_series_is_summarized_and_no_sample_is_lost(stretches):
    samples = [value for value, count in stretches for _ in range(count)]
    found = summarize(samples)
    assert found["warmup_samples"] + found["samples"] == samples
    assert found["min"] - 1e-6 <= found["median"] <= found["p90"] <= found["p99"] <= found["max"] + 1e-6
