"""What the jobs of one commit read and insert, in as many statements as one job would need."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables import api_keys, catalogue, idempotency, statuses, vault
from twincore.storage.tables.statuses import SubjectStatus
from twincore_audit import Rows, insert


@dataclass(frozen=True, slots=True)
class Needs:
    """What a job will check. Whatever it leaves out is read when it is asked for."""

    key: str | None = None  # the caller's
    subjects: Collection[str] = ()
    memories: Collection[str] = ()
    values: Collection[tuple[str, int]] = ()  # a subject, and a row of its vault
    claims: Collection[tuple[str, str]] = ()  # an owner, and an idempotency key's hash


class Batch:
    """Reads ahead, and holds changes back, until a job asks for the connection itself."""

    def __init__(self, store: Store, connection: Connection, group: Sequence[Needs]) -> None:
        self._store = store
        self._connection = connection
        self._is_direct = False
        self._new: defaultdict[sa.Table, list[Sequence[Any]]] = defaultdict(list)
        self._used: dict[str, catalogue.Row] = {}
        self._statuses = statuses.of(connection, {id for one in group for id in one.subjects})
        self._revoked = api_keys.revoked(connection, {one.key for one in group if one.key})
        self._rows = catalogue.by_id(connection, {id for one in group for id in one.memories})
        self._claimed = idempotency.taken(connection, {c for one in group for c in one.claims})
        self._values = self._in_vaults({value for one in group for value in one.values})

    def begin_job(self) -> None:
        self._is_direct = False

    def direct(self) -> Connection:
        """The job may read or change anything with it, so until it ends nothing is held back."""
        self._is_direct = True
        for known in (self._statuses, self._revoked, self._rows, self._claimed):
            known.clear()
        return self._level()

    def _level(self) -> Connection:
        insert(self._connection, self.take())
        return self._connection

    def take(self) -> Rows:
        """The rows that are still to be inserted. Other changes are made now."""
        new, used, self._new, self._used = self._new, self._used, defaultdict(list), {}
        catalogue.note_uses(self._connection, used.values())
        return new

    def add(self, rows: Rows) -> None:
        for table, some in rows.items():
            self._new[table] += some
        if self._is_direct:
            self._level()

    def note_use(self, row: catalogue.Row) -> None:
        """Of a row that was there before this commit."""
        self._used[row.id] = row
        if self._is_direct:
            self._level()
        elif known := self._rows.get(row.id):
            used = {name: getattr(row, name) for name in catalogue.CHANGED_BY_USE}
            self._rows[row.id] = known._replace(**used)

    def status(self, subject: str) -> SubjectStatus:
        return self._statuses.pop(subject, None) or statuses.read(self._level(), subject)

    def is_revoked(self, key: str) -> bool:
        if key not in self._revoked:
            return api_keys.is_revoked(self._connection, key)
        return self._revoked[key]

    def rows(self, ids: Collection[str]) -> dict[str, catalogue.Row]:
        if all(id in self._rows for id in ids):
            return self._rows
        return catalogue.by_id(self._level(), ids)

    def has_values(self, subject: str, ids: Collection[int]) -> bool:
        """A sweep holds the ledger's lock, so none of those found can go before the commit."""
        wanted = {(subject, id) for id in ids}
        self._values |= self._in_vaults(wanted - self._values)
        return wanted <= self._values

    def _in_vaults(self, values: Collection[tuple[str, int]]) -> set[tuple[str, int]]:
        return self._store.keys.database.query(vault.present, values) if values else set()

    def claim(self, owner: str, key: str, memory: str, request: str) -> bool:
        """Give an idempotency key to a memory. False if it is taken."""
        if (is_taken := self._claimed.pop((owner, key), None)) is None:
            is_taken = idempotency.find(self._level(), owner, key) is not None
        if not is_taken:
            self.add(idempotency.new(owner, key, memory, request))
        return not is_taken
