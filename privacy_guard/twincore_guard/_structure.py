"""Find the values in a text's JSON, tables and SQL, and keep all three valid when masking."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby

from twincore_guard._json import documents
from twincore_guard._markup import balanced
from twincore_guard._pacing import paced
from twincore_guard._spans import Span
from twincore_guard._sql import statements
from twincore_guard._tables import tables
from twincore_guard._values import Value
from twincore_guard._view import View

# Each level doubles the backslashes, so a quote at the last one has a thousand.
_DEEPEST = 11
_MAY_HOLD_VALUES = re.compile(r"""[\[{\r\n]|\\n|["'] ?:|(?i:\bvalues\b|\b(?:set|where)\s)|\A\"""")
_SYNTAX = re.compile(r"""true|false|null|none|[\s,:\[\]{}"']+""", re.IGNORECASE)
_WORDS = re.compile(r"\w(?:.*\w)?", re.DOTALL)

# A span, and the quote that its token needs.
Fitted = tuple[Span, str]


def values(source: str, view: View) -> list[Value]:
    """The values at every depth, as ranges of the source's view."""
    placed = (
        value._replace(start=view.position(value.start), end=view.position(value.end))
        for value in paced(_nested(source, _DEEPEST))
    )
    return [value for value in placed if value.start < value.end]


def fit(text: str, spans: list[Span], depth: int = _DEEPEST) -> list[Fitted]:
    """Cut the spans so that no token replaces a quote, a delimiter or half of an escape."""
    if not spans:
        return []
    outer = _outermost(text) if depth else []
    fitted: list[Fitted] = []
    for value, group in groupby(paced(_pieces(text, spans, outer)), key=lambda piece: piece[0]):
        pieces = [span for _, span in group]
        if value is None:
            for span in pieces:
                fitted += _balanced(text, span, fitted[-1][0].end if fitted else 0)
        elif value.needs:
            fitted.append((pieces[0]._replace(start=value.start, end=value.end), value.needs))
        else:
            fitted += _within(text, value, pieces, depth - 1)
    return fitted


def _outermost(text: str) -> list[Value]:
    if not _MAY_HOLD_VALUES.search(text):
        return []
    found: list[Value] = []
    blocks = [*documents(text), *statements(text), *tables(text)]
    for block in paced(sorted(blocks, key=lambda block: block[0].start)):
        done = found[-1].end if found else 0
        found += (value for value in block if done <= value.start < value.end)
    return found


def _nested(text: str, depth: int) -> Iterator[Value]:
    for value in paced(_outermost(text) if depth else ()):
        yield value
        if _MAY_HOLD_VALUES.search(text, value.start, value.end):
            inside = value.inside(text)
            for each in _nested(inside.text, depth - 1):
                start, end = inside.source_range(each.start, each.end)
                # The patterns do not read doubled quotes as quotes.
                apart = each.apart or value.doubles
                yield each._replace(start=value.start + start, end=value.start + end, apart=apart)


def _pieces(
    text: str, spans: list[Span], outer: list[Value]
) -> Iterator[tuple[Value | None, Span]]:
    ends = [value.end for value in outer]
    for span in spans:
        at, done = bisect_right(ends, span.start), span.start
        while at < len(outer) and outer[at].start < span.end:
            value = outer[at]
            yield from _between(text, span._replace(start=done, end=value.start))
            done = min(value.end, span.end)
            yield value, span._replace(start=max(value.start, span.start), end=done)
            at += 1
        if done == span.start and not (outer and _SYNTAX.fullmatch(text, done, span.end)):
            yield None, span
        else:
            yield from _between(text, span._replace(start=done))


def _between(text: str, span: Span) -> Iterator[tuple[None, Span]]:
    """Of what lies between values, only syntax is let go."""
    words = _WORDS.search(text, span.start, span.end)
    if words and not _SYNTAX.fullmatch(words[0]):
        yield None, span._replace(start=words.start(), end=words.end())


def _within(text: str, value: Value, spans: list[Span], depth: int) -> Iterator[Fitted]:
    inside = value.inside(text)
    moved: list[Span] = []
    for span in paced(spans):
        # A range that starts or ends within an escape takes in all of it.
        start = inside.position(span.start - value.start + 1) - 1
        start, end = max(start, moved[-1].end if moved else 0), span.end - value.start
        if start < inside.position(end):
            moved.append(span._replace(start=start, end=inside.position(end)))
    for span, quote in fit(inside.text, moved, depth):
        start, end = inside.source_range(span.start, span.end)
        yield span._replace(start=value.start + start, end=value.start + end), value.escape(quote)


def _balanced(text: str, span: Span, done: int) -> list[Fitted]:
    parts = ((max(start, done), end) for start, end in balanced(text, span.start, span.end))
    return [(span._replace(start=start, end=end), "") for start, end in parts if start < end]
