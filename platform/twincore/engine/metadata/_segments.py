"""A large owner's metadata index as it is stored: segments, and a head that lists them.

All are sealed under the owner's key. They are a cache of the ledger as of the head's entry, so
whatever does not open is made again. Memories that changed later are opened one by one.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field
from itertools import chain

import numpy as np

from twincore.engine.metadata._columns import FORMAT, Columns
from twincore.schemas.kinds import MemoryBody
from twincore.schemas.stored import Stored
from twincore.storage import shortenings
from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import open_rows
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, segments, statuses
from twincore.storage.tables.catalogue import Row
from twincore_audit import Tampered

# A segment is split when it has twice this many memories.
SIZE = 1024
# A memory can be half a megabyte.
_OPENED_AT_ONCE = 64


class _Head(Stored):
    seen: int = -1
    # Each segment's first memory, by the entry that first wrote it, and its name.
    segments: list[tuple[int, str]] = field(default_factory=list)


def _context(name: str) -> str:
    return f"segment {FORMAT} {name}"


def _head(owner: Owner, sealed: bytes | None) -> _Head:
    return _Head.load(owner.open(sealed, _context(segments.HEAD))) if sealed else _Head()


def _open(connection: Connection, owner: Owner, names: Sequence[str]) -> list[Columns]:
    opened: list[Columns] = []
    for some in chunks(names, 16):
        stored = segments.read(connection, owner.id, some)
        plain = (owner.seal_key.open(stored.get(one, b""), _context(one).encode()) for one in some)
        opened += map(Columns.load, plain)
    return opened


def load(connection: Connection, owner: Owner) -> tuple[Columns, int]:
    """In a snapshot: what is stored, and the entry that it is current to."""
    try:
        head = _head(owner, segments.head(connection, owner.id))
        parts = _open(connection, owner, [name for _, name in head.segments])
    except Tampered:
        return Columns.of([]), -1
    return Columns.join(parts), head.seen


def opened(store: Store, connection: Connection, owner: Owner, rows: Sequence[Row]) -> Columns:
    """The live memories among `rows`, from their bodies."""
    live = sorted((row for row in rows if row.is_live and not row.kind), key=_order)
    steps = chunks(live, _OPENED_AT_ONCE)
    parts = [Columns.of(open_rows(store, connection, owner, some, MemoryBody)) for some in steps]
    return parts[0] if len(parts) == 1 else Columns.join(parts)


def _order(row: Row) -> int:
    return row.first_entry


def keep(store: Store, owner: Owner) -> None:
    """Bring the stored index up to date. Nothing of a removed memory is then left in it."""
    try:
        while _step(store, owner):
            pass
    except Tampered:
        rebuild(store, owner)


def rebuild(store: Store, owner: Owner) -> None:
    store.ledger.change(segments.drop_owner, owner.id)
    while _step(store, owner):
        pass


def _step(store: Store, owner: Owner) -> bool:
    """Take in a page of changes, if there is one, and rewrite only the segments it touches."""
    with store.ledger.snapshot() as connection:
        sealed = segments.head(connection, owner.id)
        head = _head(owner, sealed)
        rows = next(catalogue.changed_for_owner(connection, owner.id, head.seen), None)
        if rows is None or _has_left(connection, owner):
            return False
        firsts, touched = [first for first, _ in head.segments], defaultdict(list)
        for row in rows:
            if row.core != catalogue.NO_CORE:
                touched[max(bisect_right(firsts, _order(row)) - 1, 0)].append(row)
        old = [head.segments[number][1] for number in touched if head.segments]
        before = _open(connection, owner, old) or [Columns.of([])] * len(touched)
        after = [
            columns.changed([*map(_order, own)], [opened(store, connection, owner, own)])
            for columns, own in zip(before, touched.values(), strict=True)
        ]
    new = {new_id(): part for columns in after for part in _split(columns)}
    listed = [one for one in head.segments if one[1] not in old]
    listed += [(int(part.cues["order"][0]), name) for name, part in new.items()]
    head, seal = _Head(seen=rows[-1].entry, segments=sorted(listed)), owner.seal_key.seal
    stored = {name: seal(part.dump(), _context(name).encode()) for name, part in new.items()}
    stored[segments.HEAD] = owner.seal(head.dump(), _context(segments.HEAD))
    with store.ledger.write() as connection:
        # A purge changes the head, if there is one. Until then it cannot know of this step.
        is_current = segments.head(connection, owner.id) == sealed and (
            sealed or _are_unchanged(connection, rows)
        )
        if is_current and not _has_left(connection, owner):
            segments.replace(connection, owner.id, old, stored, head.seen)
    return True


def _split(columns: Columns) -> Iterable[Columns]:
    count = len(columns) // SIZE
    if count > 1:
        return map(columns.take, np.array_split(np.arange(len(columns)), count))
    return [columns] if len(columns) else []


def _has_left(connection: Connection, owner: Owner) -> bool:
    status = statuses.read(connection, owner.subject)
    return bool(status.erased or status.merged_into)


def _are_unchanged(connection: Connection, rows: Sequence[Row]) -> bool:
    now = catalogue.by_id(connection, [row.id for row in rows])
    return all(row.id in now and now[row.id].entry == row.entry for row in rows)


def differs(store: Store, owner: Owner) -> bool:
    """Whether the stored index disagrees with the bodies of the memories that it covers."""
    with store.ledger.snapshot() as connection:
        if not (names := segments.names(connection, owner.id)) or _has_left(connection, owner):
            return False
        stored, seen = load(connection, owner)
        if seen < 0:
            return True
        head = _head(owner, segments.head(connection, owner.id))
        rows = list(chain(*catalogue.changed_for_owner(connection, owner.id, -1)))
        covered = opened(store, connection, owner, [row for row in rows if row.entry <= seen])
        later = [_order(row) for row in rows if row.entry > seen]
        stored = stored.changed(later, []).shortened(shortenings.read(connection))
    strays = names - {segments.HEAD, *(name for _, name in head.segments)}
    return bool(strays) or _plain(stored) != _plain(covered)


def _plain(columns: Columns) -> object:
    """The same for equal memories, however their columns were put together."""
    rows, tags = columns.rows.copy(), columns.tags
    groups, rows["group"] = [columns.groups[number] for number in rows["group"]], 0
    tags = tags[np.argsort(tags["row"], kind="stable")]
    return columns.cues.tobytes(), rows.tobytes(), tags.tobytes(), groups, columns.details
