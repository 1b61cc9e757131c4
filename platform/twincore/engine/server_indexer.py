"""The indexer of a core on a server, which many processes fill at once.

Each write puts its own vectors, and the last change to arrive is always the current state.
Replay follows behind, fills in what a failed or killed writer left out, and moves the watermark.
"""

import logging
import math
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from twincore.engine.embedding import Embedder
from twincore.engine.indexer import STEP, Change, Indexer, Progress, is_embedder
from twincore.errors import Unavailable
from twincore.storage.cores._remote import CollectionGone, RemoteCore
from twincore.storage.cores.contract import Core, CoreError
from twincore.storage.cores.endpoint import Endpoint
from twincore.storage.postgres import Busy
from twincore.storage.server_store import ServerStore, server_of
from twincore.storage.tables.catalogue import Row
from twincore.storage.tables.properties import Property

T = TypeVar("T")
_log = logging.getLogger(__name__)

# Owners share this many locks, since PostgreSQL's table of locks is of a fixed size.
_LOCKS = 256


def behind_property(name: str) -> Property[int]:
    """The size of the ledger when this core was last found wanting."""
    return Property(f"{name}_core_behind", int)


def open_core(store: ServerStore, name: str, dimension: int) -> RemoteCore:
    server = server_of(store.settings)
    collection, seconds = f"twincore_{store.manifest.deployment}", server.core_timeout_seconds
    if name == "user":
        from twincore.storage.cores.qdrant_server import QdrantServer

        at = Endpoint(server.qdrant_url, collection, server.qdrant_key, server.qdrant_ca, seconds)
        return QdrantServer(at, dimension)
    from twincore.storage.cores.milvus_server import MilvusServer

    at = Endpoint(server.milvus_url, collection, server.milvus_token, server.milvus_ca, seconds)
    return MilvusServer(at, dimension)


class ServerIndexer(Indexer):
    _store: ServerStore
    applied: int = -1

    def __init__(self, store: ServerStore, name: str, encoder: Embedder) -> None:
        super().__init__(store, name, encoder)
        self._core = open_core(store, name, encoder.dimension)
        self.residue = self._core.residue
        self._whole = f"core {name}"
        self._replaying = f"replay {name}"
        self._wanting = behind_property(name)
        # A copy of the core's own watermark, for the metrics.
        self._replayed = Property(f"{name}_core_replayed", int)

    @property
    def core(self) -> Core:
        return self._core

    @property
    def behind(self) -> bool:
        return self._store.get(self._wanting) is not None

    def is_ready(self) -> bool:
        self._core.ping()
        return not self.behind

    def backlog(self) -> int:
        replayed = self._store.get(self._replayed)
        return self._count_after(-1 if replayed is None else replayed)

    def index(self, ids: Sequence[str], seconds: float) -> bool:
        try:
            rows = self._current(ids)
            self._surviving_loss(partial(self._level, rows, seconds, fresh=True))
        except (CoreError, Unavailable) as error:
            self._warn(error)
            with suppress(Unavailable):
                self._fall_behind()
            return False
        return True

    def _level(self, rows: Sequence[Row], seconds: float | None, *, fresh: bool = False) -> None:
        """With `fresh`, what this process has staged is taken to be absent from the core."""
        staged = {r.id for r in rows if fresh and (r.id, r.version) in self._staged}
        missing = self._missing([r for r in rows if r.has_points and r.id not in staged])
        # Another process may be putting them now, and waiting is cheaper than the model.
        for owner in {row.owner for row in missing}:
            with self._owners_locked([owner], seconds):
                pass
        wanted = staged | {row.id for row in self._missing(missing)}
        for batch in self._batches([r for r in rows if not r.has_points or r.id in wanted]):
            with self._owners_locked({change.row.owner for change in batch}, seconds):
                self._apply(self._core, batch)

    def _apply(self, core: Core, changes: Sequence[Change]) -> None:
        if not is_embedder(self._store, self._encoder):
            raise CoreError("another process has changed the embedder")
        super()._apply(core, changes)

    def _missing(self, rows: Sequence[Row]) -> list[Row]:
        held = self._core.versions([r.id for r in rows], {r.id: r.owner for r in rows})
        return [row for row in rows if held.get(row.id) != row.version]

    def _change(self, owner: str, change: Callable[[Core], T]) -> T:
        def locked() -> T:
            with self._owners_locked([owner], None):
                return change(self._core)

        return self._surviving_loss(locked)

    def _surviving_loss(self, step: Callable[[], T]) -> T:
        try:
            return step()
        except CollectionGone:
            # Not beside a replay, whose next flush must find that its collection has gone.
            with self._store.ledger.locked([self._replaying], seconds=0):
                self._fall_behind()
                self.applied = self._core.watermark
        return step()

    @contextmanager
    def _owners_locked(self, owners: Collection[str], seconds: float | None) -> Iterator[None]:
        names = [f"{self._whole} {zlib.crc32(owner.encode()) % _LOCKS}" for owner in owners]
        with self._store.ledger.locked(names, shared=[self._whole], seconds=seconds):
            yield

    def _fall_behind(self) -> None:
        with self._store.ledger.write() as connection:
            self._wanting.set(connection, self._store.chain.head(connection).size)

    def replay(self) -> None:
        with suppress(Busy), self._store.ledger.locked([self._replaying], seconds=0):
            self._replay()

    def try_catch_up(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        try:
            with self._store.ledger.locked([self._replaying], seconds=seconds):
                return self._replay(deadline=deadline)
        except CoreError as error:
            self._warn(error)
        except Busy:
            pass
        return False

    def catch_up(self, progress: Progress | None = None) -> None:
        with self._store.ledger.locked([self._replaying]):
            self._replay(progress)

    def _replay(self, progress: Progress | None = None, deadline: float = math.inf) -> bool:
        """Level every row up to the ledger's present head, unless the deadline comes first."""
        store = self._store
        watermark = self._core.watermark
        last_move, size = self._last_move(), store.size()
        replayed = store.get(self._replayed)
        if watermark >= size:  # the ledger has been restored
            self._clear()
            watermark = -1
        elif replayed is not None and watermark < replayed:  # the core has gone back
            if not self.behind:
                self._fall_behind()
            self._level_moved(self._moved_after(watermark))
        if watermark < 0 and self.behind and not self.is_empty():
            _log.warning("The %s core is being rebuilt from the ledger.", self.name)
        self.applied, done = watermark, 0
        total = self._count_after(watermark) if progress else 0
        while True:
            if rows := self._rows_after(self.applied):
                self._level(rows, None)
                self._core.flush(rows[-1].entry)
                self.applied, done = rows[-1].entry, done + len(rows)
                if progress:
                    progress(min(done, total), total)
            if len(rows) < STEP or self.applied >= size:
                if 0 <= self.applied < last_move:
                    self._core.flush(last_move)
                    self.applied = last_move
                self._note_level(size, replayed)
                return True
            if time.monotonic() > deadline:
                return False

    def _note_level(self, size: int, replayed: int | None) -> None:
        if replayed == self.applied and not self.behind:
            return
        with self._store.ledger.write() as connection:
            self._replayed.set(connection, self.applied)
            # A put that failed after this pass began is for the next one.
            if (self._wanting.get(connection) or 0) <= max(size, self.applied + 1):
                if self.applied >= 0 and self._wanting.get(connection) is not None:
                    _log.warning("The %s core has caught up with the ledger.", self.name)
                self._wanting.set(connection, None)

    @contextmanager
    def paused(self) -> Iterator[Core]:
        with self._store.ledger.locked([self._replaying]):
            self._replay()
            yield self._core

    def _clear(self) -> None:
        self._fall_behind()
        with self._store.ledger.locked([self._whole]):
            self._core.clear()

    @contextmanager
    def emptied(self) -> Iterator[None]:
        ledger = self._store.ledger
        with ledger.locked([self._replaying]), ledger.locked([self._whole]):
            self._fall_behind()
            self._core.clear()
            yield

    def rebuild(self) -> None:
        with self.emptied():
            pass
        self.catch_up()

    def close(self) -> None:
        self._core.close()
