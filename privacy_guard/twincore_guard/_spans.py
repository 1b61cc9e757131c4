"""Ranges of text that something was found in, and how overlaps are settled."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import regex

from twincore_guard._pacing import paced

_FREE = regex.compile(b"\0+")
_CORE = regex.compile(r"\w(?:.*\w)?", regex.DOTALL)


class Span(NamedTuple):
    start: int
    end: int
    type: str
    score: float


class Found(NamedTuple):
    """Ranges of normalised text. It holds none of the text."""

    spans: tuple[Span, ...]
    # Tokens that were in the text already.
    tokens: tuple[tuple[int, int], ...]
    # The starts of words that could just be names.
    hints: frozenset[int]


def join(spans: Iterable[Span]) -> list[Span]:
    """Unite the overlapping spans of each type."""
    joined: list[Span] = []
    for span in paced(sorted(spans, key=lambda span: (span.type, span.start))):
        last = joined[-1] if joined else None
        if last and last.type == span.type and span.start < last.end:
            end, score = max(last.end, span.end), max(last.score, span.score)
            joined[-1] = Span(last.start, end, span.type, score)
        else:
            joined.append(span)
    return joined


def carve(
    text: str, spans: Iterable[Span], rank: Callable[[Span], Any], taken: bytearray
) -> list[Span]:
    """Give each character that is not yet `taken` to the best-ranked span over it.

    A span that loses part of its range keeps the rest, so an overlap never uncovers anything.
    """
    won: list[Span] = []
    for span in paced(sorted(spans, key=rank, reverse=True)):
        for free in _FREE.finditer(bytes(taken[span.start : span.end]), concurrent=False):
            start, end = span.start + free.start(), span.start + free.end()
            if (start, end) != span[:2]:
                core = _CORE.search(text, start, end, concurrent=False)
                if core is None:
                    continue
                start, end = core.span()
            taken[start:end] = b"\1" * (end - start)
            won.append(span._replace(start=start, end=end))
    return sorted(won)


def cover(length: int, ranges: Iterable[tuple[int, int]]) -> bytearray:
    """One byte a character, set within the ranges."""
    taken = bytearray(length)
    for start, end in paced(ranges):
        taken[start:end] = b"\1" * (end - start)
    return taken
