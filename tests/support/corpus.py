"""The models and samples in the folder that EDGE_CORPUS names."""

import csv
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ["EDGE_CORPUS"]).resolve() if os.environ.get("EDGE_CORPUS") else None
MISSING = "EDGE_CORPUS is not set to the corpus folder"


def path(relative):
    """A corpus file or folder. Skips the calling test when there is no corpus."""
    if ROOT is None:
        pytest.skip(MISSING)
    return ROOT / relative


def model(stem):
    """The .tflite file with this name, whichever source it came from."""
    (found,) = path("tflite").glob(f"*/{stem}.tflite")
    return found


def table(name):
    """The rows of one of the corpus's TSV files; none when there is no corpus."""
    if ROOT is None:
        return []
    with open(ROOT / name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def stems(runs=None):
    """The models' names: all, those that stock LiteRT runs (True) or the others (False)."""
    rows = [row for row in table("MANIFEST.tsv") if row["path"].endswith(".tflite")]
    return [Path(row["path"]).stem for row in rows if runs in (None, row["runs"] == "yes")]


def each(name, values):
    """Like `parametrize`, but an empty list skips with the reason that the corpus is missing."""
    skipped = [pytest.param(None, marks=pytest.mark.skip(reason=MISSING))]
    return pytest.mark.parametrize(name, list(values) or skipped)
