"""The commands, programs and links that the README and the docs show."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from edgehost.cli import COMMANDS, build_app
from support import corpus
from support.devices import run_edge
from support.install import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
# Commands with these need what only a user has, such as a board or an app, or phones of their own.
USERS_OWN = re.compile(r"://|\d:\d|\.(aar|so|py)\b|--(package|verify|tensorflow)|ckpt|lstm|fetch|emulator")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("edge ")]


def programs(page):
    """Those that talk to a phone. The others are fragments, or have tests of their own."""
    return [
        block for block in blocks(page, "python") if "edgehost.connect()" in block or "edge_device" in block
    ]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples/shapes", tmp_path / "examples/shapes")
    shutil.copy(PROJECT / "examples/shapes/shapes.tflite", tmp_path / "model.tflite")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.phone
@pytest.mark.gpu
@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) or programs(page)], ids=lambda page: page.name
)
def test_what_a_page_shows_works(page, shared_phone, workplace):
    if "saved_model_dir" in page.read_text():
        shutil.copytree(corpus.path("savedmodel/mlperf-tiny/kws_ref_model"), "saved_model_dir")
    for words in commands(page):
        if USERS_OWN.search(shlex.join(words)):
            command = typer.main.get_command(build_app(words[0]))
            while hasattr(command, "commands"):
                command, words = command.commands[words[0]], words[1:]
            command.make_context("edge", words)
        else:
            # A time, and so a budget or a comparison with an earlier one, depends on the computer's load.
            is_timed = {"--baseline", "--rate"} & set(words)
            if words[0] == "bench" and not {"--runs", "--seconds", "--sustain"} & set(words):
                words += ["--runs", "8"]  # On a busy computer, each row would use its whole time to settle.
            assert run_edge(*words, expect=None if is_timed else 0).returncode in (0, 1)
    for program in programs(page):
        (workplace / "test_shown.py").write_text(
            program.replace("threshold_percent=10", "threshold_percent=1e6")
        )
        runner = ["-m", "pytest"] if "edge_device" in program else []
        done = subprocess.run([sys.executable, *runner, "test_shown.py"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    commands = [typer.main.get_command(build_app(name)).commands[name]]
    for command in [*commands, *getattr(commands[0], "commands", {}).values()]:
        assert re.search(rf"Examples?:.*edge {name}", command.help, re.DOTALL), command.name
