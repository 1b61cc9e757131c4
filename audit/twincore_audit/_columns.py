"""The copies of a header's fields that are stored beside it, for searching. No I/O.

The three entries of a change differ only in their log, so the first has the columns for all of
them, and the other two have none and are in no index. Any other entry has its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

SEARCH_COLUMNS = ("log", "action", "tenant", "actor", "subject", "memory", "ref")
LOGS = ("operation", "semantic", "compliance")
# As a row's log: it stands for itself and the next two. No header can hold this character.
CHANGE = "\\"
_NONE = ("", "", "", "", None, None, None)

Columns = tuple[str | None, ...]
columns_of = attrgetter(*SEARCH_COLUMNS)


def stored(entries: Sequence[Columns]) -> Iterator[Columns]:
    """What is stored for each of a run of entries."""
    at = 0
    while at < len(entries):
        rest = entries[at][1:]
        if list(entries[at : at + len(LOGS)]) == [(log, *rest) for log in LOGS]:
            yield from ((CHANGE, *rest), _NONE, _NONE)
            at += len(LOGS)
        else:
            yield entries[at]
            at += 1


def found_as(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[Sequence[Any], Columns | None]]:
    """Each of a run of rows that end in their columns, with what a search takes it for.

    That is None for one that a search would take for two things, or would not find.
    """
    owed: list[Columns] = []
    for row in rows:
        own = tuple(row[-len(SEARCH_COLUMNS) :])
        if owed:
            inherited = owed.pop(0)
            yield row, inherited if own == _NONE else None
        elif own[0] == CHANGE:
            first, *owed = [(log, *own[1:]) for log in LOGS]
            yield row, first
        else:
            yield row, own


def indexes(index: int, log: str, wanted: Sequence[str] | None) -> list[int]:
    """The entries that a row stands for, of those whose log is `wanted`."""
    if log != CHANGE:
        return [index]
    return [index + n for n, one in enumerate(LOGS) if wanted is None or one in wanted]
