"""Accuracy: how often the top class is the one that the user says is right."""

import csv
import os
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from edgeagent.errors import InputError
from edgeagent.samples import describe_ports
from edgehost.inputs.reader import SUFFIXES
from edgehost.job import Job
from edgehost.run.answers import Answers
from edgehost.verify.runs import Run
from edgehost.verify.yardstick import Yardstick

_CLASS_HEADING = re.compile(r"(class|label|category|target)([ _]?(id|index|name))?", re.IGNORECASE)


class Truth:
    def __init__(self, job: Job) -> None:
        given, names = job.options.truth, [sample.name for sample in job.samples.items]
        answers = Answers(job.model, job.signature, job.options.labels)
        self._position = answers.position
        port = job.signature.outputs[self._position]
        self._is_class = "int" in port.dtype and not port.scales and max(port.shape, default=1) == 1
        if not self._is_class and sum(size > 1 for size in port.shape) != 1:
            raise InputError(f"--truth needs a classifier, but the output is {describe_ports([port])}.")
        if isinstance(given, str | os.PathLike):
            given = _read(Path(given), set(names))
        elif not isinstance(given, Mapping):
            given = {str(number): label for number, label in enumerate(given)}
        numbers = {label.casefold(): number for number, label in answers.labels.items()}
        self._classes = []
        for name in names:
            if name not in given:
                raise InputError(f"--truth names no class for the input {name!r}. Add a line: {name},CLASS.")
            label = str(given[name])
            number = numbers.get(label.casefold(), int(label) if label.isdecimal() else None)
            if number is None or not (self._is_class or number < max(port.shape)):
                raise InputError(
                    f"--truth gives {name!r} the class {label!r}, which the model lacks. "
                    "Use its number, or give the names with --labels."
                )
            self._classes.append(number)

    def accuracies(self, runs: Sequence[Run], reference: Yardstick | None) -> dict[str, float | None]:
        return {
            "accuracy": self._accuracy(runs),
            "reference_accuracy": self._accuracy(reference.expected) if reference else None,
        }

    def _accuracy(self, runs: Sequence[Run]) -> float:
        outputs = (run[self._position] for run in runs[: len(self._classes)])
        chosen = [output.flat[0] if self._is_class else output.argmax() for output in outputs]
        return float(np.mean(np.equal(chosen, self._classes)))


def _read(path: Path, names: set[str]) -> dict[str, str]:
    """Rows of an input's name and its class. Rows that name no input, such as titles, are never looked up."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            text = file.read()
        separator = max(",;\t", key=text.count)
        rows = [[cell.strip() for cell in row] for row in csv.reader(text.splitlines(), delimiter=separator)]
    except UnicodeDecodeError, csv.Error:
        raise InputError(f"{path} is not CSV in UTF-8. Save it as that, with lines of NAME,CLASS.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --truth.") from None
    rows = [row for row in rows if sum(map(bool, row)) >= 2]
    if not rows:
        raise InputError(f"{path} has no line with both a name and a class. Write lines of NAME,CLASS.")
    name_at, class_at = _columns(path, rows, names)
    truth: dict[str, str] = {}
    for row in rows:
        if len(row) > max(name_at, class_at) and row[class_at]:
            name = _sample_name(row[name_at])
            if truth.setdefault(name, row[class_at]) != row[class_at]:
                raise InputError(f"{path} gives {name!r} two classes. Keep one.")
    return truth


def _columns(path: Path, rows: list[list[str]], names: set[str]) -> tuple[int, int]:
    """The column that names the most inputs, and that of the classes: by its heading, else the only other."""
    columns = {at: cells for at, cells in enumerate(zip_longest(*rows, fillvalue="")) if any(cells)}
    headed = [at for at, cells in columns.items() if _CLASS_HEADING.fullmatch(cells[0])]
    candidates = [at for at in columns if at not in headed] or list(columns)
    name_at = max(candidates, key=lambda at: len(names.intersection(map(_sample_name, columns[at]))))
    others = [at for at in columns if at != name_at]
    choices = [at for at in others if at in headed][:1] or [at for at in others if at > name_at] or others
    if len(choices) > 1:
        raise InputError(
            f"Several columns of {path} may hold the class. Give the right one the heading `class`."
        )
    return name_at, choices[0]


def _sample_name(cell: str) -> str:
    file_name = Path(cell.replace("\\", "/"))
    return file_name.stem if file_name.suffix.lower() in SUFFIXES else file_name.name
