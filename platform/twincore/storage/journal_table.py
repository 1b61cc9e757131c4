"""The journal in server mode: a table in the key store's database.

Line 0 of an epoch marks that it has begun, and holds the last checkpoint published in it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

import sqlalchemy as sa

from twincore.storage.database import Database
from twincore.storage.journal import Journal
from twincore.storage.tables.schema import journal


class JournalTable(Journal):
    def __init__(self, keys: Database, epoch: str, seed: bytes, ledger: Database) -> None:
        super().__init__("the keys database", epoch, seed, ledger)
        self._keys = keys
        self._opening = (journal.c.epoch == epoch) & (journal.c.number == 0)
        self._last = sa.select(sa.func.max(journal.c.number)).where(journal.c.epoch == epoch)

    def sync(self) -> None:
        with self._keys.write() as connection:
            written = connection.scalar(self._last)
            lines = self._missing(written or 0)
            if written is None:
                _append(connection, self.epoch, 0, [""])
            _append(connection, self.epoch, (written or 0) + 1, lines)

    def _probe(self) -> int:
        self._keys.require_writable({"INSERT": [journal]})
        with self._keys.read() as connection:
            return int(connection.scalar(self._last) or 0)

    def adopt(self, other: Journal) -> None:
        """Take over the lines of `other` that this one lacks, as when leaving embedded mode."""
        known = {epoch: len(list(lines)) + 1 for epoch, lines in self.epochs()}
        with self._keys.write() as connection:
            for epoch, lines in other.epochs():
                opening = (other.last_checkpoint() or "") if epoch == other.epoch else ""
                whole = [opening, *(line.decode() for line in lines)]
                _append(connection, epoch, known.get(epoch, 0), whole[known.get(epoch, 0) :])

    def epochs(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        with self._keys.snapshot() as connection:
            rows = connection.execute(sa.select(journal).order_by(*journal.primary_key))
            for epoch, group in groupby(rows, key=lambda row: row.epoch):
                yield epoch, (row.line.encode() for row in group if row.number)

    def keep_checkpoint(self, note: str) -> None:
        with self._keys.write() as connection:
            connection.execute(journal.update().where(self._opening), {"line": note})

    def last_checkpoint(self) -> str | None:
        with self._keys.read() as connection:
            return connection.scalar(sa.select(journal.c.line).where(self._opening)) or None


def _append(connection: sa.Connection, epoch: str, first: int, lines: list[str]) -> None:
    if lines:
        rows = [{"epoch": epoch, "number": n, "line": line} for n, line in enumerate(lines, first)]
        connection.execute(journal.insert(), rows)
