"""Keep JSON valid: mask inside its strings, and put a masked number in quotes."""

import json
import re
from bisect import bisect_right

from twincore_guard._pacing import paced
from twincore_guard._spans import Span

_LITERAL = re.compile(r'"((?:[^"\\]++|\\.)*+)"|-?\d[\d.eE+-]*+')
_BEFORE_NUMBER = re.compile(r'[^\\]"\s{0,4}:\s{0,4}\Z')
_AFTER_NUMBER = re.compile(r"\s{0,40}[,}]")


def fit(text: str, spans: list[Span]) -> list[tuple[Span, bool]]:
    """Each span as it is to be replaced, and whether its replacement needs quotes."""
    if not spans or not _is_json(text):
        return [(span, _is_member(text, span)) for span in paced(spans)]
    literals = [
        (*match.span(match.lastindex or 0), not match.lastindex)
        for match in paced(_LITERAL.finditer(text))
    ]
    ends = [end for _, end, _ in literals]
    fitted: list[tuple[Span, bool]] = []
    for span in paced(spans):
        at = bisect_right(ends, span.start)
        while at < len(literals) and literals[at][0] < span.end:
            start, end, number = literals[at]
            if not number:
                start, end = max(start, span.start), min(end, span.end)
            if start < end and (not fitted or fitted[-1][0].end <= start):
                fitted.append((span._replace(start=start, end=end), number))
            at += 1
    return fitted


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _is_member(text: str, span: Span) -> bool:
    """A number in JSON that is only part of the text, as in a log or a code block."""
    return bool(
        text[span.start : span.end].isdecimal()
        and _BEFORE_NUMBER.search(text[max(span.start - 12, 0) : span.start])
        and _AFTER_NUMBER.match(text, span.end)
    )
