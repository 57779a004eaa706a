"""Result files as users hand them in."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgehost.report import load
from edgehost.report.files import SUFFIXES, render
from edgehost.report.load import merge, parse_report
from edgehost.report.text import render_text
from edgehost.results import Report
from support.sweeps import full_row, report, row

FACTS = {"hardware_serial": "R58M", "build": "AP1A", "soc": "SM8550", "api": 35}
SAVED = report(full_row("é"), row("é.tflite", median=3), row("é.tflite", "é", median=4), devices={"é": FACTS})
TEXT = SAVED.to_json()


def edited(**changes):
    data = json.loads(TEXT)
    data["results"][0] |= changes
    return json.dumps(data).encode()


def test_a_saved_report_comes_back_whole(tmp_path):
    SAVED.save(tmp_path / "r.JSON")
    assert Report.load(tmp_path / "r.JSON") == SAVED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_line_ends_and_encodings_are_read(encoding):
    text = json.dumps(json.loads(TEXT), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert parse_report(text.encode(encoding), "r.json") == SAVED


def test_unknown_keys_are_ignored_and_optional_ones_may_be_absent():
    assert parse_report(edited(energy_mj={"a": [1]}), "r.json") == SAVED
    least = {
        "schema": 1,
        "later": 1,
        "results": [{"model": "m", "device": "A", "backend": "cpu", "verdict": "pass"}],
    }
    assert parse_report(json.dumps(least).encode(), "r.json").results == [row("m")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "is empty"),
        (TEXT.encode()[:500], "is cut short"),
        (TEXT.encode()[:-1], "is cut short"),
        (b'{"schema": 1,}', "is not JSON"),
        (b'{"schema": 1, "command": "status"}', "lists deployments"),
        (b"model,device\n", "is not JSON"),
        (b"\x1c\x00\x00\x00TFL3\xff\xff", "is not"),
        (b'{"model": "\xe9"}', "not UTF-8"),
        (b"[1]", "not a result file"),
        (b'{"schema": 2}', "Upgrade edge"),
        (b'{"schema": true}', "has schema True"),
        (b'{"schema": 1, "results": []}', "holds no results"),
        (b'{"schema": 1, "errors": [{"message": "No phone.", "exit_status": 3}]}', "failed: No phone"),
        (b'{"schema": 1, "results": [{"model": "m"}]}', r"results\[0\] has no 'backend'"),
        (b'{"schema": ' + b"9" * 5000 + b"}", "too many digits"),
        (b"[" * 100_000, "32 levels"),
        (edited(later=json.loads("[" * 40 + "]" * 40)), "32 levels"),
        (edited(verdict="fine"), "verdict is 'fine', not one of pass"),
        (edited(model=None), "model is null, not text"),
        (edited(threads=True), "not a whole number"),
        (edited(latency_ms={"median": "4.1"}), r"results\[0\].latency_ms.median is '4.1', not a number"),
        (edited(latency_ms={"samples": [1, -1]}), r"samples\[1\] is -1"),
        (edited(init_ms=10**400), "init_ms"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=f"^r.json .*{cause}"):
        parse_report(data, "r.json")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_RESULTS", "MAX_CONTAINERS"])
def test_limits_are_kept(limit, monkeypatch, tmp_path):
    SAVED.save(tmp_path / "r.json")
    monkeypatch.setattr(load, limit, 2)
    with pytest.raises(InputError, match="limit"):
        Report.load(tmp_path / "r.json")


def test_merging_keeps_two_phones_of_one_name_apart():
    first, again, other = (report(row(), devices={"A": {"hardware_serial": serial}}) for serial in "112")
    merged = merge([first, other, again])
    assert [result.device for result in merged.results] == ["A", "A #2", "A"]
    assert merged.devices["A #2"] == {"hardware_serial": "2"}


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


JUDGED = SAVED.against(report(row("é.tflite", median=1))).to_json()
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    5e-324,
    1e15,
    1.7e308,
    -1.7e308,
    2**63,
    "",
    "\ud800",
    [],
    {},
    [None],
    [{}],
    {"a": None},
]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(places(json.loads(JUDGED)))), st.sampled_from(ODD_VALUES))
def test_whatever_is_accepted_can_be_shown_and_compared(path, value):
    holder = data = json.loads(JUDGED)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    try:
        found = parse_report(json.dumps(data).encode(), "r.json")
    except InputError:
        return
    assert render_text(merge([found, SAVED]).against(SAVED, found)).encode()
    assert all(render(found, suffix).encode() for suffix in SUFFIXES)
