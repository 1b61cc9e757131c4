"""The feed of a core on a server, which many processes fill at once.

Each write puts its own vectors, and the last change to arrive is always the current state.
Replay follows behind, fills in what a failed or killed writer left out, and moves the mark.
"""

import math
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import twincore_encoders
from twincore.cores._remote import CollectionGone, RemoteCore
from twincore.cores.contract import Core, CoreError
from twincore.cores.endpoint import Endpoint
from twincore.errors import Unavailable
from twincore.memory.catalogue import LIVE, Row
from twincore.memory.feed import NEXT_ROWS, STEP, Feed, Progress
from twincore.storage.postgres import Busy
from twincore.storage.server_store import ServerStore, server_of
from twincore.storage.store import read_mark, set_mark

T = TypeVar("T")

# Owners share this many locks, since PostgreSQL's table of locks is of a fixed size.
_LOCKS = 256


def behind_mark(name: str) -> str:
    return f"{name}_core_behind"


def open_core(store: ServerStore, name: str, dimension: int) -> RemoteCore:
    server = server_of(store.settings)
    collection, seconds = f"twincore_{store.manifest.deployment}", server.core_timeout_seconds
    if name == "user":
        from twincore.cores.qdrant_server import QdrantServer

        at = Endpoint(server.qdrant_url, collection, server.qdrant_key, server.qdrant_ca, seconds)
        return QdrantServer(at, dimension)
    from twincore.cores.milvus_server import MilvusServer

    at = Endpoint(server.milvus_url, collection, server.milvus_token, server.milvus_ca, seconds)
    return MilvusServer(at, dimension)


class ServerFeed(Feed):
    _store: ServerStore

    def __init__(self, store: ServerStore, name: str, encoder: twincore_encoders.Encoder) -> None:
        super().__init__(store, name, encoder)
        self._core = open_core(store, name, encoder.dimension)
        self.residue = self._core.residue
        self._applied = -1
        self._whole = f"core {name}"
        self._replaying = f"replay {name}"
        # Two marks in the ledger's database. The first is the ledger's size when the core was
        # last found wanting, and the second a copy of the core's own mark, for the metrics.
        self._wanting, self._replayed = behind_mark(name), f"{name}_core_replayed"

    @property
    def core(self) -> Core:
        return self._core

    @property
    def applied(self) -> int:
        return self._applied

    @property
    def behind(self) -> bool:
        return self._store.mark(self._wanting) is not None

    def is_ready(self) -> bool:
        self._core.ping()
        return not self.behind

    def backlog(self) -> int:
        replayed = self._store.mark(self._replayed)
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
        missing = self._missing([r for r in rows if r.state == LIVE and r.id not in staged])
        # Another process may be putting them now, and waiting is cheaper than the model.
        for owner in {row.owner for row in missing}:
            with self._owners_locked([owner], seconds):
                pass
        wanted = staged | {row.id for row in self._missing(missing)}
        for batch in self._batches([r for r in rows if r.state != LIVE or r.id in wanted]):
            with self._owners_locked({change.row.owner for change in batch}, seconds):
                self._require_embedder()
                self._apply(self._core, batch)

    def _missing(self, rows: Sequence[Row]) -> list[Row]:
        held = self._core.versions([row.id for row in rows])
        return [row for row in rows if held.get(row.id) != row.version]

    def _require_embedder(self) -> None:
        if (self._store.mark("embedder") or {}).get("fingerprint") != self._encoder.fingerprint:
            raise CoreError("another process has changed the embedder")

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
                self._applied = self._core.mark
        return step()

    @contextmanager
    def _owners_locked(self, owners: Collection[str], seconds: float | None) -> Iterator[None]:
        names = [f"{self._whole} {zlib.crc32(owner.encode()) % _LOCKS}" for owner in owners]
        with self._store.ledger.locked(names, shared=[self._whole], seconds=seconds):
            yield

    def _fall_behind(self) -> None:
        with self._store.ledger.write() as connection:
            set_mark(connection, self._wanting, self._store.chain.head(connection).size)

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
        mark = self._core.mark
        with store.ledger.read() as connection:
            size = store.chain.head(connection).size
        replayed = store.mark(self._replayed)
        if mark >= size:  # the ledger has been restored
            self._clear()
            mark = -1
        elif replayed is not None and mark < replayed and not self.behind:
            self._fall_behind()
        self._applied, done = mark, 0
        total = self._count_after(mark) if progress else 0
        while True:
            with store.ledger.read() as connection:
                after = {"name": self.name, "mark": self.applied}
                rows = connection.execute(NEXT_ROWS, after).all()
            if rows:
                self._level(rows, None)
                self._core.flush(rows[-1].entry)
                self._applied, done = rows[-1].entry, done + len(rows)
                if progress:
                    progress(min(done, total), total)
            if len(rows) < STEP or self.applied >= size:
                self._note_level(size, replayed)
                return True
            if time.monotonic() > deadline:
                return False

    def _note_level(self, size: int, replayed: int | None) -> None:
        if replayed == self.applied and not self.behind:
            return
        with self._store.ledger.write() as connection:
            set_mark(connection, self._replayed, self.applied)
            # A put that failed after this pass began is for the next one.
            if (read_mark(connection, self._wanting) or 0) <= max(size, self.applied + 1):
                set_mark(connection, self._wanting, None)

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

    def rebuild(self, progress: Progress | None = None) -> None:
        with self.emptied():
            pass
        self.catch_up(progress)

    def flush(self) -> None:
        """A server logs each change before it answers, and replay moves the mark."""

    def may_hold_points(self) -> bool:
        return True

    def close(self) -> None:
        self._core.close()
