"""Keep the name finder's addresses to a table's rows.

It reads a table as running text, where one row's last number and the next row's first words look
like a house and its street.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from twincore_guard._labels import numbers_a_thing
from twincore_guard._lexicon import fold
from twincore_guard._pacing import paced
from twincore_guard._spans import Span
from twincore_guard._values import Value

_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W\d_]{2}")
_OF_AN_ADDRESS = re.compile(
    r"add?r|street|road|house|line|zip|post|plz|stra(?:ss|at)|anschrift|haus|huis|calle|direccion"
    r"|indirizzo|\b(?:rue|via|cap|cp)\b|址|街|路|门牌"
)
_ROW_END = re.compile(r"[\r\n]|\\n")


def within_rows(text: str, values: Sequence[Value], spans: list[Span]) -> list[Span]:
    if not any(span.type == "STREET_ADDRESS" for span in spans):
        return spans
    cells: list[Value] = []
    for value in paced(sorted(values, key=lambda value: (value.start, -value.end))):
        # Only the innermost: a table may stand in a value of JSON.
        while cells and cells[-1].end > value.start:
            cells.pop()
        cells.append(value)
    starts, ends = [cell.start for cell in cells], [cell.end for cell in cells]
    kept: list[Span] = []
    for span in paced(spans):
        under = cells[bisect_right(ends, span.start) : bisect_left(starts, span.end)]
        if span.type == "STREET_ADDRESS" and _is_across_rows(text, span, under):
            for row in _rows(text, under):
                if any(_may_be_a_street(text, cell) for cell in row):
                    kept += _parts(text, span, row)
        else:
            kept.append(span)
    return kept


def _is_across_rows(text: str, span: Span, cells: list[Value]) -> bool:
    """A label with a digit shows that the first row was no header, and so says nothing."""
    return (
        len({cell.label for cell in cells}) > 1
        and cells[0].start <= span.start
        and span.end <= cells[-1].end
        and all(cell.apart and cell.label and not _DIGIT.search(cell.label) for cell in cells)
        and len(list(_rows(text, cells))) > 1
    )


def _rows(text: str, cells: list[Value]) -> Iterator[list[Value]]:
    row = cells[:1]
    for cell in paced(cells[1:]):
        if _ROW_END.search(text, row[-1].end, cell.start):
            yield row
            row = []
        row.append(cell)
    yield row


def _may_be_a_street(text: str, cell: Value) -> bool:
    held = text[cell.start : cell.end]
    return bool(
        _OF_AN_ADDRESS.search(fold(cell.label)) or (_DIGIT.search(held) and _WORD.search(held))
    )


def _parts(text: str, span: Span, row: list[Value]) -> Iterator[Span]:
    for cell in row:
        if not numbers_a_thing(cell.label, text[cell.start : cell.end]):
            yield span._replace(start=max(span.start, cell.start), end=min(span.end, cell.end))
