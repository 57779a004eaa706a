"""TensorFlow's regular expressions are RE2's. Those that mean the same to Python's `re` can run here."""

import re
import warnings
from functools import lru_cache

# An escape, a whole class, the start of a special group, or one character.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?.|.", re.DOTALL)
_SHARED_ESCAPES = "dDwWsSbBAfnrtvx"
_SPACE = r"\t\n\f\r "  # RE2's lacks the vertical tab.
_RESPELT = {"$": r"\Z", r"\z": r"\Z", r"\s": f"[{_SPACE}]", r"\S": f"[^{_SPACE}]"}


@lru_cache(256)
def _compiled(pattern: bytes) -> re.Pattern[str] | None:
    tokens = []
    for token in _TOKEN.findall(_text(pattern)):
        is_class, letters = token.startswith("["), set(re.findall(r"\\(.)", token, re.DOTALL))
        is_foreign = any(letter.isalnum() and letter not in _SHARED_ESCAPES for letter in letters)
        if is_class:
            is_foreign = is_foreign or "[:" in token or "S" in letters
            token = re.sub(r"\\.", lambda escape: _SPACE if escape[0] == r"\s" else escape[0], token)
        if (is_foreign and token not in _RESPELT) or (token.startswith("(?") and token != "(?:"):
            return None
        tokens.append(_RESPELT.get(token, token))
    if "{," in "".join(tokens):  # A repetition to Python, and plain text to RE2.
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile("".join(tokens), re.ASCII)
    except (re.error, RecursionError, OverflowError):
        return None


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _required(pattern: bytes) -> re.Pattern[str]:
    compiled = _compiled(pattern)
    if compiled is None:
        raise ValueError(f"the pattern {pattern!r} needs RE2")
    return compiled


def is_portable(pattern: bytes) -> bool:
    return _compiled(pattern) is not None


def matches_whole(pattern: bytes, text: bytes) -> bool:
    return bool(_required(pattern).fullmatch(_text(text)))


def replace(pattern: bytes, rewrite: bytes, text: bytes, everywhere: bool) -> bytes:
    template = re.sub(
        r"\\(\d)|\\\\", lambda found: rf"\g<{found[1]}>" if found[1] else found[0], _text(rewrite)
    )
    last_end = -1

    def rewritten(match: re.Match[str]) -> str:
        # RE2 skips an empty match right after another match.
        nonlocal last_end
        is_skipped, last_end = match.end() == last_end, match.end()
        return "" if is_skipped else match.expand(template)

    return (
        _required(pattern)
        .sub(rewritten, _text(text), count=0 if everywhere else 1)
        .encode(errors="surrogateescape")
    )
