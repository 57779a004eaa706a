"""The choice for a whole rack."""

import json

from edgehost.report.rack import rack_choices
from edgehost.report.text import render_text
from support.sweeps import report, row

CHIPS = {"A": "SM8550", "B": "SM8550", "C": "Tensor", "D": "Tensor"}


def rack(*more, **fields):
    rows = [row(device=device, median=20) for device in CHIPS]
    rows += [row(device=device, threads=4, median=8) for device in CHIPS]
    rows += [row(device=device, backend="npu", verdict="unsupported") for device in CHIPS]
    return report(*rows, *more, devices={name: {"soc": chip} for name, chip in CHIPS.items()}, **fields)


def test_the_fastest_that_passes_everywhere_wins_with_exceptions_by_gpu():
    found = rack(
        *(row(device=device, backend="gpu:fp16", median=2, driver="Adreno 740") for device in "AB"),
        row(device="C", backend="gpu:fp16", verdict="wrong", median=1, driver="Mali-G715"),
        row(device="D", backend="gpu:fp16", verdict="crash"),
    )
    [choice] = json.loads(found.to_json())["rack"]
    assert (choice["configuration"], choice["devices"], choice["worst_ms"]) == ("cpu, 4 threads", 4, 8)
    adreno, mali = choice["exceptions"]
    assert (adreno["gpu"], adreno["configuration"], round(adreno["speedup"])) == ("Adreno 740", "gpu:fp16", 4)
    assert (mali["gpu"], mali["devices"]) == ("Mali-G715", ["C", "D"])
    assert mali["failing"] == {"gpu:fp16": "wrong on 1, crash on 1"}
    assert "cpu, 4 threads is the fastest that passes on all 4 devices" in render_text(found)


def test_what_is_over_budget_or_untried_somewhere_is_not_chosen():
    found = rack(*(row(device=device, backend="nnapi", median=1) for device in "ABC"))
    found.results[4].over_budget = "p90 is too high"
    assert rack_choices(found)[0]["configuration"] == "cpu"


def test_a_lost_device_is_named_and_one_device_is_no_rack():
    assert "No result from E." in render_text(
        rack(errors=[{"device": "E", "message": "gone", "exit_status": 3}])
    )
    assert rack_choices(report(row(median=1))) == []


def test_nothing_is_recommended_when_nothing_passes_everywhere():
    found = report(row(median=1), row(device="B", verdict="wrong", median=1))
    assert "no configuration passes on all 2 devices" in render_text(found)
