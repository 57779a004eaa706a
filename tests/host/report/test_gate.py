"""The regression gate."""

import re

import numpy as np
import pytest

from edgeagent.errors import InputError
from support.sweeps import Noise, report, row, sweep, trip_rates


def failures(new, *past, **limits):
    changes = new.against(*past, **limits).comparison["changes"]
    return [(change["kind"], change["device"], change["model"]) for change in changes if change["fails"]]


def status(new, old, **limits):
    return report(new).against(report(old), **limits).exit_status


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        *(
            ("pass", worse, 1)
            for worse in ("inconclusive", "imprecise", "unsupported", "wrong", "crash", "timeout")
        ),
        ("imprecise", "wrong", 1),
        ("unsupported", "crash", 1),
        ("wrong", "wrong", 0),
        ("crash", "timeout", 0),
        ("wrong", "pass", 0),
    ],
)
def test_only_a_worse_verdict_fails(old, new, expected):
    assert status(row(verdict=new), row(verdict=old)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [((60, 64), (59, 64), 1), ((None, 64), (0, 64), 1), ((60, 64), (None, 64), 0), ((60, 64), (64, 64), 0),
     ((64, 64), (50, 50), 0), ((60, 64), (120, 126), 0), ((64, 64), (64, 70), 1)],
)  # fmt: skip
def test_lost_delegation_is_told_from_an_edited_model(old, new, expected):
    rows = [row(delegated_nodes=taken, total_nodes=total) for taken, total in (new, old)]
    assert status(*rows) == expected


def test_a_slowdown_must_be_both_significant_and_over_the_threshold():
    old = row(median=10)
    assert status(row(median=11.5), old) == 1
    assert status(row(median=11.5), old, threshold_percent=20) == 0
    assert status(row(median=11.5), old, drift_percent=10) == 0
    assert status(row(median=10.4), old, drift_percent=0.1) == 0
    assert status(row(median=10.4), old, drift_percent=0.1, threshold_percent=1) == 1
    assert status(row(median=5), old) == 0
    vague = report(row(latency_ms={"median": 11.5, "ci_low": 9, "ci_high": 14, "runs": 8})).against(
        report(old)
    )
    assert vague.passed
    assert any("within what noise and drift explain: 1 row" in note for note in vague.comparison["notes"])


def test_rows_without_an_interval_are_judged_too():
    old, new = (row(latency_ms={"median": ms, "p90": 1.05 * ms, "runs": 60}) for ms in (4, 4.6))
    assert (status(new, old), status(old, old)) == (1, 0)


def test_becoming_right_may_cost_time():
    assert status(row(median=20), row(verdict="wrong", median=1)) == 0


def test_rows_match_by_hardware_serial_and_a_new_build_is_named():
    old = report(row(device="R58M"), devices={"R58M": {"hardware_serial": "R58M", "build": "AP1A"}})
    new = report(
        row(device="10.0.0.2:5555"), devices={"10.0.0.2:5555": {"hardware_serial": "R58M", "build": "BP2A"}}
    )
    judged = new.against(old)
    assert judged.passed
    assert "The system build of 10.0.0.2:5555 changed from AP1A to BP2A." in judged.comparison["notes"]
    other = report(row(device="R58M"), devices={"R58M": {"hardware_serial": "another"}})
    assert other.against(old).exit_status == 3


@pytest.mark.parametrize(
    "change",
    [{"model": "n.tflite"}, {"backend": "npu"}, {"threads": 4}, {"options": {"fp16": "true"}}, {"signature": "b"},
     {"input_shapes": {"x": [2, 8]}}],
)  # fmt: skip
def test_a_baseline_row_with_no_new_result_exits_3_unless_allowed(change):
    new, old = report(row()), report(row(), row(**change))
    assert new.against(old).exit_status == 3
    assert new.against(old, allow_missing=True).passed
    assert old.against(new).passed


def test_a_gate_that_compared_nothing_does_not_pass():
    assert status(row(device="B"), row(), allow_missing=True) == 3
    assert status(row(), row(median=3)) == 3
    with pytest.raises(InputError, match="holds no results"):
        report(row()).against(report())


def test_namesakes_and_earlier_repairs_are_not_mixed_up():
    twins = report(row(median=1, model_sha256="a"), row(median=50, model_sha256="b"))
    facts = {"hardware_serial": "EMULATOR"}
    emulators = report(row(median=1), row(device="B", median=50), devices={"A": facts, "B": facts})
    repairs = report(row(verdict="wrong", repair="first"), row(repair="second"))
    assert all(same.against(same).passed for same in (twins, emulators, repairs))


def test_several_baselines_outvote_one_odd_run_and_excuse_a_jumpy_row():
    def past(*medians):
        return [report(row(median=median)) for median in medians]

    assert failures(report(row(median=11.5)), *past(10, 10.1, 9.9, 10, 11.4))
    assert not failures(report(row(median=11.5)), *past(10, 12, 8, 11.8, 8.5))
    assert failures(report(row(verdict="wrong")), report(row()), report(row(verdict="wrong")))


def test_a_failed_gate_reads_well_in_a_test():
    with pytest.raises(AssertionError, match=r"m.tflite on A, cpu: 50.0% slower, from 10 ms to 15 ms"):
        report(row(median=15)).against(report(row(median=10))).assert_passed()


def test_a_whole_sweep_seldom_trips_and_one_slow_row_is_named():
    """benchmarks/reports.py measures the rates closely. These bounds leave room for so few tries."""
    false_alarms, caught = trip_rates(100)
    assert false_alarms <= 0.08
    assert caught >= 0.9


def test_larger_drift_is_measured():
    random, noise = np.random.default_rng(0), Noise(row=0.04)
    [note, *_] = sweep(random, noise).against(sweep(random, noise)).comparison["notes"]
    assert 3.4 <= float(re.search(r"([\d.]+)% for a row .*\(measured\)", note)[1]) <= 4.6


@pytest.mark.parametrize(
    ("slowed", "least"),
    [
        (lambda phone, model, configuration: 1.15, 230),
        (lambda phone, model, configuration: 1.2 if phone == 3 else 1, 19),
        (lambda phone, model, configuration: 1.15 if model < 2 else 1, 115),
        (lambda phone, model, configuration: 1.09 if (model, configuration) == (1, 1) else 1, 6),
        (lambda phone, model, configuration: 1.2 if phone % 3 == 0 and configuration > 2 else 1, 28),
        (lambda phone, model, configuration: 1.2 if phone < 6 else 1, 100),
    ],
    ids=["all", "one phone", "half the models", "one job, slightly", "one GPU", "half the phones"],
)
def test_a_slowdown_that_many_rows_share_is_not_taken_for_drift(slowed, least):
    random = np.random.default_rng(1)
    assert len(failures(sweep(random, slowed=slowed), sweep(random))) >= least


@pytest.mark.parametrize("phones", [1, 12])
def test_speeding_most_models_up_does_not_make_the_rest_look_slow(phones):
    random = np.random.default_rng(2)

    def trips():
        new = sweep(random, phones=phones, slowed=lambda phone, model, configuration: 0.7 if model else 1)
        return bool(failures(new, sweep(random, phones=phones)))

    assert sum(trips() for _ in range(20)) <= 2
