"""The literals of INSERT, UPDATE and WHERE, each labelled by its column."""

import re
from collections.abc import Iterator

from twincore_guard._labels import labels
from twincore_guard._pacing import paced
from twincore_guard._tables import by_column
from twincore_guard._values import Value, pieces

_TABLE = r"""(?P<table>[\w."`\[\]]{1,100}+)"""
_STATEMENT = re.compile(
    rf"\b(?:into\s++{_TABLE}\s*+(?:\((?P<columns>[^();']{{1,4000}}+)\)\s*+)?values\s*+(?=\()"
    rf"|update\s++{_TABLE.replace('table', 'updated')}(?:\s++(?:as\s++)?\w++)??\s++set\s"
    # With an alias, or after a join's condition.
    r"|(?:from\s++[\w.\"`\[\]]{1,100}+(?:\s++(?:as\s++)?\w{1,40}+)??"
    r"|on\s++[\w.]{1,100}+ ?= ?[\w.]{1,100}+)\s++where\s)",
    re.IGNORECASE,
)
# A backslash is an escape only in some dialects, so the standard's reading is tried first.
_STANDARD = r"'(?:[^']++|'')*+'(?=\s*+(?:[,);]|\Z|(?i:where|and|or)\b))"
_PIECE = re.compile(
    rf"""\s*+(?:[NE]?(?P<string>{_STANDARD}|'(?:[^'\\]++|''|\\.)*+'|"(?:[^"\n]++|"")*+")"""
    r"|(?P<number>[+-]?\d++(?:\.\d++)?(?!\w))|(?P<word>[\w.`\[\]$]++)|(?P<mark>[^\s;'\"]))"
)
_NEXT_ROW = re.compile(r"\s*+,\s*+(?=\()")
_COMPARED = re.compile(r"\s*+(?:!?=|<>|(?:like|in)\b)", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_NOT_A_NAME = ' \t\r\n"`[]'
_CLAUSES = frozenset({"where", "and", "or", "not", "is", "null", "true", "false", "in", "like"})


def statements(text: str) -> Iterator[list[Value]]:
    at = 0
    while start := _STATEMENT.search(text, at):
        values, at = _insert(text, start) if start["table"] else _comparisons(text, start)
        if values:
            yield values


def _insert(text: str, start: re.Match[str]) -> tuple[list[Value], int]:
    at, depth, column = start.end(), 0, 0
    cells: list[tuple[int, Value]] = []
    for piece in paced(pieces(_PIECE, text, at, len(text))):
        at = piece.end()
        depth += (piece["mark"] == "(") - (piece["mark"] == ")")
        column += piece["mark"] == "," and depth == 1
        if literal := _literal(piece):
            cells.append((column, literal))
        if piece["mark"] == ")" and not depth:
            if not _NEXT_ROW.match(text, at):
                break
            column = 0
    names = [name.strip(_NOT_A_NAME) for name in (start["columns"] or "").split(",")]
    header = [Value(*w.span(), header=True) for w in _WORD.finditer(text, *start.span("columns"))]
    return header + by_column(text, names, cells, start["table"].strip(_NOT_A_NAME)), at


def _comparisons(text: str, start: re.Match[str]) -> tuple[list[Value], int]:
    at, words = start.end(), 0
    names: list[str] = []
    found: list[tuple[int, Value]] = []
    for piece in paced(pieces(_PIECE, text, at, len(text))):
        name = piece["word"] or piece["string"]
        if name and name[0] != "'" and _COMPARED.match(text, piece.end()):
            names.append(name.rpartition(".")[2].strip(_NOT_A_NAME))
            words = 0
        elif names and (literal := _literal(piece)):
            found.append((len(names) - 1, literal))
        elif piece["word"] and piece["word"].lower() not in _CLAUSES:
            words += 1
        # With no semicolon, the statement ends where prose or another one begins.
        if words > 1 or not names:
            break
        at = piece.end()
    meant = labels(names, (start["updated"] or "").strip(_NOT_A_NAME))
    return [value._replace(label=meant[column], apart=True) for column, value in found], at


def _literal(piece: re.Match[str]) -> Value | None:
    if piece["string"]:
        start, end = piece.span("string")
        return Value(start + 1, end - 1, quote=piece["string"][0], doubles=True)
    return Value(*piece.span("number"), needs="'") if piece["number"] else None
