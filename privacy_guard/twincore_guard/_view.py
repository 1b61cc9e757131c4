"""The text as recognizers read it, with a map back to the text as it was written."""

import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

from twincore_guard._pacing import STRIDE, paced, strides

# Stands for anything already masked, so that neither a token's type nor its number sways a reader.
HIDDEN = "■"

Edit = tuple[int, int, str]

_ODD = (
    r"\\u[dD][89abAB]\p{AHex}{2}\\u[dD][c-fC-F]\p{AHex}{2}|\\u\p{AHex}{4}|%40|&#64;"
    r"|\p{Latin}[\u0300-\u036f]{1,4}|[^\x20-\x7e\n\u4e00-\u9fff]"
)
# An escaped surrogate pair.
_LONGEST_ODD = 12
_IN_PROSE = regex.compile(_ODD)
_IN_JSON = regex.compile(rf'\\[nrtbf"\\/]|{_ODD}')
_LOOKS_LIKE_JSON = regex.compile(r'"\s{0,40}[:\]}]|\A\s*+["\[{]')
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑‒–−﹘⁃˗", "-"),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("・•‧", "·"),
    **dict.fromkeys("\v\f\x85\u2028\u2029", "\n"),
    "\r": "",
    "%40": "@",
    "&#64;": "@",
    # Inside a JSON string, so it must not read as that string's end.
    '\\"': "'",
}


class View:
    """`source` with some ranges replaced. Edits are in order and do not overlap."""

    def __init__(self, source: str, edits: Iterable[Edit]) -> None:
        parts: list[str] = []
        # For each edit that changes the length: its range here, and its range in the source.
        self._starts: list[int] = []
        self._moves: list[tuple[int, int, int]] = []
        done = shift = 0
        for start, end, replacement in paced(edits):
            parts += source[done:start], replacement
            done = end
            if len(replacement) != end - start:
                self._starts.append(start + shift)
                self._moves.append((start + shift + len(replacement), start, end))
                shift += len(replacement) - (end - start)
        self.text = "".join(parts) + source[done:]

    def source_range(self, start: int, end: int) -> tuple[int, int]:
        """The smallest range of the source that covers a non-empty range of this view."""
        return self._origin(start)[0], self._origin(end - 1)[1]

    def _origin(self, at: int) -> tuple[int, int]:
        index = bisect_right(self._starts, at) - 1
        if index >= 0:
            end, source_start, source_end = self._moves[index]
            if at < end:
                return source_start, source_end
            at += source_end - end
        return at, at + 1


def normalise(text: str) -> View:
    """Undo what hides an identifier: width, invisible characters, odd dashes, JSON escapes."""
    return View(text, _plain_edits(text))


def _plain_edits(text: str) -> Iterator[Edit]:
    if text.isascii() and text.isprintable() and not any(mark in text for mark in "\\%&"):
        return
    # Outside JSON a backslash is more often a Windows path, as in C:\Users\nora.
    escaped = "\\" in text and _LOOKS_LIKE_JSON.search(text)
    for match in paced(_odd_matches(_IN_JSON if escaped else _IN_PROSE, text)):
        start, end = match.span()
        if match[0] in "—―":
            between_digits = text[max(start - 2, 0) : start].strip()[-1:].isdigit()
            plain = "-" if between_digits and text[end : end + 2].strip()[:1].isdigit() else "—"
        else:
            plain = _plain(match[0])
        if plain != match[0]:
            yield start, end, plain


def _odd_matches(odd: regex.Pattern[str], text: str) -> Iterator[regex.Match[str]]:
    done = 0
    for start in strides(text):
        end = start + STRIDE
        for match in odd.finditer(text, max(start, done), end + _LONGEST_ODD, concurrent=False):
            if match.start() < end:
                done = match.end()
                yield match


@lru_cache(maxsize=4096)
def _plain(odd: str) -> str:
    if odd[0] == "\\" and odd not in _PLAIN_FORMS:
        odd = json.loads(f'"{odd}"')
    if odd in _PLAIN_FORMS:
        return _PLAIN_FORMS[odd]
    if _INVISIBLE.match(odd):
        return ""
    if odd.isspace():
        return "\n" if odd == "\n" else " "
    if odd.isdecimal():
        return str(int(odd))
    if unicodedata.category(odd[0]) == "Cs":
        return "\ufffd"
    plain = unicodedata.normalize("NFKC", odd)
    # A few ligatures unfold into whole sentences, which would multiply the work.
    return _PLAIN_FORMS.get(plain, plain) if len(plain) <= 3 else odd
