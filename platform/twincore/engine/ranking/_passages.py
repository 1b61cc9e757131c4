"""Split a long memory into passages, by its own structure.

A core knows a passage only by its number, and a recall splits the text again to find it. So the
result for a text is part of the stored format: a change needs a new mark in `Identity`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from twincore.engine.ranking._outline import Span, blocks
from twincore_encoders import pause
from twincore_guard import tokens

# By `_size`. A few such passages fit a small budget, and each is long enough to stand alone.
_LONGEST = 600
_LONGEST_HEADER = 400
_LONGEST_TOKEN = 80
_LONGEST_HEADINGS = 300
# Beyond the first few, there is at most about one passage for this many characters.
_FEW, _DENSEST = 32, 100
# Where a run of text is cut, from the best place to the worst. A cut follows the match.
_BREAKS = tuple(
    map(
        re.compile,
        (
            r"\n(?=[^\S\n]*(?:\n|[-*+•|]|\d{1,3}[.)、]))|(?<=[.!?。！？|])\r?\n",
            r"[。！？…।؟]+[”’」』）]*|(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?][\"'”’)\]]*\s(?![a-z])",
            r"\n",
            r"[;:]\s|[；：]",
            r",\s|[，、]",
            r"\s",
        ),
    )
)


@dataclass(frozen=True)
class Passage:
    """Ranges of a memory's text."""

    start: int
    end: int
    headings: tuple[Span, ...] = ()  # outermost first
    header: Span | None = None  # the first row of the table that it continues

    def in_context(self, text: str) -> str:
        """Its text, below its headings and its table's first row."""
        spans = (*self.headings, *filter(None, [self.header]), (self.start, self.end))
        return "\n".join(text[start:end] for start, end in spans)


def split(text: str) -> list[Passage]:
    """At least one passage. A short text is its own, whole."""
    if len(text) <= _LONGEST and _size(text) <= _LONGEST:
        return [Passage(0, len(text))]
    passages: list[Passage] = []
    for block in blocks(text):
        pause()
        headings, last = _innermost(block.headings), passages[-1] if passages else None
        crowded = len(passages) > _FEW + block.start // _DENSEST
        joins = (
            last and (crowded or last.headings == headings) and block.end - last.start <= _LONGEST
        )
        if last and joins and _size(text[last.start : block.end]) <= _LONGEST:
            passages[-1] = replace(last, end=block.end)
            continue
        header = block.header
        header = header if header and _size(text[slice(*header)]) <= _LONGEST_HEADER else None
        for start, end in _parts(text, block.start, block.end):
            passages.append(Passage(start, end, headings, header if start > block.start else None))
    return passages or [Passage(0, len(text))]


def sentences(text: str) -> list[Span]:
    """Touching ranges that cover a text. A row of a table or an item of a list is one too."""
    ends = {match.end() for pattern in _BREAKS[:2] for match in pattern.finditer(text)}
    return list(pairwise(sorted({0, len(text), *ends})))


def _innermost(headings: tuple[Span, ...]) -> tuple[Span, ...]:
    while sum(end - start for start, end in headings) > _LONGEST_HEADINGS:
        headings = headings[1:]
    return headings


def _size(text: str) -> int:
    """A Latin letter is 1 and a Chinese character is 4, since it says about that much more."""
    return (3 * len(text.encode()) - len(text)) // 2


def _parts(text: str, start: int, end: int) -> Iterator[Span]:
    """A block in parts of about one size, so that none is a stray sentence."""
    left = _size(text[start:end])
    while left > _LONGEST:
        pause()
        window = text[start : start + _LONGEST]
        while (size := _size(window)) > _LONGEST:
            window = window[: len(window) * _LONGEST // size]
        even = left / -(-left // _LONGEST)
        cut = start + _cut(window, int(len(window) * even / size))
        for token in tokens.ANY.finditer(text, start, cut + _LONGEST_TOKEN):
            cut = token.end() if token.start() < cut < token.end() else cut
        yield start, start + len(text[start:cut].rstrip())
        while cut < end and text[cut].isspace():
            cut += 1
        start, left = cut, left - _size(text[start:cut])
    if start < end:
        yield start, end


def _cut(window: str, ideal: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(window, len(window) // 4)]:
            return min(ends, key=lambda end: abs(end - ideal))
    return len(window)
