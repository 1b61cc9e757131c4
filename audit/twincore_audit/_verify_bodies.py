"""Checking what lies beside the chain: search columns and bodies. Constant memory."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

import sqlalchemy as sa

from ._columns import CHANGE, LOGS, SEARCH_COLUMNS, columns_of, found_as
from ._entry import Entry, Header, KeyFor, open_body, stored_header
from ._errors import Tampered
from ._schema import READ_ERRORS, bodies, entries, index_in, stream, unreadable
from ._search import LEAF_AT
from ._verify_chain import PROGRESS_STEP

_ROWS = (
    sa.select(entries.c.idx, entries.c.leaf, bodies.c.sealed, *entries.c[SEARCH_COLUMNS])
    .outerjoin(bodies, bodies.c.idx == entries.c.idx)
    .order_by(entries.c.idx)
)
COVERING = {"subject": ("erase",), "memory": ("delete", "expire")}
_COVERS = {
    name: sa.select(index_in(LOGS[-1]))
    .where(entries.c[name] == sa.bindparam("id"))
    .where(sa.or_(*(entries.c.action.concat("") == action for action in actions)))
    .order_by(entries.c.idx.desc())
    for name, actions in COVERING.items()
}
_DISAGREES = "a search column disagrees with its header"


class BodyCheck:
    """One pass over entries whose headers the chain check has vouched for.

    `erased_since` tells whether a subject's erasure was committed after this snapshot was taken.
    """

    def __init__(
        self,
        conn: sa.Connection,
        key_for: KeyFor,
        erased_since: Callable[[str | None], bool],
        *,
        coverage: bool,
    ) -> None:
        self._conn = conn
        self._erased_since = lru_cache(maxsize=1024)(erased_since)
        self._key_for = key_for
        self._coverage = coverage
        self._last_cover = lru_cache(maxsize=1024)(self._find_cover)
        self._size = 0
        self.opened = 0
        self.destroyed = 0

    def run(self, size: int, progress: Callable[[int], None]) -> None:
        self._size = size
        done, time = 0, datetime.min.replace(tzinfo=UTC)
        try:
            with stream(self._conn, _ROWS.where(entries.c.idx.between(0, size - 1))) as rows:
                for row, columns in found_as(rows):
                    header = stored_header(done, row[1])
                    # The last two entries have too few after them to begin a change.
                    is_cut = self._coverage and row[3] == CHANGE and done + len(LOGS) > size
                    if columns_of(header) != columns or is_cut:
                        raise Tampered(done, _DISAGREES)
                    if header.time < time:
                        raise Tampered(done, "its time is before that of the entry before it")
                    self._check_body(Entry(header, row[1], row[2]))
                    done, time = done + 1, header.time
                    if done % PROGRESS_STEP == 0:
                        progress(done)
        except READ_ERRORS as error:
            raise unreadable(error, done) from None
        if done < size:
            raise Tampered(done, "it is missing")

    def _check_body(self, entry: Entry) -> None:
        header = entry.header
        if header.commitment is None:
            if entry.sealed is not None:
                raise Tampered(header.index, "it has a body, though its header commits to none")
        elif entry.sealed is None:
            if self._coverage and not (self._deleted(header) or self._erased(header)):
                reason = "its body is missing, and no erasure, deletion or expiry covers that"
                raise self._hidden_cover(header) or Tampered(header.index, reason)
            self.destroyed += 1
        elif (key := self._key_for(header)) is None:
            if self._coverage and not (self._erased(header) or self._erased_since(header.subject)):
                reason = "its key is missing, and no erasure covers that"
                raise self._hidden_cover(header) or Tampered(header.index, reason)
            self.destroyed += 1
        else:
            open_body(entry, key)
            self.opened += 1

    def _erased(self, header: Header) -> bool:
        # An erasure covers its own body too, since it destroys the key to it.
        return self._last_cover("subject", header.subject) >= header.index

    def _deleted(self, header: Header) -> bool:
        return header.log == "semantic" and self._last_cover("memory", header.memory) > header.index

    def _find_cover(self, name: str, wanted: str | None) -> int:
        """The index of the last entry that covers this subject or memory, or -1."""
        if wanted is None:
            return -1
        with self._conn.execute(_COVERS[name], {"id": wanted}) as candidates:
            # The columns only suggest where to look. What counts is a header in the checked chain.
            for (index,) in candidates:
                if 0 <= index < self._size:
                    header = stored_header(index, self._conn.scalar(LEAF_AT, {"index": index}))
                    if getattr(header, name) == wanted and header.action in COVERING[name]:
                        return header.index
        return -1

    def _hidden_cover(self, header: Header) -> Tampered | None:
        """The real fault, if a covering entry exists but its columns kept it from being found."""
        ids = [id.encode() for id in (header.subject, header.memory) if id]
        later = _ROWS.where(entries.c.idx.between(header.index + 1 - len(LOGS), self._size - 1))
        with stream(self._conn, later) as rows:
            for row, columns in found_as(rows):
                if row[0] > header.index and any(id in row[1] for id in ids):
                    cover = stored_header(row[0], row[1])
                    covers = any(cover.action in actions for actions in COVERING.values())
                    if covers and columns_of(cover) != columns:
                        return Tampered(cover.index, _DISAGREES)
        return None


def first_unvouched(conn: sa.Connection, key_for: KeyFor, span: range) -> int:
    """Narrow a forged commit down: a body that opens vouches for its header and all before it."""
    first = span.start
    with stream(conn, _ROWS.where(entries.c.idx.between(span.start, span.stop - 1))) as rows:
        for index, leaf, sealed, *_ in rows:
            try:
                entry = Entry(stored_header(index, leaf), leaf, sealed)
                if sealed is not None and (key := key_for(entry.header)) is not None:
                    open_body(entry, key)
                    first = index + 1
            except Tampered:
                break
    return first if first in span else span.start


def check_storage(conn: sa.Connection) -> None:
    """No body is without a header, and no index hides an entry from searches."""
    last = sa.select(sa.func.coalesce(sa.func.max(entries.c.idx), -1)).scalar_subquery()
    for outside in (bodies.c.idx < 0, bodies.c.idx > last):
        stray = conn.scalar(sa.select(sa.func.min(bodies.c.idx)).where(outside))
        if stray is not None:
            raise Tampered(max(stray, 0), "a body is stored that has no header")
    if conn.dialect.name == "sqlite":
        with conn.exec_driver_sql("PRAGMA integrity_check(entries)") as result:
            if result.scalar() != "ok":
                raise Tampered(None, "a search index disagrees with the entries")
