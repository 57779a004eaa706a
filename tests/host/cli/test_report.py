"""`edge report`, and `--output` on the commands that make reports."""

import errno
import os

import pytest
import typer

from edgeagent.model.write import save_model
from edgehost.cli.output import finish
from edgehost.report.files import SUFFIXES
from edgehost.results import Report
from support.devices import run_edge
from support.models import dense_model
from support.sweeps import report, row


def test_a_command_saves_every_format_and_report_renders_it_again(shared_local, tmp_path):
    save_model(dense_model(), tmp_path / "m.tflite")
    outputs = [word for suffix in SUFFIXES for word in ("-o", tmp_path / f"r{suffix}")]
    ran = shared_local.edge("compare", tmp_path / "m.tflite", "--backend", "cpu", *outputs)
    assert all("m.tflite" in (tmp_path / f"r{suffix}").read_text("utf-8") for suffix in SUFFIXES)
    assert run_edge("report", tmp_path / "r.json").stdout == ran.stdout
    [result] = Report.load(tmp_path / "r.json").results
    assert result.partitions == [{"first": 0, "count": 2, "delegated": True, "ops": {"FULLY_CONNECTED": 2}}]


@pytest.mark.parametrize(
    ("command", "name", "cause"),
    [
        ("deploy", "r.pdf", "names no format"),
        ("compare", "absent/r.json", "Cannot write the report"),
        ("diagnose", "folder.html", "not a writable file"),
        ("bench", "r", "names no format"),
    ],
)
def test_a_bad_destination_is_refused_before_the_model_is_even_opened(command, name, cause, tmp_path):
    (tmp_path / "folder.html").mkdir()
    assert cause in run_edge(command, "absent.tflite", "--output", name, cwd=tmp_path, expect=2).stderr


def test_a_full_disk_costs_neither_the_printed_report_nor_the_earlier_file(tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "r.csv").write_text("earlier")
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(typer.Exit) as ended:
        finish(report(row()), False, [str(tmp_path / "r.csv")])
    printed = capsys.readouterr()
    assert ended.value.exit_code == 2
    assert "m.tflite on A" in printed.out
    assert "No space left" in printed.err
    assert [file.read_text() for file in tmp_path.glob("*.csv")] == ["earlier"]
    assert not list(tmp_path.glob(".*.part"))


def test_exit_statuses(tmp_path):
    (tmp_path / "past").mkdir()
    report(row(median=10), row(device="B", median=10)).save(tmp_path / "past/old.json")
    report(row(median=13), failures=["It failed then."]).save(tmp_path / "past/new.json")
    report(row(device="B", median=10)).save(tmp_path / "b.json")

    def edge(*arguments, expect):
        return run_edge("report", "past/new.json", *arguments, cwd=tmp_path, expect=expect)

    assert len(edge("b.json", "--json", expect=0).json["results"]) == 2
    [change] = edge("b.json", "--baseline", "past", "--json", expect=1).json["comparison"]["changes"]
    assert (change["kind"], change["before_ms"], change["now_ms"]) == ("slowdown", 10, 13)
    assert "on B, cpu: has no new result" in edge("--baseline", "past", "--threshold", 50, expect=3).stdout
    edge("--baseline", "past", "--threshold", 50, "--allow-missing", expect=0)
    assert "would overwrite" in edge("--baseline", "past", "-o", "past/old.json", expect=2).stderr
    assert "Cannot read absent.json" in edge("absent.json", "--json", expect=2).json["errors"][0]["message"]
