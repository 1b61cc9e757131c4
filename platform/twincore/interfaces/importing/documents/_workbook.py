"""Markdown from a workbook that people read, such as a price list: a heading for each sheet."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

from twincore.interfaces.importing import _xlsx
from twincore.interfaces.importing._problem import ImportProblem
from twincore.interfaces.importing.documents import _columns
from twincore.interfaces.importing.documents.formats import TOO_LONG
from twincore.schemas.fields import MAX_TEXT_BYTES

_HIDDEN = re.compile(rb"""<(?:\w+:)?(?:row|col)\s[^<>]*?\bhidden=["'](?:1|true)[^<>]*>""")
_PLACE = re.compile(rb"""\s(r|min|max)=["'](\d+)""")
_LAST_COLUMN = 16_384
# A number format's parts: quoted text, an escape, a currency, what shows nothing, and the digits.
_FORMAT = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>[#0][#0,]*(?:\.[#0]+)?|General)|(?P<plain>.)"
)


def from_workbook(path: Path, note: Callable[[str], None]) -> str:
    parts, size = [], 0
    with _xlsx.sheets(path, lambda said: note(said.lower().rstrip("."))) as visible:
        for number, prefix, sheet, typed in visible:
            rows, columns = _hidden(sheet)
            if rows or columns:
                note(f"sheet {number} has hidden rows or columns, which were left out")
            blocks = []
            for block in _blocks(prefix, sheet, typed, rows, columns):
                if (size := size + len(block)) > MAX_TEXT_BYTES:
                    raise ImportProblem(TOO_LONG)
                blocks.append(block)
            parts += [f"# {sheet.title}", *blocks] if blocks else []
    return "\n\n".join(parts)


def _hidden(sheet: Any) -> tuple[set[int], set[int]]:
    """Its hidden rows and columns, which a streamed sheet does not list."""
    rows, spans = set(), set()
    with sheet._get_source() as source:
        for tag in _HIDDEN.findall(source.read()):
            place = {name: int(value) for name, value in _PLACE.findall(tag)}
            if b"r" in place:
                rows.add(place[b"r"])
            else:
                spans.add((place[b"min"], min(place[b"max"], _LAST_COLUMN)))
    return rows, {column for first, last in spans for column in range(first, last + 1)}


def _blocks(
    prefix: str, sheet: Any, typed: Any, rows: set[int], columns: set[int]
) -> Iterator[str]:
    """A table runs on over a blank row, unless a title or a bold header follows that."""
    plain: set[int] = set()

    def text(where: str, cell: Any, formula: Any) -> str:
        if formula.value is None or formula.row in rows or formula.column in columns:
            return ""
        if not (cell.font and cell.font.b):
            plain.add(cell.row)
        return " ".join((_shown(cell) or _xlsx.cell_text(where, cell, formula)).split())

    table: list[dict[int, str]] = []
    after_gap, size = False, 0
    for number, (_, cells) in enumerate(_xlsx.rows_of(prefix, sheet, typed, text), 1):
        if number in rows:
            continue
        if not (filled := {column: cell for column, cell in enumerate(cells) if cell}):
            after_gap = True
            continue
        if (size := size + sum(map(len, cells)) + len(filled)) > MAX_TEXT_BYTES:
            raise ImportProblem(TOO_LONG)
        if table and after_gap and (len(filled) == 1 or number not in plain):
            yield _table(table)
            table = []
        if table or len(filled) > 1:
            table.append(filled)
        else:
            yield from filled.values()
        after_gap = False
    if table:
        yield _table(table)


def _table(rows: list[dict[int, str]]) -> str:
    used = sorted({column for row in rows for column in row})
    if len(used) * len(rows) > MAX_TEXT_BYTES:
        raise ImportProblem(TOO_LONG)
    return _columns.table([[row.get(column, "") for column in used] for row in rows]).text


def _shown(cell: Any) -> str | None:
    """A date, or a number with its format's unit and places. None for any other value."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, time):
        return value.isoformat("minutes")
    if isinstance(value, bool) or not isinstance(value, int | float) or abs(value) >= 1e15:
        return None
    parts = list(_FORMAT.finditer((cell.number_format or "").partition(";")[0]))
    patterns = [part["digits"] for part in parts if part["digits"]]
    if len(patterns) != 1 or patterns[0].endswith(",") or any(p["plain"] == "?" for p in parts):
        return None  # a code, a count of thousands, or a fraction
    percent = any(part["plain"] == "%" for part in parts)
    number = abs(Decimal(f"{value:.15g}")) * (100 if percent else 1)
    if patterns[0] == "General":
        digits = f"{number:f}"
    else:
        whole, _, places = patterns[0].partition(".")
        number = number.quantize(Decimal(10) ** -min(len(places), 10), ROUND_HALF_UP)
        digits = f"{number:,f}" if "," in whole else f"{number:f}".zfill(whole.count("0"))
    shown = (digits if part["digits"] else "".join(part.groups("")) for part in parts)
    return "-" * (value < 0) + "".join(shown).strip()
