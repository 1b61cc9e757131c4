"""The catalogue: which entry holds each memory's current version, and what it cites and uses."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

import sqlalchemy as sa

from twincore.schemas.actions import Action
from twincore.schemas.kinds import Body, RecordBody, earliest
from twincore.storage.database import Connection, chunks
from twincore.storage.tables import holds, statuses, tiers
from twincore.storage.tables.schema import SLOT_LENGTH, memories, sources, value_uses
from twincore_audit import Rows

State = Literal["live", "deleted", "expired"]
NO_CORE = "none"
# In place of a cold memory's core, in the rows that an indexer is given. It is never stored.
COLD = "cold"
CHANGED_BY_USE = ("used_at", "relevance", "expires_at")
STATE_AFTER: dict[str, State] = {Action.DELETE: "deleted", Action.EXPIRE: "expired"}


class Row(NamedTuple):
    """A memory or a record, without its body, which is sealed in the ledger."""

    id: str
    tenant: str
    owner: str  # the subject, or the tenant for system memory
    core: str  # NO_CORE for a record
    state: State
    version: int
    first_entry: int  # the operation entry of its first version
    entry: int  # its latest semantic entry
    expires_at: float | None = None
    used_at: float | None = None
    relevance: float = 0  # the sum of its scores in recalls
    kind: str | None = None  # these two are set only while a record is live
    slot: str | None = None

    @property
    def is_live(self) -> bool:
        return self.state == "live"

    @property
    def has_points(self) -> bool:
        """Of an indexer's row: whether a core should hold it."""
        return self.is_live and self.core != COLD

    def has_lapsed(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def stored(self, body: Body, entry: int, now: float) -> "Row":
        """The row once `entry` has stored this version."""
        row = self._replace(state="live", version=body.version, entry=entry, used_at=now)
        if isinstance(body, RecordBody):
            row = row._replace(core=NO_CORE, kind=body.kind, slot=body.slot)
        return row._replace(expires_at=body.end(now, self.relevance))

    def ending_by(self, expiry: float | None) -> "Row":
        return self._replace(expires_at=earliest(self.expires_at, expiry))

    def removed(self, state: State, entry: int) -> "Row":
        gone = self._replace(expires_at=None, used_at=None, kind=None, slot=None)
        return gone._replace(state=state, entry=entry)


def row_of(memory: str, tenant: str, owner: str, core: str, first_entry: int) -> Row:
    """Of a memory that has no version yet."""
    return Row(memory, tenant, owner, core, "live", 0, first_entry, first_entry)


_PAGE = 500
_c = memories.c
_ALL = sa.select(*(_c[name] for name in Row._fields))
_BY_IDS = _ALL.where(_c.id.in_(sa.bindparam("ids", expanding=True)))
_UNERASED = _BY_IDS.where(~statuses.is_erased(_c.owner))
_AFTER = _ALL.where(_c.entry > sa.bindparam("after")).order_by(_c.entry).limit(sa.bindparam("most"))
_TIERED = [*_ALL.selected_columns]
_TIERED[Row._fields.index("core")] = sa.case((tiers.is_cold(_c.id), COLD), else_=_c.core)
_TO_INDEX = _UNERASED.with_only_columns(*_TIERED)
_OF_CORE = _AFTER.with_only_columns(*_TIERED).where(_c.core == sa.bindparam("key"))
_OF_OWNER = _AFTER.where(_c.owner == sa.bindparam("key"))
_LAST = sa.select(sa.func.max(_c.entry)).where(_c.owner == sa.bindparam("key"))
_ADD_USES = value_uses.insert()
_CHANGE = memories.update().where(_c.id == sa.bindparam("memory"))


def _rows(connection: Connection, query: sa.Executable, **parameters: object) -> list[Row]:
    return [Row(*row) for row in connection.execute(query, parameters)]


def _count(connection: Connection, *tests: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(*tests)) or 0


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, Row]:
    return {row.id: row for part in chunks(ids) for row in _rows(connection, _BY_IDS, ids=part)}


def unerased(connection: Connection, ids: Collection[str]) -> list[Row]:
    return [row for part in chunks(ids) for row in _rows(connection, _UNERASED, ids=part)]


def to_index(connection: Connection, ids: Collection[str]) -> list[Row]:
    return [row for part in chunks(ids) for row in _rows(connection, _TO_INDEX, ids=part)]


def embedded(connection: Connection, owner: str) -> list[Row]:
    """An owner's live memories, as an indexer's rows."""
    mine = _c.owner == owner, _c.state == "live", _c.core != NO_CORE
    return _rows(connection, sa.select(*_TIERED).where(*mine).order_by(_c.entry))


def count_embedded(connection: Connection) -> dict[str, int]:
    """Live memories, by tenant."""
    live = _c.state == "live", _c.core != NO_CORE, ~statuses.is_erased(_c.owner)
    query = sa.select(_c.tenant, sa.func.count()).where(*live).group_by(_c.tenant)
    return dict(connection.execute(query).all())


def changed_in_core(connection: Connection, core: str, after: int, most: int) -> list[Row]:
    return _rows(connection, _OF_CORE, key=core, after=after, most=most)


def changed_for_owner(connection: Connection, owner: str, after: int) -> Iterator[list[Row]]:
    """In pages, and in the order of their entries."""
    while rows := _rows(connection, _OF_OWNER, key=owner, after=after, most=_PAGE):
        yield rows
        if len(rows) < _PAGE:
            return
        after = rows[-1].entry


def count_changed(connection: Connection, core: str, after: int) -> int:
    return _count(connection, _c.core == core, _c.entry > after)


def last_entry(connection: Connection, owner: str) -> int:
    return connection.scalar(_LAST, {"key": owner}) or -1


def every(connection: Connection, core: str | None = None) -> Iterator[Row]:
    """Those of one core come as an indexer's rows."""
    query = sa.select(*_TIERED).where(_c.core == core) if core else _ALL
    return (Row(*row) for row in connection.execute(query))


def live(connection: Connection, owner: str) -> list[Row]:
    """Oldest first."""
    mine = _ALL.where(_c.owner == owner, _c.state == "live")
    return _rows(connection, mine.order_by(_c.first_entry))


def live_after(connection: Connection, id: str, most: int) -> list[Row]:
    """Everyone's but the erased, in the order of their ids."""
    later = _ALL.where(_c.id > id, _c.state == "live", ~statuses.is_erased(_c.owner))
    return _rows(connection, later.order_by(_c.id).limit(most))


def count_live(connection: Connection, owner: str, *, records: bool = False) -> int:
    of_kind = _c.kind.is_not(None) if records else _c.kind.is_(None)
    return _count(connection, _c.owner == owner, _c.state == "live", of_kind)


def was_ever_embedded(connection: Connection, owner: str) -> bool:
    embedded = sa.exists().where(_c.owner == owner, _c.core != NO_CORE)
    return bool(connection.scalar(sa.select(embedded)))


def in_slot(
    connection: Connection,
    owner: str,
    kind: str,
    slot: str,
    now: float | None,
    *,
    exact: bool = False,
    before: int | None = None,
    latest: int | None = None,
) -> list[Row]:
    """Live records whose slot begins so, oldest first, or the `latest` so many, newest first.

    With `now`, those that have lapsed are left out.
    """
    last = slot if exact else slot.ljust(SLOT_LENGTH, "9")
    query = _ALL.where(_c.owner == owner, _c.kind == kind, _c.slot.between(slot, last))
    if now is not None:
        query = query.where(_c.expires_at.is_(None) | (_c.expires_at > now))
    if before is not None:
        query = query.where(_c.first_entry < before)
    order = _c.first_entry.desc() if latest else _c.first_entry
    return _rows(connection, query.order_by(order).limit(latest))


def due(connection: Connection, now: float, most: int) -> list[Row]:
    """Those whose time has come, and that no hold, restriction or erasure stands before."""
    kept = holds.is_on(_c.owner), statuses.is_erased_or_restricted(_c.owner)
    return _rows(connection, _ALL.where(_c.expires_at <= now, ~kept[0], ~kept[1]).limit(most))


def removed_from_cores(connection: Connection, owners: Collection[str], since: int) -> list[Row]:
    gone = _c.owner.in_(owners), _c.entry >= since, _c.state != "live", _c.core != NO_CORE
    return _rows(connection, _ALL.where(*gone).order_by(_c.owner))


def made_from(connection: Connection, owner: str, ids: Collection[str]) -> list[Row]:
    citing = sa.select(sources.c.memory).where(sources.c.owner == owner)
    parts = (connection.scalars(citing.where(sources.c.source.in_(part))) for part in chunks(ids))
    return list(by_id(connection, {memory for part in parts for memory in part}).values())


def values_used(connection: Connection, owner: str, memory: str | None = None) -> set[int]:
    query = sa.select(value_uses.c.value).where(value_uses.c.owner == owner)
    return set(connection.scalars(query.where(value_uses.c.memory == memory) if memory else query))


def users_of(connection: Connection, owner: str, values: Collection[int]) -> dict[int, list[Row]]:
    """For each vault value, the memories and records of which some version uses it."""
    uses, found = value_uses.c, defaultdict(list)
    query = _ALL.add_columns(uses.value).join(value_uses, uses.memory == _c.id)
    for part in chunks(values):
        for *row, value in connection.execute(
            query.where(uses.owner == owner, uses.value.in_(part))
        ):
            found[value].append(Row(*row))
    return found


def all_links(
    connection: Connection,
) -> tuple[defaultdict[str, set[int]], defaultdict[str, set[str]]]:
    """The vault values that each memory uses, and the sources that it cites."""
    uses, cited = defaultdict[str, set[int]](set), defaultdict[str, set[str]](set)
    for memory, value in connection.execute(sa.select(*value_uses.c["memory", "value"])):
        uses[memory].add(value)
    for memory, source in connection.execute(sa.select(*sources.c["memory", "source"])):
        cited[memory].add(source)
    return uses, cited


def new(row: Row, values: Iterable[int], cited: Iterable[str]) -> Rows:
    return {
        memories: [row],
        value_uses: [(row.owner, row.id, value) for value in values],
        sources: [(row.owner, source, row.id) for source in cited],
    }


def add_uses(connection: Connection, row: Row, values: Iterable[int]) -> None:
    if uses := [{"owner": row.owner, "memory": row.id, "value": value} for value in values]:
        connection.execute(_ADD_USES, uses)


def update(connection: Connection, row: Row) -> None:
    """Its relevance stays, since a recall may have added to it after `row` was read."""
    changing = ("state", "version", "entry", "expires_at", "used_at", "kind", "slot")
    values = {name: getattr(row, name) for name in changing}
    connection.execute(memories.update().where(_c.id == row.id), values)


def move(connection: Connection, old: Row, new: Row, values: Iterable[int]) -> None:
    """Give a memory to another owner, in whose vault it uses `values`."""
    connection.execute(memories.update().where(_c.id == old.id), new._asdict())
    uses = value_uses.c
    connection.execute(value_uses.delete().where(uses.owner == old.owner, uses.memory == old.id))
    add_uses(connection, new, values)
    connection.execute(sources.update().where(sources.c.memory == old.id), {"owner": new.owner})


def note_uses(connection: Connection, rows: Collection[Row]) -> None:
    if rows:
        changes = [{"memory": r.id} | {n: getattr(r, n) for n in CHANGED_BY_USE} for r in rows]
        connection.execute(_CHANGE, changes)


def set_expiry(connection: Connection, memory: str, end: float | None) -> None:
    connection.execute(memories.update().where(_c.id == memory), {"expires_at": end})


def unlink(connection: Connection, owner: str, ids: Collection[str]) -> None:
    for table in (value_uses, sources):
        connection.execute(table.delete().where(table.c.owner == owner, table.c.memory.in_(ids)))


def drop(connection: Connection, memory: str) -> None:
    for column in (_c.id, value_uses.c.memory, sources.c.memory):
        connection.execute(sa.delete(column.table).where(column == memory))


def drop_owner(connection: Connection, owner: str) -> None:
    for table in (memories, value_uses, sources):
        connection.execute(table.delete().where(table.c.owner == owner))
