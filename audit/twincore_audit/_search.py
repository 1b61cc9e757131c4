"""Finding entries without reading the whole ledger."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import takewhile

import sqlalchemy as sa

from ._columns import CHANGE, LOGS, indexes
from ._entry import Entry, in_utc, is_storable, stored_header
from ._errors import Tampered
from ._schema import HAS_COLUMNS, bodies, entries
from ._tree import batches

Filters = Mapping[str, str | Sequence[str]]
"""A value for each search column that is filtered. Only `action` may have several."""

# How far to read on before turning to the composite indexes, in pages of results.
_GLANCE = 8

_ENTRIES = (
    sa.select(entries.c.idx, entries.c.leaf, bodies.c.sealed)
    .outerjoin(bodies, bodies.c.idx == entries.c.idx)
    .where(entries.c.idx.in_(sa.bindparam("wanted", expanding=True)))
)
LEAF_AT = sa.select(entries.c.leaf).where(entries.c.idx == sa.bindparam("index"))


def load(conn: sa.Connection, wanted: Iterable[int]) -> list[Entry]:
    """The entries at these indexes, in that order."""
    found = []
    for batch in batches(wanted):
        rows = {row[0]: row for row in conn.execute(_ENTRIES, {"wanted": batch}).all()}
        for index in batch:
            if index not in rows:
                raise Tampered(index, "it is missing")
            _, leaf, sealed = rows[index]
            found.append(Entry(stored_header(index, leaf), leaf, sealed))
    return found


def first_at(conn: sa.Connection, within: range, time: datetime) -> int:
    """The first index with this time or a later one. Times never fall, so they need no index."""

    def time_of(index: int) -> datetime:
        return stored_header(index, conn.scalar(LEAF_AT, {"index": index}) or b"").time

    return within.start + bisect_left(within, in_utc(time), key=time_of)


def find(
    conn: sa.Connection, filters: Filters, within: range, limit: int, newest_first: bool
) -> list[Entry]:
    """The first `limit` entries that pass `filters`, each checked against its own header."""
    # What no header can hold matches nothing, and a driver may refuse to send it (NUL).
    usable = {name: list(filter(is_storable, _values(v))) for name, v in filters.items()}
    if not all(usable.values()):
        return []
    filters = {name: v if name == "action" else v[0] for name, v in usable.items()}
    found = load(conn, _Search(conn, filters, limit, newest_first).run(within))
    for entry in found:
        for name, wanted in filters.items():
            if getattr(entry.header, name) not in _values(wanted):
                raise Tampered(entry.header.index, f"its {name} column disagrees with its header")
    return found


def starting(conn: sa.Connection, name: str, prefix: str) -> set[str]:
    """The values of a search column that are longer than `prefix` and begin with it."""
    search, found = _Search(conn, {}, 0, False), set[str]()
    # An actor and a tenant are indexed only after the action and the log.
    before = ("action", "log") if name in ("actor", "tenant") else ()
    for fixed in search.prefixes({}, before):
        values = search.distinct(fixed, name, prefix)
        found.update(takewhile(lambda value: value.startswith(prefix), values))
    return found


def _values(wanted: str | Sequence[str]) -> Sequence[str]:
    return [wanted] if isinstance(wanted, str) else wanted


@dataclass(frozen=True)
class _Search:
    """Chooses the index itself: with no statistics, SQLite's planner often picks a wide one."""

    conn: sa.Connection
    filters: Filters
    limit: int
    newest_first: bool

    def run(self, within: range) -> list[int]:
        # 1. A memory, a reference or a subject has few entries: read them and filter.
        for name in ("memory", "ref", "subject"):
            if name in self.filters:
                return self._scan({name: self.filters[name]}, within)

        # 2. A filter that most entries pass fills the page from the nearest rows.
        reach = _GLANCE * self.limit
        nearest = within[-reach:] if self.newest_first else within[:reach]
        found = self._scan({}, nearest)
        if len(found) == self.limit or nearest == within:
            return found

        # 3. Otherwise merge the runs of a composite index. Each is in order and wholly matches.
        by_actor = ("actor",) if "actor" in self.filters else ()
        found = []
        for prefix in self.prefixes({}, ("action", "log", *by_actor, "tenant")):
            found = sorted(found + self._scan(prefix, within), reverse=self.newest_first)
            if len(found) >= self.limit:
                del found[self.limit :]
                last = found[-1]
                within = (
                    range(last, within.stop) if self.newest_first else range(within.start, last)
                )
        return found

    def _scan(self, prefix: Filters, within: range) -> list[int]:
        rest = {name: self._stored(name) for name in self.filters if name not in prefix}
        query = _scan_query(tuple(prefix), tuple(rest), self.newest_first)
        # Rows just before the range, and one at its end, may stand for entries on either side.
        reach = len(LOGS) - 1
        bounds = {"start": within.start - reach, "stop": within.stop, "limit": self.limit + reach}
        logs = _values(self.filters["log"]) if "log" in self.filters else None
        rows = self.conn.execute(query, {**prefix, **rest, **bounds}).all()
        found = {one for index, log in rows for one in indexes(index, log, logs) if one in within}
        return sorted(found, reverse=self.newest_first)[: self.limit]

    def _stored(self, name: str) -> Sequence[str]:
        """What a column holds in the rows that pass its filter."""
        wanted = _values(self.filters[name])
        return [*wanted, CHANGE] if name == "log" and wanted[0] in LOGS else wanted

    def prefixes(self, fixed: dict[str, str], columns: Sequence[str]) -> Iterator[dict[str, str]]:
        if not columns:
            yield fixed
            return
        name = columns[0]
        for value in (
            set(self._stored(name)) if name in self.filters else self.distinct(fixed, name)
        ):
            yield from self.prefixes({**fixed, name: value}, columns[1:])

    def distinct(self, fixed: dict[str, str], name: str, after: str = "") -> Iterator[str]:
        """Hop from one value to the next, which neither engine does for SELECT DISTINCT."""
        query, value = _next_query(tuple(fixed), name), after
        while isinstance(value := self.conn.scalar(query, {**fixed, "after": value}), str):
            yield value


def _equal(names: Iterable[str]) -> list[sa.ColumnElement[bool]]:
    return [entries.c[name] == sa.bindparam(name) for name in names]


@cache
def _scan_query(prefix: tuple[str, ...], rest: tuple[str, ...], descending: bool) -> sa.Executable:
    index = entries.c.idx
    # Concatenation hides a column from the planner, which leaves it only the index of `prefix`.
    unindexed = [entries.c[n].concat("").in_(sa.bindparam(n, expanding=True)) for n in rest]
    return (
        sa.select(index, entries.c.log)
        .where(HAS_COLUMNS, *_equal(prefix), *unindexed)
        .where(index >= sa.bindparam("start"), index < sa.bindparam("stop"))
        .order_by(index.desc() if descending else index)
        .limit(sa.bindparam("limit"))
    )


@cache
def _next_query(prefix: tuple[str, ...], name: str) -> sa.Executable:
    column = entries.c[name]
    query = sa.select(column).where(HAS_COLUMNS, *_equal(prefix), column > sa.bindparam("after"))
    return query.order_by(column).limit(1)
