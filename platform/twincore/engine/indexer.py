"""Keeps a core level with the catalogue.

A write, a crash, a lost core and a new embedder all use the same step: apply the current state
of every row that changed after the core's watermark. A cold memory's state is to have no points.

Points are made with no lock held. Whoever then changes an owner's points holds that owner's lock
and reads the catalogue again under it. So a purge waits for no model, and what it has removed
cannot be put back.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple, TypeVar

from twincore.engine import cold, ranking
from twincore.engine.embedding import Embedder, Identity
from twincore.engine.parallel import spread
from twincore.schemas.kinds import Body
from twincore.storage.cores.contract import Core, Point, Scope
from twincore.storage.database import Residue, chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Stale, open_rows
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, tiers
from twincore.storage.tables.catalogue import Row
from twincore.storage.tables.properties import Property
from twincore.storage.versions import Version
from twincore_guard import Masked

T = TypeVar("T")
Progress = Callable[[int, int], None]

_log = logging.getLogger(__name__)
STEP = 64
# A memory with more points than this is put alone, so that only its own owner waits for it.
_POINTS_A_BATCH = 256


class Change(NamedTuple):
    """A row of the catalogue, and the points that it should have."""

    row: Row
    points: Sequence[Point]


EMBEDDER = Property("embedder", Identity)
# New at each reindex. Cold vectors are copied from a core, so they must not outlast its repair.
FILLING = Property("cores' filling", str)


def is_embedder(store: Store, encoder: Embedder) -> bool:
    """False once another process has moved the cores to another one."""
    return store.get(EMBEDDER) == encoder.identity


def scope_of(owner: Owner) -> Scope:
    return Scope(owner.id, owner.derive("core"))


def encode(encoder: Embedder, masked: Sequence[Masked]) -> list[ranking.Encoded]:
    """Raises `EmbedderDown`."""
    if encoder.encoder is None:  # waiting for an endpoint takes no turn at the models
        return ranking.encode(encoder, masked)
    return spread(partial(ranking.encode, encoder), masked)


class Indexer(ABC):
    """One core, and how far into the ledger it is."""

    # What a purge leaves in the core, for the receipt.
    residue: Residue = ()

    def __init__(self, store: Store, name: str, encoder: Embedder) -> None:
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
    def rebuild(self) -> None: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    def embedder_digest(self) -> str:
        """What sealed vectors must name to be put back."""
        return cold.embedder_digest(self._encoder.identity, self._store.get(FILLING) or "")

    @contextmanager
    def staging(self, version: Version[Body], encoded: ranking.Encoded) -> Iterator[None]:
        """Offer vectors that a write has just made, so that catching up need not make them."""
        self._staged[version.id, version.number] = (version.owner, encoded)
        try:
            yield
        finally:
            self._staged.pop((version.id, version.number), None)

    def remove_owner(self, owner: str) -> int:
        """Drop an erased subject's points, after any that were still on their way in."""
        return self._change(owner, lambda core: core.remove_scope(owner))

    def remove_memories(self, owner: str, ids: Sequence[str]) -> None:
        """The same for memories whose removal has committed."""
        self._change(owner, lambda core: core.remove(owner, ids))

    def level_owner(self, owner: str) -> bool:
        """Take a user's cold memories out of the core, and put in the others that it lacks.

        True if any may have been taken out, and so a vacuum is owed.
        """
        rows = self._store.ledger.query(catalogue.embedded, owner)
        sealed = self._store.ledger.query(tiers.with_vectors, owner)
        # One with sealed vectors is put whatever the core has, since a removal may be on its way.
        unsure = any(row.id not in sealed for row in rows)
        held = (
            cold.by_memory(self._change(owner, lambda core: core.points(owner))) if unsure else {}
        )
        wanted = [row for row in rows if row.id in sealed or (row.id, row.version) not in held]
        for some in chunks(wanted, _POINTS_A_BATCH):
            for batch in self._batches(some):
                self._change(owner, partial(self._apply, changes=batch))
        return not all(row.has_points for row in rows)

    def _level_moved(self, owners: Sequence[str]) -> None:
        """For a core that is older than these users' last moves between tiers."""
        if emptied := [owner for owner in owners if self.level_owner(owner)]:
            self.vacuum(emptied)

    def _moved_after(self, entry: int) -> list[str]:
        """An empty core has missed no move, since all its rows are replayed as they now stand."""
        has_moves = self.name == "user" and entry >= 0
        return self._store.ledger.query(tiers.moved_after, entry) if has_moves else []

    def _last_move(self) -> int:
        """A replay that began after it goes at least this far, so the watermark tells of it."""
        return self._store.ledger.query(tiers.last_move) if self.name == "user" else -1

    def vacuum(self, owners: Sequence[str]) -> None:
        self.core.vacuum(owners)

    def preload(self) -> None:  # noqa: B027 - a server keeps its own data loaded
        """Load now what the first searches would have to."""

    def flush(self) -> None:  # noqa: B027 - a server logs each change before it answers
        """Make what the core holds durable."""

    def may_hold_points(self) -> bool:
        return True

    def backlog(self) -> int:
        """How many committed changes the core is not known to hold."""
        return self._count_after(self.applied)

    def _count_after(self, entry: int) -> int:
        return self._store.ledger.query(catalogue.count_changed, self.name, entry)

    def _rows_after(self, entry: int, most: int = STEP) -> list[Row]:
        return self._store.ledger.query(catalogue.changed_in_core, self.name, entry, most)

    def is_empty(self) -> bool:
        return not self._rows_after(-1, 1)

    def _current(self, ids: Collection[str]) -> list[Row]:
        return self._store.ledger.query(catalogue.to_index, ids)

    def _batches(self, rows: Sequence[Row]) -> Iterator[list[Change]]:
        """What the core needs for these rows. This is the slow part, so hold no owner's lock."""
        batch = [Change(row, ()) for row in rows if not row.has_points]
        size = 0
        for change in self._changes([row for row in rows if row.has_points]):
            if batch and size + len(change.points) > _POINTS_A_BATCH:
                yield batch
                batch, size = [], 0
            batch.append(change)
            size += len(change.points)
        if batch:
            yield batch

    def _changes(self, live: Sequence[Row]) -> Iterator[Change]:
        woken = dict(self._unsealed([r for r in live if (r.id, r.version) not in self._staged]))
        yield from woken.values()
        for row, owner, one in self._encoded([row for row in live if row.id not in woken]):
            yield Change(row, ranking.points(scope_of(owner), row.id, row.version, one))

    def _unsealed(self, live: Sequence[Row]) -> Iterator[tuple[str, Change]]:
        """Those whose vectors were kept when they went cold, and are this embedder's."""
        ids = [row.id for row in live if self.name == "user"]
        kept = self._store.ledger.query(tiers.vectors, ids) if ids else {}
        owner_of, digest = cache(self._store.keys.subject), cache(self.embedder_digest)
        for row in live:
            vectors = kept.get(row.id)
            if vectors and vectors.embedder == digest():
                owner = owner_of(row.owner)
                if points := owner and cold.unseal(owner, row, vectors):
                    yield row.id, Change(row, points)

    def _encoded(self, live: Sequence[Row]) -> list[tuple[Row, Owner, ranking.Encoded]]:
        ready, unstaged, records = [], [], []
        for row in live:
            staged = self._staged.get((row.id, row.version))
            if staged and staged[0].id == row.owner:  # unless a merge has moved it since
                ready.append((row, *staged))
            else:
                unstaged.append(row.id)
        if not unstaged:
            return ready
        # The snapshot ends before the model runs: it would keep a purge from emptying the log.
        with self._store.ledger.snapshot() as connection:
            for row in catalogue.to_index(connection, unstaged):
                owner = self._store.keys.owner(row.tenant, row.owner)
                if owner and row.has_points:
                    with suppress(Stale):  # erased, and about to be shredded
                        records += open_rows(self._store, connection, owner, [row], Body)
        encoded = encode(self._encoder, [record.masked for record in records])
        return ready + [(r.row, r.owner, e) for r, e in zip(records, encoded, strict=True)]

    def _apply(self, core: Core, changes: Sequence[Change]) -> None:
        """Under their owners' locks. A row that has changed again is left to that change."""
        now = {(r.id, r.entry, r.core) for r in self._current([row.id for row, _ in changes])}
        changes = [one for one in changes if (one.row.id, one.row.entry, one.row.core) in now]
        if points := [point for change in changes for point in change.points]:
            core.put(points)
        gone = sorted((row.owner, row.id) for row, _ in changes if not row.has_points)
        for owner, pairs in groupby(gone, key=lambda pair: pair[0]):
            core.remove(owner, [memory for _, memory in pairs])

    def _warn(self, error: Exception) -> None:
        _log.warning("The %s core is behind: %s", self.name, error)
