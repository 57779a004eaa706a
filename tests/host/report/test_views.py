"""Text, CSV, Markdown and JUnit, each read back by a parser that is not ours."""

import csv
import html
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from edgehost.report.files import render
from edgehost.report.partitions import partitions
from edgehost.report.text import render_text
from support.sweeps import full_row, report, row


def read_csv(found, **dialect):
    return csv.reader(io.StringIO(render(found, ".csv").encode().decode("utf-8-sig"), newline=""), **dialect)


def test_text_shows_the_timing_the_diagnosis_and_the_profile():
    text = render_text(
        report(full_row(rank=1, chosen=True, options=None, repair=None, error={"relative_l2": 0.25}))
    )
    for pattern in (
        r"\*1 +gpu:fp16, 2 threads +wrong +3/5 +0.25 +210 ms .* 4 ms +\+/-2.5% +4.5 ms +12.3 MB +throttling",
        r"At fault: node 1 \(x\) is all zeros",
        r"Not delegated: 2 x nodes \(3, 4\)",
        r"missed 4 of 90 deadlines",
        r"ADD +3 +0.75 ms +75%",
        r"2 +x +0.25",
    ):
        assert re.search(pattern, text), text
    assert max(map(len, text.splitlines())) <= 120
    assert "\x1b" not in text


def test_a_terminal_gets_colour_and_a_table_that_fits(monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    text = render_text(
        report(full_row(options=None, repair=None, error=None, reason="long " * 60)), colour=True
    )
    assert "\x1b[31m" in text
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", text).splitlines())) <= 90


@pytest.mark.parametrize("suffix", [".csv", ".md", ".html", ".xml"])
def test_control_characters_and_half_surrogates_reach_no_file(suffix):
    content = render(report(full_row("a\x1b[2J\x00\udc80\uffff")), suffix).encode()
    assert b"\x1b" not in content
    assert b"\x00" not in content


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "0123456789", "12E4", "1-2"])
def test_users_text_stays_text_in_a_spreadsheet(text):
    heading, line = read_csv(report(row(device=text, error={"snr_db": -3.5})))
    cells = dict(zip(heading, line, strict=True))
    assert cells["device"].startswith("'")
    assert cells["device"].replace("'", "") == text
    assert cells["snr_db"] == "-3.5"


def test_no_formula_appears_where_semicolons_separate_cells():
    lines = read_csv(report(row(model="a;=1+1", reason="one\n=2+2")), delimiter=";")
    assert not any(cell.startswith("=") for line in lines for cell in line)


def test_csv_keeps_commas_quotes_and_full_precision():
    heading, line = read_csv(report(row(model='模型, "b".tflite', median=1.23456789)))
    cells = dict(zip(heading, line, strict=True))
    assert (cells["model"], cells["median_ms"], cells["rank"]) == ('模型, "b".tflite', "1.23456789", "")


@pytest.mark.parametrize(
    "text", ["a|b", "<img src=x>", "[a](b)", "*a* _b_ `c`", "# a", "1. a", "- a", "a\\|b", "&lt;"]
)
def test_users_text_stays_text_in_markdown(text):
    def page(name):
        source = render(report(full_row(name), notes=[name]), ".md")
        return MarkdownIt("commonmark").enable("table").render(source)

    assert page(text) == page("ZZZ").replace("ZZZ", html.escape(text, quote=False))


def test_junit_has_a_case_for_each_row_and_each_trouble():
    rows = [row(median=2), row(backend="npu", verdict="unsupported"), full_row("<&>")]
    rows.append(row(backend="nnapi", verdict="unsupported", required=True))
    found = report(*rows, errors=[{"device": "B", "message": "B was unplugged.", "exit_status": 3}])
    found.fail_on_verdicts()
    root = ElementTree.fromstring(render(found, ".xml"))
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "2", "1", "1"]
    assert root.find(".//property[@name='median_ms']").get("value") == "2"
    assert "node 1 (<&>) is all zeros" in root.find("testsuite[@name='<&>']/testcase/system-out").text


def test_against_a_baseline_junit_fails_only_for_changes():
    known = row(backend="npu", verdict="wrong")
    root = ElementTree.fromstring(
        render(report(row(median=20), known).against(report(row(median=10), known)), ".xml")
    )
    assert [failure.get("type") for failure in root.iter("failure")] == ["slowdown"]


def test_partitions_are_runs_of_nodes():
    assert partitions(["ADD", "ADD", "TILE", "MUL"], [0, 1, 3]) == [
        {"first": 0, "count": 2, "delegated": True, "ops": {"ADD": 2}},
        {"first": 2, "count": 1, "delegated": False, "ops": {"TILE": 1}},
        {"first": 3, "count": 1, "delegated": True, "ops": {"MUL": 1}},
    ]
