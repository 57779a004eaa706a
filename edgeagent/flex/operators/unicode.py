"""Between UTF-8 text and ragged rows of code points, and TensorFlow Text's splitting of those at white space."""

import re
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edgeagent.flex.operators.ragged import row_splits
from edgeagent.flex.registry import Site, flex, one_of

_UTF8 = one_of(b"UTF-8", b"utf-8", b"UTF8", b"utf8")
_REPLACING = {"errors": one_of(b"replace")}
_REPLACEMENT = 0xFFFD
_LAST_CONTROL = 0x1F
# Python counts the four information separators as space, and Unicode's White_Space property does not.
_WORD = re.compile(r"[\S\x1c-\x1f]+")


def _characters(text: bytes, replacement: int) -> list[tuple[int, int]]:
    """Each code point with its size in bytes. Like ICU, Python takes an ill-formed sequence's longest start."""
    found = []
    while text:
        try:
            sound, damaged_bytes, rest = text.decode(), 0, b""
        except UnicodeDecodeError as error:
            sound, damaged_bytes, rest = (
                text[: error.start].decode(),
                error.end - error.start,
                text[error.end :],
            )
        found += [(ord(character), len(character.encode())) for character in sound]
        found += [(replacement, damaged_bytes)] if damaged_bytes else []
        text = rest
    return found


@flex("UnicodeDecode", "UnicodeDecodeWithOffsets", only=_REPLACING | {"input_encoding": _UTF8})
def _decode(
    texts: np.ndarray,
    *,
    site: Site,
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Any:
    rows = [_characters(text, replacement_char) for text in texts.flat]
    points = np.array([point for row in rows for point, _ in row], np.int32)
    if replace_control_characters:
        points[points <= _LAST_CONTROL] = replacement_char
    starts = [
        start for row in rows for start, _ in pairwise(accumulate((size for _, size in row), initial=0))
    ]
    return [row_splits(rows), points, np.array(starts, np.int64)][: len(site.dtypes)]


def _texts(points: np.ndarray, splits: np.ndarray, replacement: int) -> list[str]:
    is_sound = (points >= 0) & (points <= 0x10FFFF) & ((points < 0xD800) | (points > 0xDFFF))
    whole = "".join(map(chr, np.where(is_sound, points, replacement).tolist()))
    return [whole[start:stop] for start, stop in pairwise(splits.tolist())]


@flex("UnicodeEncode", only=_REPLACING | {"output_encoding": _UTF8})
def _encode(points: np.ndarray, splits: np.ndarray, *, replacement_char: int = _REPLACEMENT) -> np.ndarray:
    # TensorFlow also replaces the code points that Unicode calls noncharacters.
    is_reserved = (points & 0xFFFE == 0xFFFE) | ((points >= 0xFDD0) & (points <= 0xFDEF))
    texts = _texts(np.where(is_reserved, -1, points), splits, replacement_char)
    return np.array([text.encode() for text in texts], object)


@flex("WhitespaceTokenizeWithOffsets")
def _tokenize(points: np.ndarray, splits: np.ndarray) -> list[Any]:
    """The words' code points and their splits, each word's start and end in its row, and the rows' splits."""
    rows = [list(_WORD.finditer(text)) for text in _texts(points, splits, _REPLACEMENT)]
    words = [word for row in rows for word in row]
    spans = np.array([word.span() for word in words], np.int64).reshape(-1, 2)
    kept = np.array([ord(character) for word in words for character in word[0]], np.int32)
    return [kept, row_splits([word[0] for word in words]), spans[:, 0], spans[:, 1], row_splits(rows)]
