"""Records from the sheets of an Excel workbook."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from twincore.interfaces.importing import _csv, _packed
from twincore.interfaces.importing._fields import field_for
from twincore.interfaces.importing._problem import ImportProblem, parsing

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3}(\d{1,7}):[A-Z]{1,3}(?!\2")\d{1,7})"')
_EXACT_BELOW = 10**15  # Excel keeps fifteen digits

_Rows = Iterator[tuple[str, list[str]]]
_Sheets = Iterator[tuple[int, str, Any, Any]]


def records(path: Path, note: Callable[[str], None]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row of every visible sheet that has a header."""
    tables = 0
    with sheets(path, note) as visible:
        for number, prefix, sheet, typed in visible:
            rows = rows_of(prefix, sheet, typed, cell_text)
            titles: list[tuple[str, list[str]]] = []
            for where, names in islice(rows, _csv.MAX_LINES_ABOVE_HEADER + 1):
                if "text" in map(field_for, names):
                    tables += 1
                    _check_titles(titles, names)
                    padded = ((at, row + [""] * (len(names) - len(row))) for at, row in rows)
                    yield from _csv.under_header(where, names, padded)
                    break
                titles.append((where, names))
            else:
                if any(any(cells) for _, cells in titles) or any(any(cells) for _, cells in rows):
                    note(f"Sheet {number} has no column named `text`, and was left out.")
    if not tables:
        raise ImportProblem(
            f"{_csv.NO_HEADER}. To store the workbook as one document, give its folder, or "
            "--kind published"
        )


def has_header(path: Path) -> bool:
    """Whether a sheet names a column that only rows of memories have."""
    with sheets(path, lambda note: None) as visible:
        for _, _, sheet, _ in visible:
            sheet.reset_dimensions()
            for names in islice(sheet.values, _csv.MAX_LINES_ABOVE_HEADER + 1):
                if {"text", "user_id"} & {field_for(str(name)) for name in names}:
                    return True
    return False


@contextmanager
def sheets(path: Path, note: Callable[[str], None]) -> Iterator[_Sheets]:
    """Each visible sheet's number, its name in messages, its saved results and its formulas."""
    _packed.check_office(path)
    # Opened twice, as one reading gives either the formulas or their saved results.
    with (
        parsing("a workbook"),
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as results,
        closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as formulas,
    ):
        if not results.worksheets:
            raise ImportProblem(
                "no sheet can be read: save it as Excel Workbook, and not as Strict Open XML"
            )
        yield _visible(list(zip(results.worksheets, formulas.worksheets, strict=True)), note)


def _visible(both: list[tuple[Any, Any]], note: Callable[[str], None]) -> _Sheets:
    for number, (sheet, typed) in enumerate(both, 1):
        if sheet.sheet_state == "visible":
            yield number, f"sheet {number}, " if len(both) > 1 else "", sheet, typed
        else:
            note(f"Sheet {number} is hidden, and was left out.")


def _check_titles(titles: list[tuple[str, list[str]]], names: list[str]) -> None:
    for where, cells in titles:
        if sum(map(bool, cells)) > max(1, sum(map(bool, names)) / 2):
            raise ImportProblem(f"{where}: {_csv.ABOVE_HEADER}")


def rows_of(prefix: str, sheet: Any, typed: Any, text: Callable[[str, Any, Any], str]) -> _Rows:
    """A cell that is merged down gives its value to each of its rows."""
    merged: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as source:  # a streamed sheet does not list its merged cells
        for area, _ in _MERGED_DOWN.findall(source.read()):
            left, top, _, bottom = (bound or 1 for bound in range_boundaries(area.decode()))
            merged.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    sheet.reset_dimensions()  # some programs state them wrongly
    typed.reset_dimensions()
    for number, pair in enumerate(zip(sheet.iter_rows(), typed.iter_rows(), strict=True), 1):
        where = f"{prefix}row {number}"
        cells = [text(where, cell, formula) for cell, formula in zip(*pair, strict=True)]
        carried = {column: held for column, held in carried.items() if held[1] >= number}
        for column, (value, _) in carried.items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = value
        for column, last in merged.get(number, ()):
            if column < len(cells):
                carried[column] = cells[column], last
        yield where, cells


def cell_text(where: str, cell: Any, formula: Any) -> str:
    value = cell.value
    if value is None and formula.data_type == "f" and cell.data_type != "str":
        raise ImportProblem(
            f"{where}, column {formula.column}: a formula has no saved result: open the workbook "
            "in a spreadsheet and save it again"
        )
    if value is None:
        return ""
    if cell.data_type == "e" and value != "#N/A":
        raise ImportProblem(f"{where}, column {cell.column}: the cell shows an error: correct it")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXACT_BELOW:
            return f"{value:.14E}"
        zeros = cell.number_format if re.fullmatch("0+", cell.number_format or "") else ""
        return str(int(value)).zfill(len(zeros)) if value == int(value) else f"{value:.15g}"
    return unescape(str(value)).replace("\r\n", "\n")
