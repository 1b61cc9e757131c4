"""What a subject has chosen, as the ledger's transaction sees it."""

from dataclasses import dataclass

import sqlalchemy as sa

from twincore.storage.owner import Owner
from twincore.storage.tables import holds, standings

_BY_SUBJECT = sa.select(standings).where(standings.c.subject == sa.bindparam("subject"))


@dataclass(frozen=True)
class Standing:
    recorded: bool = False
    erased_entry: int | None = None
    restricted: bool = False
    awaits_erasure: bool = False
    withdrawn: frozenset[str] = frozenset()

    @property
    def erased(self) -> bool:
        return self.erased_entry is not None

    @property
    def frozen(self) -> bool:
        """Whether the data may only be kept."""
        return self.restricted or self.awaits_erasure

    def has_withdrawn(self, owner: Owner, purpose: str | None) -> bool:
        if purpose is None or not self.withdrawn:
            return False
        return owner.hash("purpose", purpose) in self.withdrawn


def read(connection: sa.Connection, subject: str | None) -> Standing:
    row = connection.execute(_BY_SUBJECT, {"subject": subject}).first() if subject else None
    if row is None:
        return Standing()
    return Standing(
        True,
        row.erased_entry,
        row.restricted,
        row.awaits_erasure,
        frozenset(row.withdrawn),
    )


def add(connection: sa.Connection, subject: str, tenant: str) -> None:
    connection.execute(
        standings.insert(),
        {
            "subject": subject,
            "tenant": tenant,
            "restricted": False,
            "awaits_erasure": False,
            "withdrawn": [],
        },
    )


def is_held(connection: sa.Connection, subject: str | None) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(holds.c.subject == subject))))
