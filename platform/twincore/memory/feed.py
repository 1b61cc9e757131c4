"""Keeps a core level with the catalogue.

A write, a crash, a lost core and a new embedder all use the same step: apply the current state
of every row that changed after the core's mark.

Points are made with no lock held. Whoever then changes an owner's points holds that owner's lock
and reads the catalogue again under it. So a purge waits for no model, and what it has removed
cannot be put back.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

import twincore_encoders
from twincore import ranking
from twincore.cores.contract import Core, Point, Scope
from twincore.cores.pacing import paced
from twincore.memory import catalogue
from twincore.memory.catalogue import Row
from twincore.parallel import spread
from twincore.storage.database import Residue
from twincore.storage.owner import Owner
from twincore.storage.recorder import Stale
from twincore.storage.store import Store
from twincore.storage.tables import memories, standings
from twincore_guard import Masked

T = TypeVar("T")
Progress = Callable[[int, int], None]

_log = logging.getLogger(__name__)
STEP = 64
_AFTER = sa.and_(memories.c.core == sa.bindparam("name"), memories.c.entry > sa.bindparam("mark"))
NEXT_ROWS = sa.select(memories).where(_AFTER).order_by(memories.c.entry).limit(STEP)
_CURRENT = sa.select(memories).where(
    memories.c.id.in_(sa.bindparam("ids", expanding=True)),
    ~sa.exists().where(
        standings.c.subject == memories.c.owner, standings.c.erased_entry.is_not(None)
    ),
)
# Hashing their terms holds the GIL for a millisecond or two.
_PASSAGES_A_STEP = 4
# A memory with more points than this is put alone, so that only its own owner waits for it.
_POINTS_A_BATCH = 256


class Change(NamedTuple):
    """A row of the catalogue, and the points that it should have."""

    row: Row
    points: Sequence[Point]


def scope_of(owner: Owner) -> Scope:
    return Scope(owner.id, owner.derive("core"))


def encode(encoder: twincore_encoders.Encoder, masked: Sequence[Masked]) -> list[ranking.Encoded]:
    return spread(partial(ranking.encode, encoder), masked)


def _current(connection: sa.Connection, ids: Collection[str]) -> list[Row]:
    """These memories' rows, but for erased subjects'."""
    parts = catalogue.chunks(ids)
    return [row for part in parts for row in connection.execute(_CURRENT, {"ids": part})]


def _points(row: Row, owner: Owner, encoded: ranking.Encoded) -> list[Point]:
    scope, made = scope_of(owner), list[Point]()
    for passages in paced(range(len(encoded.terms)), _PASSAGES_A_STEP):
        some = slice(passages[0], passages[-1] + 1)
        part = ranking.Encoded(encoded.vectors[some], encoded.terms[some])
        points = ranking.points(scope, row.id, row.version, part)
        made += [replace(point, passage=n) for n, point in zip(passages, points, strict=True)]
    return made


class Feed(ABC):
    """One core, and how far into the ledger it is."""

    # What a purge leaves in the core, for the receipt.
    residue: Residue = ()

    def __init__(self, store: Store, name: str, encoder: twincore_encoders.Encoder) -> None:
        self.name = name
        self._store = store
        self._encoder = encoder
        self._staged: dict[tuple[str, int], tuple[Owner, ranking.Encoded]] = {}

    @property
    @abstractmethod
    def core(self) -> Core: ...

    @property
    @abstractmethod
    def applied(self) -> int:
        """The entry up to which the core is known to hold every change of the catalogue."""

    @property
    @abstractmethod
    def behind(self) -> bool:
        """Whether the core may lack a write that has been answered."""

    @abstractmethod
    def index(self, ids: Sequence[str], seconds: float) -> bool:
        """Whether the core now holds these memories, which have just been committed."""

    @abstractmethod
    def try_catch_up(self, seconds: float) -> bool:
        """Whether the core is level. If it is down or busy, a job tries again."""

    @abstractmethod
    def catch_up(self, progress: Progress | None = None) -> None: ...

    @abstractmethod
    def replay(self) -> None:
        """The scheduled step: bring up a core that fell behind, and make what it holds durable."""

    @abstractmethod
    def _change(self, owner: str, change: Callable[[Core], T]) -> T:
        """Run this under the owner's lock. A core that turns out to be lost is started afresh."""

    @abstractmethod
    def paused(self) -> AbstractContextManager[Core]:
        """The core, level, with nothing changing up to `applied`."""

    @abstractmethod
    def emptied(self) -> AbstractContextManager[None]:
        """Drop the core, whatever embedder filled it, and let nothing in until the block ends."""

    @abstractmethod
    def rebuild(self, progress: Progress | None = None) -> None: ...

    @abstractmethod
    def flush(self) -> None: ...

    @abstractmethod
    def may_hold_points(self) -> bool: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def staging(
        self, memory: str, version: int, owner: Owner, encoded: ranking.Encoded
    ) -> Iterator[None]:
        """Offer vectors that a write has just made, so that catching up need not make them."""
        self._staged[memory, version] = (owner, encoded)
        try:
            yield
        finally:
            self._staged.pop((memory, version), None)

    def remove_owner(self, owner: str) -> int:
        """Drop an erased subject's points, after any that were still on their way in."""
        return self._change(owner, lambda core: core.remove_scope(owner))

    def remove_memories(self, owner: str, ids: Sequence[str]) -> None:
        """The same for memories whose removal has committed."""
        self._change(owner, lambda core: core.remove(owner, ids))

    def vacuum(self, owners: Sequence[str]) -> None:
        self.core.vacuum(owners)

    def preload(self) -> None:  # noqa: B027 - a server keeps its own data loaded
        """Load now what the first searches would have to."""

    def backlog(self) -> int:
        """How many committed changes the core is not known to hold."""
        return self._count_after(self.applied)

    def _count_after(self, mark: int) -> int:
        query = sa.select(sa.func.count()).select_from(memories).where(_AFTER)
        with self._store.ledger.read() as connection:
            return connection.scalar(query, {"name": self.name, "mark": mark}) or 0

    def is_empty(self) -> bool:
        with self._store.ledger.read() as connection:
            return not connection.scalar(sa.select(sa.exists().where(memories.c.core == self.name)))

    def _current(self, ids: Collection[str]) -> list[Row]:
        with self._store.ledger.read() as connection:
            return _current(connection, ids)

    def _batches(self, rows: Sequence[Row]) -> Iterator[list[Change]]:
        """What the core needs for these rows. This is the slow part, so hold no owner's lock."""
        encoded = self._encoded([row for row in rows if row.state == catalogue.LIVE])
        batch = [Change(row, ()) for row in rows if row.state != catalogue.LIVE]
        size = 0
        for row, owner, one in encoded:
            if batch and size + len(one.terms) > _POINTS_A_BATCH:
                yield batch
                batch, size = [], 0
            batch.append(Change(row, _points(row, owner, one)))
            size += len(one.terms)
        if batch:
            yield batch

    def _encoded(self, live: Sequence[Row]) -> list[tuple[Row, Owner, ranking.Encoded]]:
        ready, unstaged, records = [], [], []
        for row in live:
            if staged := self._staged.get((row.id, row.version)):
                ready.append((row, *staged))
            else:
                unstaged.append(row.id)
        if not unstaged:
            return ready
        # The snapshot ends before the model runs: it would keep a purge from emptying the log.
        with self._store.ledger.snapshot() as connection:
            for row in _current(connection, unstaged):
                owner = self._store.keys.owner(row.tenant, row.owner)
                if owner and row.state == catalogue.LIVE:
                    with suppress(Stale):  # erased, and about to be shredded
                        records += catalogue.records(self._store, connection, owner, [row])
        encoded = encode(self._encoder, [record.masked for record in records])
        return ready + [(r.row, r.owner, e) for r, e in zip(records, encoded, strict=True)]

    def _apply(self, core: Core, changes: Sequence[Change]) -> None:
        """Under their owners' locks. A row that has changed again is left to its later entry."""
        now = {row.id: row.entry for row in self._current([row.id for row, _ in changes])}
        changes = [change for change in changes if now.get(change.row.id) == change.row.entry]
        if points := [point for change in changes for point in change.points]:
            core.put(points)
        gone = sorted((row.owner, row.id) for row, _ in changes if row.state != catalogue.LIVE)
        for owner, pairs in groupby(gone, key=lambda pair: pair[0]):
            core.remove(owner, [memory for _, memory in pairs])

    def _warn(self, error: Exception) -> None:
        _log.warning("The %s core is behind: %s", self.name, error)
