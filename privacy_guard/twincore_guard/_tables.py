"""The cells of CSV, TSV and Markdown tables, each labelled by its header."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from twincore_encoders import pause
from twincore_guard._labels import (
    column_label,
    is_qualifier,
    is_usual_header,
    labels,
    numbers_a_thing,
)
from twincore_guard._pacing import paced
from twincore_guard._values import Value, pieces

_DELIMITERS = "\t|;,"
# A byte-order mark, a quotation's mark or "Here it is: " may stand before the header.
_LINE = re.compile(r"^\ufeff?(?:> )?(?:[^\n\t|;,\"]{1,200}: )?(?P<line>[^\n]++)\n", re.MULTILINE)
_CELL = {
    delimiter: re.compile(
        r'(?: *+"(?P<quoted>(?:[^"]++|"")*+)" *+| *+(?P<bare>'
        + (r"(?:[^|\\\r\n]++|\\\|?)*+" if delimiter == "|" else rf"[^{delimiter}\r\n]*+")
        + rf"))(?:(?P<more>[{delimiter}])|\r*+\n|\r*+\Z)"
    )
    for delimiter in _DELIMITERS
}
_RULE = re.compile(r"[ |+:=]*+-[ |+:=-]*+\r?\n")
# An empty or a broken line, after which the rows may go on.
_BLANK = re.compile(r"\w{0,40}+\r?\n(?=[^\n\d]*+\d)")
_LONE_RETURN = re.compile(r"\r(?![\r\n])")
_HEADER = re.compile(r"(?:[*_`#]{0,2}[^\W\d][\w .'’/()（）°#%$€£*`?:-]{0,47}|#|\d{1,4})?")
_SENTENCE = re.compile(r"\b(?:I|my|you|your|we|is|are)\b|(?:\S++ ++){5}|\w{5}\.\Z")
# One column has no delimiter to show it, so it has to be of numbers or codes.
_LONE_COLUMN = re.compile(r"(?:(?=[^\n\d]{0,8}\d)[A-Z\d+(][A-Z\d() ./-]{4,33}+\r?(?:\n|\Z)){2,}+")
_DIGIT = re.compile(r"\d")
_CODE = re.compile(r"[^\r\n]++")


def tables(text: str) -> Iterator[list[Value]]:
    text, at = _LONE_RETURN.sub("\n", text), 0
    for line in paced(_LINE.finditer(text)):
        if line.start() < at:
            continue
        for delimiter in (mark for mark in _DELIMITERS if mark in line["line"]):
            if table := _table(text, line, delimiter):
                values, at = table
                yield values
                break
        else:
            name = line["line"].strip()
            if name and is_header(name) and (column := _LONE_COLUMN.match(text, line.end())):
                at = column.end()
                codes = _CODE.finditer(text, *column.span())
                yield by_column(text, [name], [(0, Value(*code.span())) for code in paced(codes)])


def by_column(
    text: str, names: list[str], cells: list[tuple[int, Value]], table: str = ""
) -> list[Value]:
    """Label each cell, given with the number of its column."""
    columns: dict[int, list[str]] = defaultdict(list)
    for column, cell in paced(cells):
        columns[column].append(text[cell.start : cell.end])
    meant = {at: column_label(label, columns[at]) for at, label in enumerate(labels(names, table))}
    return [cell._replace(label=meant.get(at, ""), apart=True) for at, cell in paced(cells)]


def _table(text: str, line: re.Match[str], delimiter: str) -> tuple[list[Value], int] | None:
    header, at = _row(text, line.start("line"), delimiter, line.end())
    names = [text[cell.start : cell.end].strip("*_` ") for cell in header]
    ruled = _RULE.match(text, at)
    if not any(names) or not (ruled or (len(names) > 1 and all(map(is_header, names)))):
        return None
    rows: list[list[Value]] = []
    while at < len(text):
        pause()
        if rule := _RULE.match(text, at):
            at = rule.end()
            continue
        blank = _BLANK.match(text, at)
        row, end = _row(text, blank.end() if blank else at, delimiter, len(text))
        if delimiter not in text[at:end] or (blank and len(row) != len(header)):
            break
        # Prose has commas too, so the first row has to be laid out as the header is.
        spaced = (f"{delimiter} " in line["line"], f"{delimiter} " in text[at:end])
        if not (rows or ruled) and (len(row) < min(len(header), 3) or spaced == (True, False)):
            break
        rows.append(row)
        at = end
    # Two lines of a letter, such as "Hi team, new password" and "Thanks, Mia".
    chatty = delimiter == "," and len(rows) == 1 and len(names) == 2 and ", " in line["line"]
    if not rows or (chatty and " " in "".join(names)):
        return None
    cells = by_column(text, names, [cell for row in rows for cell in enumerate(row)])
    if len(names) == 2 and (not names[1] or is_qualifier(names[1])):
        cells = _by_row(text, rows)
    if len(names) == 2 and _heads_figures(text, names[1], rows):
        return [*(cell._replace(header=True) for cell in header), *cells], at
    return [*as_header(header, names), *cells], at


def _heads_figures(text: str, name: str, rows: list[list[Value]]) -> bool:
    """In "name,price" above a column of figures, "price" is nobody's name."""
    figures = (_DIGIT.search(text, cell.start, cell.end) for row in rows for cell in row[1:])
    return name.islower() and all(figure and numbers_a_thing(name, figure[0]) for figure in figures)


def as_header(row: list[Value], names: Sequence[str] = ()) -> list[Value]:
    """In two columns, the first row may instead be a label and its value."""
    sure = len(row) > 2 or (len(names) == 2 and all(map(is_usual_header, names)))
    return [cell._replace(header=sure) for cell in row]


def _by_row(text: str, rows: list[list[Value]]) -> list[Value]:
    """A form, with the headers "Field" and "Value": each row's first cell is its label."""
    rows = [row for row in rows if row]
    meant = labels([text[row[0].start : row[0].end].strip("*_`: ") for row in rows])
    return [
        cell._replace(label=label, apart=True) if at else cell
        for row, label in paced(zip(rows, meant, strict=True))
        for at, cell in enumerate(row)
    ]


def _row(text: str, at: int, delimiter: str, limit: int) -> tuple[list[Value], int]:
    cells: list[Value] = []
    for cell in paced(pieces(_CELL[delimiter], text, at, limit)):
        if cell["bare"] is None:
            cells.append(Value(*cell.span("quoted"), quote='"', doubles=True))
        else:
            start, bare = cell.start("bare"), cell["bare"].rstrip()
            marks = len(bare) - len(bare.lstrip("*`")) if delimiter == "|" else 0
            marks *= 2 * marks < len(bare) and bare.endswith(bare[:marks][::-1])
            cells.append(Value(start + marks, start + len(bare) - marks))
        at = cell.end()
        if not cell["more"]:
            break
    if delimiter == "|" and cells:  # The bars at a row's ends are optional.
        first, last = (cell.start == cell.end for cell in (cells[0], cells[-1]))
        cells = cells[first : len(cells) - last]
    return cells, at


def is_header(name: str) -> bool:
    return bool(_HEADER.fullmatch(name)) and not _SENTENCE.search(name)
