"""Records from delimited text, as spreadsheets and databases save it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from twincore.interfaces.importing._fields import NO_VALUE, field_for, fields_for
from twincore.interfaces.importing._problem import ImportProblem
from twincore.interfaces.importing._text import MAX_ROW_CHARACTERS

MAX_LINES_ABOVE_HEADER = 20
NO_HEADER = (
    f"no header with a column named `text` is in the first {MAX_LINES_ABOVE_HEADER + 1} lines: "
    "name the columns, as in text,user_id,occurred_at"
)
ABOVE_HEADER = "this looks like data, but is above the header: move it below, or remove it"

_DELIMITERS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how exporters stop Excel from turning 007 into 7
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_MADE_DECIMAL = re.compile(r"\d+[.,]0+")  # as pandas saves a column of ids that has a gap
_QUOTING = 'put the whole cell in double quotes, and write each quote inside it as ""'


@dataclass(frozen=True)
class _Header:
    line: int
    row: int
    delimiter: str
    names: list[str]
    padded: bool


def records(lines: Iterator[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by field."""
    # The limit is the process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    top = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    header = _find_header(top)
    rows = _rows(chain(top[header.line :], lines), header)
    place = _place(header.row, header.line)
    yield from under_header(place, header.names, rows, header.delimiter, header.padded)


def has_header(top: list[str]) -> bool:
    """Whether text that may be prose starts as a table does. Prose too can say "text"."""
    lines = [line for line in top if line.strip() and len(line) < 10_000]
    for delimiter in _DELIMITERS:
        # A line that starts with a bar is in a table of Markdown.
        rows = [_split(line, delimiter) for line in lines if not line.startswith("|")]
        for number, names in enumerate(rows):
            fields = set(map(field_for, names)) - {None}
            heads_rows = number == 0 and [len(row) for row in rows[1:2]] == [len(names)]
            is_sure = len(fields) > 1 or delimiter == "\t" or heads_rows
            if len(names) > 1 and ("user_id" in fields or ("text" in fields and is_sure)):
                return True
    return bool(lines) and lines[0].strip('" \t,;\n').lower() == "text"


def is_markdown(top: list[str]) -> bool:
    """Whether what would be taken for the header is a heading or a code fence."""
    header = _find_header(top)
    return len(header.names) == 1 and header.names[0].lstrip().startswith(("#", "```", "~~~", "**"))


def under_header(
    place: str,
    names: list[str],
    rows: Iterator[tuple[str, list[str]]],
    delimiter: str | None = None,
    padded: bool = False,
) -> Iterator[tuple[str, dict[str, str]]]:
    """The records of a table. A workbook's has no delimiter."""
    fields = fields_for(place, names, "column")
    heading = [name.strip() for name in names]
    for where, cells in rows:
        if delimiter is None:
            fields += [None] * (len(cells) - len(fields))
        bare = [cell.strip() for cell in cells]
        if not any(bare) or (bare == heading and len(bare) > 1):  # joined files repeat the header
            continue
        if any(bare[len(fields) :]):
            raise ImportProblem(
                f"{where}: more cells than the header has columns: put double quotes around text "
                f"that contains {delimiter!r}"
            )
        if any(fields[len(cells) :]):
            raise ImportProblem(
                f"{where}: fewer cells than the header has columns, so some may be in the wrong "
                f"one: add a {delimiter!r} for each empty cell, or remove the row"
            )
        record = {}
        values = bare if padded else cells
        for column, (field, cell) in enumerate(zip(fields, values, strict=False)):
            if field:
                record[field] = _value(where, field, cell)
            elif cell.strip():
                raise ImportProblem(
                    f"{where}: column {column + 1} has a value but no name: name it after a field "
                    "or `metadata.KEY`, or remove it"
                )
        yield where, record


def _place(row: int, line: int) -> str:
    """A spreadsheet counts rows and a text editor counts lines. They part at a cell's newline."""
    return f"row {row}" if row == line else f"row {row} (line {line})"


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(top: list[str]) -> _Header:
    hint = _SEPARATOR_HINT.fullmatch(top[0].rstrip("\n")) if top else None
    hidden = 1 if hint else 0  # Excel does not show the hint as a row
    delimiters = hint[1] if hint and hint[1] not in '" ' else _DELIMITERS
    for index, line in enumerate(top[hidden:], hidden):
        splits = {delimiter: _split(line, delimiter) for delimiter in delimiters}
        widths = {d: len(names) for d, names in splits.items() if "text" in map(field_for, names)}
        if widths:
            delimiter = max(widths, key=widths.__getitem__)
            _check_titles(top[hidden:index], hidden, delimiter, widths[delimiter])
            names = splits[delimiter]
            # Typed as `a, b`, or aligned in columns: then the spaces around every cell are layout.
            spaced = line.count(f"{delimiter} ") + line.count(f" {delimiter}")
            padded = spaced >= len(names) - 1 > 0
            return _Header(index + 1, index + 1 - hidden, delimiter, names, padded)
    if not any(line.strip() for line in top):
        raise ImportProblem("the file is empty")
    raise ImportProblem(NO_HEADER)


def _check_titles(titles: list[str], hidden: int, delimiter: str, width: int) -> None:
    """What stands above the header is skipped, so it must not look like a row."""
    for row, line in enumerate(titles, 1):
        cells = _split(line, delimiter)
        filled = sum(bool(cell.strip()) for cell in cells)
        if len(cells) == width and filled > max(1, width / 2):
            raise ImportProblem(f"{_place(row, row + hidden)}: {ABOVE_HEADER}")


def _rows(lines: Iterator[str], header: _Header) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True
    )
    row = header.row
    while True:
        row += 1
        where = _place(row, header.line + reader.line_num + 1)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            cause = "a quote is never closed"
            if "expected after" in str(error):
                cause = "text follows a closing quote"
            elif "field limit" in str(error):
                cause += f", or a cell is longer than {MAX_ROW_CHARACTERS:,} characters"
            raise ImportProblem(f"{where}: {cause}: {_QUOTING}") from None
        if cells is None:
            return
        yield where, cells


def _value(where: str, field: str, cell: str) -> str:
    if field != "text" and (formula := _TEXT_FORMULA.fullmatch(cell)):
        return formula[1]
    if field not in ("user_id", "session_id", "idempotency_key") or not cell.strip():
        return cell
    # Ids are exact. One that was damaged on the way would split a person in two, or merge two.
    if cell != cell.strip():
        cause = "it starts or ends with a space, which would make it another id: remove the space"
    elif _ROUNDED.fullmatch(cell):
        cause = "a spreadsheet has rounded this id: format the column as text and export it again"
    elif field == "user_id" and _MADE_DECIMAL.fullmatch(cell):
        cause = "a whole-number id may have been saved as a decimal: remove the .0, or import JSON"
    elif cell in NO_VALUE:
        cause = "this may be an id or a mark for no value: leave the cell empty, or import JSON"
    else:
        return cell
    raise ImportProblem(f"{where}, `{field}`: {cause}")
