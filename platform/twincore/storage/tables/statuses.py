"""Each subject's status: erased, merged, restricted, or with some consent withdrawn."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.tables.schema import standings
from twincore.storage.tables.tiers import Tier
from twincore_audit import Rows

_c = standings.c
_ALL = sa.select(
    *_c["subject", "erased_entry", "restricted", "awaits_erasure", "withdrawn", "merged_into"],
    *_c["tier", "tier_entry", "tier_due"],
)
_BY_SUBJECT = _ALL.where(_c.subject == sa.bindparam("subject"))
_BY_SUBJECTS = _ALL.where(_c.subject.in_(sa.bindparam("subjects", expanding=True)))
_MERGED = (
    sa.select(_c.subject).where(_c.merged_into == sa.bindparam("subject")).order_by(_c.subject)
)


class SubjectStatus(NamedTuple):
    recorded: bool = False  # whether the ledger knows the subject
    erased_entry: int | None = None
    restricted: bool = False
    awaits_erasure: bool = False
    withdrawn: frozenset[str] = frozenset()  # keyed hashes of purposes
    merged_into: str | None = None  # the subject that holds its data now
    tier: Tier = Tier()  # `update` leaves it as it is

    @property
    def erased(self) -> bool:
        return self.erased_entry is not None

    @property
    def frozen(self) -> bool:
        """Whether the data may only be kept."""
        return self.restricted or self.awaits_erasure

    def has_withdrawn(self, owner: Owner, purpose: str | None) -> bool:
        return bool(purpose and self.withdrawn and owner.hash("purpose", purpose) in self.withdrawn)


def read(connection: Connection, subject: str | None) -> SubjectStatus:
    row = connection.execute(_BY_SUBJECT, {"subject": subject}).first() if subject else None
    return SubjectStatus() if row is None else _status(row)


def of(connection: Connection, subjects: Collection[str]) -> dict[str, SubjectStatus]:
    parts = (connection.execute(_BY_SUBJECTS, {"subjects": part}) for part in chunks(subjects))
    found = {row[0]: _status(row) for rows in parts for row in rows}
    return dict.fromkeys(subjects, SubjectStatus()) | found


def _status(row: Sequence[Any]) -> SubjectStatus:
    _, erased_entry, restricted, awaits_erasure, withdrawn, merged_into, *tier = row
    return SubjectStatus(
        True,
        erased_entry,
        restricted,
        awaits_erasure,
        frozenset(withdrawn),
        merged_into,
        Tier(*tier),
    )


def merged_into(connection: Connection, subject: str) -> list[str]:
    """The subjects that were merged into this one, directly or by way of another."""
    return list(connection.scalars(_MERGED, {"subject": subject}))


def merged(connection: Connection) -> set[str]:
    return set(connection.scalars(sa.select(_c.subject).where(_c.merged_into.is_not(None))))


def is_merged(subject: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(_c.subject == subject, _c.merged_into.is_not(None))


def unerased(connection: Connection) -> dict[str, str]:
    """Each such subject's tenant."""
    rows = connection.execute(sa.select(_c.subject, _c.tenant).where(_c.erased_entry.is_(None)))
    return {row.subject: row.tenant for row in rows}


def new(subject: str, tenant: str) -> Rows:
    return {standings: [(subject, tenant, None, False, False, "[]", None, *Tier(due=0.0))]}


def update(connection: Connection, subject: str, status: SubjectStatus) -> None:
    values = {**status._asdict(), "withdrawn": sorted(status.withdrawn)}
    del values["recorded"], values["tier"]
    connection.execute(standings.update().where(_c.subject == subject), values)


def is_erased(subject: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(_c.subject == subject, _c.erased_entry.is_not(None))


def is_erased_or_restricted(subject: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(_c.subject == subject, _c.erased_entry.is_not(None) | _c.restricted)


def is_erased_or_frozen(subject: sa.ColumnElement[str]) -> sa.Exists:
    stopped = _c.erased_entry.is_not(None) | _c.restricted | _c.awaits_erasure
    return sa.exists().where(_c.subject == subject, stopped)
