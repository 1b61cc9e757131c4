"""The indexer of an embedded core, which one process owns.

Each write puts its own vectors, so none waits for another's. Replay follows in the ledger's
order, and fills in what is missing.
"""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby, takewhile
from operator import attrgetter
from typing import TypeVar

from twincore.engine.embedding import Embedder
from twincore.engine.indexer import STEP, Change, Indexer, Progress
from twincore.engine.locks import NamedLocks
from twincore.errors import Unavailable
from twincore.storage.cores._embedded import EmbeddedCore
from twincore.storage.cores.contract import Core, CoreError
from twincore.storage.directory import CORES
from twincore.storage.store import Store
from twincore.storage.tables.catalogue import Row

T = TypeVar("T")
_log = logging.getLogger(__name__)

# The ledger makes a write durable; a flush only shortens the replay after a crash. It holds up
# every request for tens of milliseconds a shard, so it is rare.
_FLUSH_SECONDS = 30


class _Position:
    """What the core holds. Emptying it makes a new one, so work begun before counts for nothing."""

    def __init__(self, applied: int = -1, moved: Sequence[str] = ()) -> None:
        self.applied = applied
        # Users whose move between tiers a crash may have undone. `applied` waits for them.
        self.moved = moved
        self._lock = threading.Lock()
        # The entry of each memory that went in before an earlier one.
        self._ahead: dict[str, int] = {}
        # How many times a change was left out, and how many of those have been made good.
        self.lapses, self.made_good = 1, 0

    def holds(self, row: Row) -> bool:
        with self._lock:
            return row.entry <= self.applied or self._ahead.get(row.id) == row.entry

    def add(self, rows: Sequence[Row]) -> None:
        with self._lock:
            for row in rows:
                self._ahead[row.id] = max(row.entry, self._ahead.get(row.id, -1))

    def advance(self, entry: int) -> None:
        with self._lock:
            self.applied = max(self.applied, entry)
            self._ahead = {memory: at for memory, at in self._ahead.items() if at > self.applied}

    def lapse(self) -> None:
        with self._lock:
            self.lapses += 1

    def make_good(self, lapses: int) -> None:
        with self._lock:
            self.made_good = max(self.made_good, lapses)


class EmbeddedIndexer(Indexer):
    def __init__(self, store: Store, name: str, encoder: Embedder) -> None:
        super().__init__(store, name, encoder)
        self._path = store.settings.data / CORES[name]
        # Held while the model runs, so neither a write nor a purge may wait for it.
        self._replaying = threading.RLock()
        # Held to open, empty, flush or close the core.
        self._upkeep = threading.RLock()
        self._owners = NamedLocks()
        self._core: EmbeddedCore | None = None
        self._position = _Position()
        self._flush_due = 0.0
        self._closed = False
        # Set once something has asked for the core. Until then its engine is not even loaded.
        self._is_wanted = False

    @property
    def core(self) -> EmbeddedCore:
        if core := self._core:
            return core
        with self._upkeep:
            self._core = self._core or self._open()
            return self._core

    def _open(self) -> EmbeddedCore:
        if self._closed:
            raise CoreError(f"The {self.name} core is closed.")
        self._is_wanted = True
        core: EmbeddedCore
        if self.name == "user":
            from twincore.storage.cores.qdrant import QdrantCore

            core = QdrantCore(self._path, self._encoder.dimension)
        else:
            from twincore.storage.cores.milvus import MilvusCore

            core = MilvusCore(self._path, self._encoder.dimension)
        if core.watermark >= self._store.size():
            core.clear()
        self._position = _Position(core.watermark, self._moved_after(core.watermark))
        return core

    @property
    def applied(self) -> int:
        return self._position.applied

    @property
    def behind(self) -> bool:
        core, position = self._core, self._position
        return core is None or core.is_damaged or position.made_good < position.lapses

    def is_ready(self) -> bool:
        return not self.behind or self.is_empty()

    def index(self, ids: Sequence[str], seconds: float) -> bool:
        try:
            with self._lapsing():
                self._level(self._current(ids))
                self._advance()
        except (CoreError, Unavailable) as error:
            self._warn(error)
            return False
        return True

    @contextmanager
    def _lapsing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._position.lapse()
            raise

    def _level(self, rows: Sequence[Row]) -> None:
        owner_of = attrgetter("row.owner")
        _ = self.core  # its position is known once it is open
        for batch in self._batches([row for row in rows if not self._position.holds(row)]):
            for owner, changes in groupby(sorted(batch, key=owner_of), key=owner_of):
                self._change(owner, partial(self._put, list(changes)))

    def _put(self, changes: Sequence[Change], core: Core) -> None:
        position = self._position
        if changes := [change for change in changes if not position.holds(change.row)]:
            self._apply(core, changes)
            position.add([change.row for change in changes])

    def _advance(self) -> None:
        """Move past what the writes have put, as far as the first change that is missing."""
        position = self._position
        lapses = position.lapses
        while not position.moved:
            rows = self._rows_after(position.applied)
            if held := list(takewhile(position.holds, rows)):
                position.advance(held[-1].entry)
            if len(held) < len(rows):
                return
            if len(rows) < STEP:
                position.make_good(lapses)
                return

    def _change(self, owner: str, change: Callable[[Core], T]) -> T:
        with self._owners.hold([owner]):
            return self._surviving_loss(change)

    def vacuum(self, owners: Sequence[str]) -> None:
        self._surviving_loss(lambda core: core.vacuum(owners))

    def _surviving_loss(self, step: Callable[[Core], T]) -> T:
        core, position = self.core, self._position
        try:
            return step(core)
        except CoreError:
            self._clear_if_damaged()
            if self._position is position:
                raise
        return step(core)

    def _clear_if_damaged(self) -> None:
        with self._upkeep:
            self.core.check_files()
            if self.core.is_damaged:
                self._clear()

    def preload(self) -> None:
        if self._core:
            self._core.open_shards()

    def replay(self) -> None:
        if self._is_wanted and self.try_catch_up(1) and time.monotonic() >= self._flush_due:
            self.flush()
            self._flush_due = time.monotonic() + _FLUSH_SECONDS

    def try_catch_up(self, seconds: float) -> bool:
        if not self._replaying.acquire(timeout=seconds):
            return False
        try:
            self.catch_up()
        except CoreError as error:
            self._warn(error)
        finally:
            self._replaying.release()
        return not self.behind

    def catch_up(self, progress: Progress | None = None) -> None:
        with self._replaying, self._lapsing():
            self._clear_if_damaged()
            if is_rebuild := self.applied < 0 and not self.is_empty():
                _log.warning("The %s core is being rebuilt from the ledger.", self.name)
            # If the core is emptied meanwhile, the replay starts again.
            while not self._replay(self._position, progress):
                pass
            if is_rebuild:
                _log.warning("The %s core has caught up with the ledger.", self.name)

    def _replay(self, position: _Position, progress: Progress | None) -> bool:
        lapses, last_move = position.lapses, self._last_move()
        self._level_moved(position.moved)
        position.moved = ()
        total, done = (self.backlog() if progress else 0), 0
        while self._position is position:
            if rows := self._rows_after(position.applied):
                self._level(rows)
                position.advance(rows[-1].entry)
                done += len(rows)
                if progress:
                    progress(min(done, total), total)
            if len(rows) < STEP:
                position.advance(last_move)
                position.make_good(lapses)
                break
        return self._position is position

    @contextmanager
    def paused(self) -> Iterator[Core]:
        with self._replaying:
            self.catch_up()
            yield self.core

    @contextmanager
    def emptied(self) -> Iterator[None]:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._path)
        yield

    def rebuild(self) -> None:
        with self._replaying:
            self._clear()
            self.catch_up()
            self.flush()

    def _clear(self) -> None:
        with self._upkeep:
            core = self.core
            self._position.lapse()
            try:
                core.clear()
            finally:
                self._position = _Position()

    def flush(self) -> None:
        with self._upkeep:
            if self._core is not None and self._core.watermark != self.applied:
                self._core.flush(self.applied)

    def may_hold_points(self) -> bool:
        return self._path.exists()

    def close(self) -> None:
        with self._upkeep:
            core, self._closed = self._core, True
            if core is not None:
                # What is not flushed is replayed at the next start.
                with suppress(CoreError):
                    self.flush()
                with suppress(CoreError):
                    core.close()
            self._core = None
