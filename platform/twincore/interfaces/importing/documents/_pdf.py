"""Markdown from a PDF. Text is taken in the order in which it was drawn, which keeps columns."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page
from pdfplumber.pdf import PDF
from pdfplumber.table import Table
from pdfplumber.utils.exceptions import PdfminerException

from twincore.interfaces.importing._problem import ImportProblem, parsing
from twincore.interfaces.importing.documents import _columns, _streams
from twincore.interfaces.importing.documents._layout import Char, Line, joined, lines_of, markdown
from twincore.interfaces.importing.documents.formats import TOO_LONG
from twincore.schemas.fields import MAX_TEXT_BYTES

_MARGIN = 0.12  # of a page's height, at the top and at the bottom
_STAMP_CHARACTERS = 60  # as in "Scanned with …" on a page that is otherwise a picture
_PAGE_NUMBER = re.compile(
    r"(?i:\bpage) \d{1,4}(?: ?(?:/|of) ?\d{1,4})?\b|[第共] ?\d{1,4} ?页"
    r"|^\d{1,3} [|•·–—-] | [|•·–—-] \d{1,3}$"
)

for _name in ("pdfminer", "pdfplumber"):  # their warnings quote the file
    logging.getLogger(_name).setLevel(logging.CRITICAL)


def from_pdf(path: Path, note: Callable[[str], None]) -> str:
    pages: list[list[Line]] = []
    scanned, size = [], 0
    with _streams.limited(), parsing("a PDF"), _open(path) as pdf:
        for page in pdf.pages:
            pages.append(list(_lines(page)))
            _mark_margins(pages[-1], page.height)
            characters = sum(len(line.text) for line in pages[-1])
            if characters < _STAMP_CHARACTERS and _is_a_picture(page):
                scanned.append(page.page_number)
            page.close()
            if (size := size + characters) > 2 * MAX_TEXT_BYTES:
                raise ImportProblem(TOO_LONG)
    if all(number in scanned or not lines for number, lines in enumerate(pages, 1)):
        raise ImportProblem("it has no text, so it may be a scan: run OCR on it first")
    bodies, running = _without_running_lines(pages)
    text = markdown(_run_on([list(_columns.with_tables(body)) for body in bodies]), running)
    if text.count("\ufffd") > len(text) / 10:
        raise ImportProblem("its fonts do not say which characters they draw: run OCR on it first")
    if scanned:
        note(f"these pages are pictures, and were not read: {', '.join(map(str, scanned))}")
    return text


def _open(path: Path) -> PDF:
    try:
        return pdfplumber.open(path)
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise ImportProblem("it is encrypted: save a copy with no password") from None
        raise


def _is_a_picture(page: Page) -> bool:
    area = sum(image["width"] * image["height"] for image in page.images)
    return bool(area > page.width * page.height / 2)


def _lines(page: Page) -> Iterator[Line]:
    """A ruled table is one line, which stands where its first character was drawn."""
    tables = [t for t in page.find_tables() if len(t.rows) > 1 and len(t.columns) > 1]
    inside: dict[Table, dict[object, list[Char]]] = {}
    runs: list[list[Char] | Table] = [run := list[Char]()]
    for char in page.chars:
        x, y = (char["x0"] + char["x1"]) / 2, (char["top"] + char["bottom"]) / 2
        around = ((t, c) for t in tables for c in t.cells if c[1] <= y < c[3] and c[0] <= x < c[2])
        if (found := next(around, None)) is None:
            run.append(char)
            continue
        table, cell = found
        if table not in inside:
            inside[table] = defaultdict(list)
            runs += [table, run := []]
        inside[table][cell].append(char)
    for one in runs:
        if isinstance(one, Table):
            yield _table(one, inside[one])
        else:
            yield from lines_of(one)


def _mark_margins(lines: list[Line], height: float) -> None:
    """A header or a footer is near the page's edge, and apart from the body."""
    groups: list[list[Line]] = []
    for line in sorted((line for line in lines if line.size), key=lambda line: line.bottom):
        if not groups or line.bottom - groups[-1][-1].bottom > 1.8 * line.size:
            groups.append([])
        groups[-1].append(line)
    for group in groups:
        if group[-1].bottom < height * _MARGIN or group[0].bottom > height * (1 - _MARGIN):
            for line in group:
                line.in_margin = True


def _table(table: Table, chars: dict[object, list[Char]]) -> Line:
    rows = [[joined(lines_of(chars[cell])) for cell in row.cells] for row in table.rows]
    return _columns.table(rows)


def _without_running_lines(pages: list[list[Line]]) -> tuple[list[list[Line]], list[str]]:
    """The bodies, and each header or footer once. Left in place, those would cut sentences."""

    def key(line: Line, page: int) -> str:
        if re.fullmatch(r"[-–— ]*\d{1,4}(?: ?(?:/|of) ?\d{1,3})?[-–— ]*", line.text):
            return ""  # a page number
        if (rest := _unnumbered(line)) != line.text:
            return rest
        return re.sub(rf"(?<!\d){page}(?!\d)", "#", line.text, count=1)

    repeats: dict[str, dict[int, Line]] = defaultdict(dict)
    for number, lines in enumerate(pages, 1):
        for line in lines:
            if line.in_margin:
                repeats[key(line, number)][number] = line
    often = max(1, len(pages) / 3)
    running = {name: [*on.values()] for name, on in repeats.items() if len(on) > often or not name}
    dropped = {id(line) for lines in running.values() for line in lines}
    bodies = [[line for line in lines if line.text and id(line) not in dropped] for lines in pages]
    return bodies, [_unnumbered(lines[0]) for name, lines in running.items() if name]


def _unnumbered(line: Line) -> str:
    """The printed number may not be the page's place in the file, as after a cover."""
    rest, count = _PAGE_NUMBER.subn("", line.text)
    return rest.strip(" ,，/|•·–—-") if count else line.text


def _run_on(pages: list[list[Line]]) -> list[Line]:
    """All the lines. A table that goes on over a page's end stays one table."""
    lines: list[Line] = []
    for page in filter(None, pages):
        above, below = lines[-1].text.split("\n") if lines else [], page[0].text.split("\n")
        if len(above) > 1 and above[1:2] == below[1:2]:  # only a table has several lines
            rest = below[2:] if below[0] == above[0] else below[:1] + below[2:]
            lines[-1], page = Line("\n".join(above + rest)), page[1:]
        lines += page
    return lines
