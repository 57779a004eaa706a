import math
from dataclasses import replace

import pytest

from edgehost.bench.measure import ON_ACCELERATOR, amount_for, turns
from edgehost.bench.series import MAX_KEPT_SAMPLES
from edgehost.bench.statistics import count_deadlines
from edgehost.options import Options
from support.devices import plan_for
from support.timing import FakeClock, FakeDriver

ON_CPU = amount_for(plan_for("cpu"), Options())
KNOWN = {
    "steady": (lambda run: 10, 0.01, 10, ["steady"]),
    "noisy": (lambda run: 10, 0.2, 10, ["noisy"]),
    "slow to warm": (lambda run: 30 if run < 40 else 10, 0.01, 10, ["slow to warm"]),
    "a ramp": (lambda run: 10 + 20 * math.exp(-run / 15), 0.01, 10, ["slow to warm"]),
    "throttling": (lambda run: 10 if run < 60 else 20, 0.01, 20, ["throttling"]),
    "both": (
        lambda run: 30 if run < 20 else 10 if run < 70 else 20,
        0.01,
        20,
        ["slow to warm", "throttling"],
    ),
    "spikes": (lambda run: 50 if run % 23 == 0 else 10, 0.01, 10, ["steady"]),
    "a burst": (lambda run: 20 if 90 < run < 100 else 10, 0.01, 10, ["steady"]),
    "a lucky spell": (lambda run: 7 if 50 < run < 57 else 10, 0.01, 10, ["steady"]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_latency_is_found_within_two_percent_and_its_condition_named(name):
    latency_ms, noise, true_ms, conditions = KNOWN[name]
    for seed in range(10):
        found = FakeDriver(latency_ms, noise, seed).measure(ON_ACCELERATOR)
        assert found["median"] == pytest.approx(true_ms, rel=0.02)
        assert (found["conditions"], found["settled"]) == (conditions, True)
        assert found["cool_median"] == (pytest.approx(10, rel=0.02) if true_ms == 20 else None)


def test_a_steady_model_stops_early_and_a_noisy_one_runs_longer():
    steady, noisy = (FakeDriver(lambda run: 3, noise).measure(ON_CPU) for noise in (0.01, 0.2))
    assert ON_CPU.min_runs <= steady["runs"] < 2 * ON_CPU.min_runs < noisy["runs"]


def test_a_slow_steady_model_needs_fewer_runs_unless_there_is_a_budget():
    plan = plan_for("cpu")
    plain, budgeted = (
        FakeDriver(lambda run: 30, 0.01).measure(amount_for(plan, options))
        for options in (Options(), Options(max_p90=50))
    )
    assert 16 <= plain["runs"] < 25 < ON_CPU.min_runs <= budgeted["runs"]
    assert plain["median"] == pytest.approx(30, rel=0.02)


def test_one_that_never_settles_says_so_when_its_time_is_up():
    driver = FakeDriver(lambda run: 50, noise=0.8)
    found = driver.measure(ON_CPU)
    assert not found["settled"]
    assert "unsettled" in found["conditions"]
    assert driver.clock.now_s - driver.starts_s[0] == pytest.approx(ON_CPU.budget_s, abs=0.5)


def test_a_slow_drift_does_not_settle():
    found = FakeDriver(lambda run: 10 * 1.01**run).measure(ON_CPU)
    assert "steady" not in found["conditions"]


def test_a_very_slow_model_gets_enough_runs_for_an_interval():
    found = FakeDriver(lambda run: 2000).measure(ON_CPU)
    assert found["settled"]
    assert found["runs"] < 10


@pytest.mark.parametrize("runs", [1, 2, 7, 250])
def test_runs_fix_the_amount(runs):
    driver = FakeDriver(lambda run: 20)
    found = driver.measure(replace(ON_ACCELERATOR, runs=runs))
    assert found["runs"] == len(found["samples"]) == runs
    assert len(driver.starts_s) <= 1.02 * runs + 4


def test_fixed_runs_come_after_the_warm_up():
    found = FakeDriver(lambda run: 30 if run < 45 else 10).measure(replace(ON_CPU, runs=50))
    assert (found["runs"], found["conditions"]) == (50, ["slow to warm"])
    assert found["max"] < 11


@pytest.mark.parametrize("latency_ms", [0.004, 7])
def test_seconds_fix_the_amount_and_the_samples_stay_bounded(latency_ms):
    series = FakeDriver(lambda run: latency_ms).series(replace(ON_CPU, seconds=0.5))
    while not series.is_done:
        series.advance()
    assert series.elapsed_s == pytest.approx(0.5, abs=0.01)
    assert len(series.samples_ms) <= MAX_KEPT_SAMPLES + 2


def test_paced_runs_start_on_frames_and_late_ones_miss():
    driver = FakeDriver(lambda run: 45 if run % 10 == 9 else 5)
    found = driver.measure(replace(ON_CPU, runs=20, rate_hz=25))
    gaps_ms = [round(1000 * (b - a)) for a, b in zip(driver.starts_s, driver.starts_s[1:], strict=False)]
    assert set(gaps_ms) <= {40, 45, 80, 85}
    assert found["median"] == pytest.approx(5, rel=0.01)
    assert count_deadlines(found["samples"], 25) == {"rate_hz": 25, "frames": 22, "missed": 4}


def test_heat_favours_no_configuration():
    """Four equal configurations on a phone that gets 8% slower during the sweep."""
    clock = FakeClock()
    drivers = [FakeDriver(lambda run: 5 + 0.1 * (clock.now_s - 1000), clock=clock) for _ in range(4)]
    all_series = [driver.series(replace(ON_CPU, seconds=1)) for driver in drivers]
    for ordered in turns(all_series):
        if all(series.is_done for series in all_series):
            break
        for series in ordered:
            series.advance()
    medians = [series.summary()["median"] for series in all_series]
    assert max(medians) / min(medians) < 1.01


def test_times_that_wander_are_not_waited_for():
    driver = FakeDriver(lambda run: 5 if run // 15 % 2 else 7, noise=0.01)
    found = driver.measure(ON_CPU)
    assert found["runs"] + found["warmup_runs"] < 2 * ON_CPU.ample_runs
    assert not found["settled"]
