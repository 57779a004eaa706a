"""Label files, as people and spreadsheets save them."""

import csv
import json
import re
from pathlib import Path

from edgeagent.errors import InputError

MAX_LABEL_BYTES = 64 << 20

_INDEXED = re.compile(r"""["']?([0-9]{1,9})(?:\.0)?["']?(?:\s*([,;:\t|])\s*|\s+)(\S.*)""")
_INDEX_LAST = re.compile(r"""(.+)[,;:\t] *["']?([0-9]{1,9})(?:\.0)?["']?[,;]?""")
_TITLE = re.compile(
    r"""["']?(#.*|(labels?|class(es)?|names?|categor(y|ies)|(class|label|display)[ _]names?))["']?[\s,;:]*""",
    re.IGNORECASE,
)
_NAME_COLUMN = re.compile(r"(display|class|label)?[ _]?(name|label|class)", re.IGNORECASE)
_MAX_TITLE_ROWS = 3


def read_labels(path: Path, classes: int | None = None) -> dict[int, str]:
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise InputError(f"The label file {path} is over {MAX_LABEL_BYTES >> 20} MB. Check --labels.")
        return parse_labels(path.read_bytes(), str(path), classes)
    except OSError as error:
        raise InputError(f"Cannot read the label file {path}: {error.strerror}. Check --labels.") from None


def parse_labels(content: bytes, name: str, classes: int | None = None) -> dict[int, str]:
    """Names by class number: one to a line, with or without an index column, or as a JSON list or object.

    `classes` is how many the model has, if that is known. It settles whether blank lines and titles count.
    """
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"The label file {name} is not UTF-8 text. Save it as UTF-8.")
    lines = [line.strip() for line in re.split(r"\r+\n|\r|\n", text)]
    filled = [line for line in lines if line.strip(",; \t")]
    if not filled:
        raise InputError(f"The label file {name} is empty. Give one class name to a line.")
    labels = (
        _from_json(text) or _indexed(filled, name) or _index_last(filled) or _listed(lines, filled, classes)
    )
    if classes is None:
        return labels
    if sorted(labels) == list(range(1, classes + 1)):
        return {index - 1: label for index, label in labels.items()}
    has_gaps = len(labels) <= max(labels) - min(labels)
    if max(labels) >= classes or (max(labels) < classes - 1 and not has_gaps):
        hint = " Perhaps it lacks a background class." if max(labels) == classes - 2 else ""
        raise InputError(
            f"The label file {name} names {len(labels):,} classes, but the model has {classes:,}.{hint} "
            "Check that it is this model's, with one name to a line and no title."
        )
    return labels


def _from_json(text: str) -> dict[int, str]:
    try:
        data = json.loads(text)
        if isinstance(data, dict) and all(type(index) is int for index in data.values()):
            return {index: label for label, index in data.items()} if _is_numbering([*data.values()]) else {}
        # Keras's ImageNet file pairs an identifier with each name.
        return {
            int(key): str(label[-1] if isinstance(label, list) and label else label)
            for key, label in (enumerate(data) if isinstance(data, list) else data.items())
        }
    except ValueError, AttributeError, RecursionError:
        return {}


def _indexed(lines: list[str], name: str) -> dict[int, str]:
    """Empty unless every line, after any title rows, starts with a number."""
    matches = [_INDEXED.fullmatch(line) for line in lines]
    titles = next((number for number, match in enumerate(matches) if match), len(lines))
    rows = [match for match in matches[titles:] if match]
    if titles > _MAX_TITLE_ROWS or len(rows) < max(2, titles + 1, 0.9 * (len(lines) - titles)):
        return {}
    labels: dict[int, str] = {}
    for line, match in zip(lines[titles:], matches[titles:], strict=True):
        if not match and line.startswith("#"):
            continue
        if not match or int(match[1]) in labels:
            raise InputError(
                f"The label file {name} has the line {line!r}, which lacks a number of its own. Fix it."
            )
        labels[int(match[1])] = _name_cell(match[3], match[2], lines[titles - 1] if titles else "")
    return labels


def _index_last(lines: list[str]) -> dict[int, str]:
    """Empty unless the lines, after any title rows, end in the numbers of all classes."""
    matches = [_INDEX_LAST.fullmatch(line) for line in lines]
    rows = [match for match in matches if match]
    titles = len(lines) - len(rows)
    if titles > _MAX_TITLE_ROWS or any(matches[:titles]) or not _is_numbering([int(row[2]) for row in rows]):
        return {}
    return {int(row[2]): _unquoted(row[1].strip()) for row in rows}


def _is_numbering(numbers: list[int]) -> bool:
    """Whether they count from 0 or 1, in any order."""
    count = len(numbers)
    return count > 1 and sorted(numbers) in (list(range(count)), list(range(1, count + 1)))


def _name_cell(rest: str, separator: str | None, heading: str) -> str:
    """The name in the rest of a row. Only a heading can say that there are more columns."""
    if separator and len(columns := next(csv.reader([heading], delimiter=separator), [])[1:]) > 1:
        cells = next(csv.reader([rest], delimiter=separator))
        named = [number for number, column in enumerate(columns) if _NAME_COLUMN.fullmatch(column.strip())]
        return cells[min(named[-1] if named else 0, len(cells) - 1)].strip()
    return _unquoted(rest)


def _listed(lines: list[str], filled: list[str], classes: int | None) -> dict[int, str]:
    """Blank lines are skipped, unless the count shows that they stand for unnamed classes."""
    untitled = filled[1:] if len(filled) > 1 and _TITLE.fullmatch(filled[0]) else filled
    uncommented = [line for line in untitled if not line.startswith("#")]
    with_blanks = "\n".join(lines).rstrip("\n").split("\n")
    names = next(
        (names for names in (filled, untitled, uncommented, with_blanks) if len(names) == classes), untitled
    )
    return {index: _unquoted(label) for index, label in enumerate(names)}


def _unquoted(cell: str) -> str:
    cell = cell.rstrip(",;\t ") or cell
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'":
        return cell[1:-1].replace('""', '"')
    return cell
