import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgehost.inputs.labels import parse_labels
from support import corpus

NAMES = ["background", "tench, Tinca tinca", "3 wood", 'the "best" café']
CLEAN = dict(enumerate(NAMES))


def sheet(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


FORMS = {
    "plain": "\n".join(NAMES),
    "BOM and CRLF": "\ufeff" + "\r\n".join(NAMES) + "\r\n",
    "CR": "\r".join(NAMES),
    "blank lines": "\n" + "\n\n".join(NAMES) + "\n \n",
    "title": "Labels\n" + "\n".join(NAMES),
    "comment": "# made by the training script\n" + "\n".join(NAMES),
    "one column of a sheet": sheet([name] for name in NAMES),
    "index and spaces": "\n".join(f"{index}  {name}" for index, name in CLEAN.items()),
    "index and colon": "\n".join(f"{index}:{name}" for index, name in CLEAN.items()),
    "index from one": "\n".join(f"{index + 1}\t{name}" for index, name in CLEAN.items()),
    "index out of order": "\n".join(f"{index} {name}" for index, name in reversed(CLEAN.items())),
    "sheet": sheet([("id", "name"), *CLEAN.items(), ("", "")]),
    "sheet with semicolons": sheet([("My classes", ""), ("id", "name"), *CLEAN.items()], ";"),
    "three columns": sheet(
        [("index", "mid", "display_name"), *((i, "/m/0", name) for i, name in CLEAN.items())]
    ),
    "index with a point": sheet((float(index), name) for index, name in CLEAN.items()),
    "index last": sheet([("name", "id"), *((name, index) for index, name in reversed(CLEAN.items()))]),
    "JSON numbers by name": json.dumps({name: index for index, name in reversed(CLEAN.items())}),
    "JSON pairs": json.dumps({index: ["n01", name] for index, name in CLEAN.items()}),
    "JSON list": json.dumps(NAMES),
    "JSON object": json.dumps(CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_result(form):
    assert parse_labels(FORMS[form].encode(), "labels.txt", classes=4) == CLEAN


def test_digits_are_names_not_an_index():
    assert parse_labels(b"0\n1\n2\n", "labels.txt", 3) == {0: "0", 1: "1", 2: "2"}


def test_names_may_end_in_numbers():
    assert parse_labels(b"Boeing, 747\nAirbus, 380", "labels.txt", 2) == {0: "Boeing, 747", 1: "Airbus, 380"}


def test_blank_lines_hold_places_when_the_count_says_so():
    assert parse_labels(b"a\n\nc\n", "labels.txt", 3) == {0: "a", 1: "", 2: "c"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n".join(NAMES[1:]).encode(), "3 classes, but the model has 4. Perhaps it lacks a background"),
        ("\n".join(["My pets", *NAMES]).encode(), "5 classes, but the model has 4"),
        ("\n".join(NAMES).encode("utf-16"), "not UTF-8"),
        (b"0 a\n1 b\n1 c\n3 d", "'1 c'"),
        (b"\n\n", "is empty"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        parse_labels(content, "labels.txt", classes=4)


def test_real_label_files():
    labels = parse_labels(corpus.path("samples/imagenet_labels.txt").read_bytes(), "imagenet", 1001)
    assert (labels[653], labels[935]) == ("military uniform", "hotdog, hot dog, red hot")
    assert parse_labels(corpus.path("samples/coco_labels.txt").read_bytes(), "coco")[16] == "cat"


@given(st.text('01a ,;"#\n\r[]{}:\t', max_size=30))
def test_any_text_gives_classes_in_range_or_a_refusal(text):
    try:
        labels = parse_labels(text.encode(), "labels.txt", classes=3)
    except InputError:
        return
    assert labels
    assert set(labels) <= {0, 1, 2}
