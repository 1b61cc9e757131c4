"""Opening memories and records: a row of the catalogue, and the semantic entry that it names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar, cast

from twincore.errors import Unavailable
from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import KINDS, Body, MemoryBody, moment
from twincore.schemas.memories import Memory
from twincore.storage import shortenings
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, statuses
from twincore.storage.tables.catalogue import Row
from twincore_audit import Entry, SealKey
from twincore_guard import Masked, VaultValue, claim_restore

B = TypeVar("B", bound=Body, covariant=True)
Kind = TypeVar("Kind", bound=Body)

_restore = claim_restore()
_EMBEDDING = Action.that(Does.EMBEDS)
_STORING = Action.that(Does.STORES)


class Stale(Exception):
    """What a request saw before its commit no longer holds, so it must start again."""


class Entries(NamedTuple):
    """The indexes of one change's three entries. The fields are named for their logs."""

    operation: int
    semantic: int
    compliance: int

    @classmethod
    def starting(cls, operation: int) -> Self:
        return cls(*range(operation, operation + 3))

    @classmethod
    def around(cls, semantic: int) -> Self:
        return cls.starting(semantic - 1)


@dataclass(frozen=True)
class Record(Generic[B]):
    """One version of a memory or a record, usually the current one."""

    row: Row
    owner: Owner
    body: B
    masked: Masked
    rule: str | None = None  # that placed this version, if it was opened from its row

    @property
    def id(self) -> str:
        return self.row.id

    def of_kind(self, kind: type[Kind]) -> "Record[Kind] | None":
        return cast(Record[Kind], self) if isinstance(self.body, kind) else None

    def shown(self, values: Mapping[int, VaultValue | None] | None = None) -> Memory:
        """Masked, or revealed if the vault's `values` are given."""
        if values is not None and not self.masked.value_ids <= values.keys():
            raise Stale
        content = self.masked.content if values is None else self.masked.reveal(values)
        about = {"id": self.id, "core": self.owner.core, "expires_at": moment(self.body.expiry)}
        known = self.body.session_id
        about["session_id"] = self.owner.open_id(known) if known and not known.is_personal else None
        return Memory.model_validate({**vars(self.body), **vars(content), **about})


def open_version(
    entry: Entry, key: SealKey, shortened: shortenings.Shortenings = ()
) -> tuple[Body, Masked]:
    """With no `shortened`, its expiry is the one that it was written with."""
    stored = entry.body(key)
    kind = MemoryBody if entry.header.action in _EMBEDDING else KINDS[stored["kind"]]
    return shortenings.applied(shortened, entry.header, kind.load(stored)), _restore(stored)


def open_rows(
    store: Store, connection: Connection, owner: Owner, live: Sequence[Row], kind: type[Kind]
) -> list[Record[Kind]]:
    """Those of `live` that are of this kind. Read the rows and call this in one snapshot."""
    if not live:
        return []
    entries = store.chain.entries(connection, [row.entry for row in live])
    opened, shortened = [], shortenings.read(connection)
    for row, entry in zip(live, entries, strict=True):
        if entry.sealed is None or entry.header.memory != row.id:
            if statuses.read(connection, owner.subject).erased:
                raise Stale
            raise Unavailable(
                "The catalogue and the ledger disagree. Run `twincore audit verify` and "
                "`twincore fsck`.",
                code="ledger_tampered",
            )
        body, masked = open_version(entry, owner.seal_key, shortened)
        if isinstance(body, kind):
            opened.append(Record(row, owner, body, masked, entry.header.rule))
    return opened


def versions(
    store: Store, connection: Connection, owner: Owner, row: Row
) -> Iterator[tuple[Entry, Entry]]:
    """The semantic and the compliance entry of each version of a live row, oldest first."""
    # A merge leaves the entries that it copied in the trail of the subject that they came from.
    found = store.entries(connection, memory=row.id, subject=owner.subject, action=_STORING)
    told = (entry for entry in found if entry.header.log != "operation")
    return zip(told, told, strict=True)


def fetch(store: Store, ids: Collection[str], owners: Sequence[Owner]) -> dict[str, Record[Body]]:
    """Those of `ids` that are live and belong to one of `owners`."""
    with store.ledger.snapshot() as connection:
        live = [row for row in catalogue.by_id(connection, ids).values() if row.is_live]
        found: dict[str, Record[Body]] = {}
        for owner in {owner.id: owner for owner in owners}.values():
            rows = [row for row in live if row.owner == owner.id]
            found |= {one.id: one for one in open_rows(store, connection, owner, rows, Body)}
    return found
