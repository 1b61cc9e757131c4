"""A core made of embedded shards: locking, crash safety and vacuum, the same for both engines."""

import secrets
import shutil
import threading
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import filelock

from twincore.storage.cores import _state
from twincore.storage.cores._shard import Seal, Shard, engine_errors
from twincore.storage.cores._state import Saved, State
from twincore.storage.cores.contract import (
    Core,
    CoreError,
    Hits,
    Label,
    Point,
    Query,
    Search,
    memory_key,
)
from twincore.storage.cores.pacing import give_way, paced
from twincore.storage.files import make_private_directory

T = TypeVar("T")
_SPARE_BYTES = 4 * 2**20


@dataclass
class _Slot:
    """A shard, open or not. Take `changing` before `engine`."""

    name: str
    directory: str | None = None
    seal: Seal | None = None
    shard: Shard | None = None
    dirty: bool = False
    # Held for a change or a whole scan; searches do not take it, so they run during a vacuum.
    changing: threading.Lock = field(default_factory=threading.Lock)
    # Held for one engine call.
    engine: threading.Lock = field(default_factory=threading.Lock)


class EmbeddedCore(Core):
    """Shards are created on first write and opened on first use."""

    # An engine holds the GIL while it works, so a long put goes in steps of a few milliseconds.
    _points_a_step = 16

    @abstractmethod
    def _shard_name(self, scope: str) -> str: ...

    @abstractmethod
    def _shard_type(self) -> type[Shard]: ...

    def __init__(self, path: Path | str, dimension: int) -> None:
        self._root, self._dimension = Path(path).absolute(), dimension
        self._state = State(dimension)
        self._slots: dict[str, _Slot] = {}
        self._closed = False
        # Whether it is known to have lost points. Only `clear` makes it sound again.
        self.is_damaged = False
        # Held by whatever writes the state file, before any slot's lock.
        self._upkeep = threading.Lock()
        # With its write-ahead log off, Qdrant does not lock its directory.
        self._owner = filelock.FileLock(self._root / _state.LOCK_FILE, thread_local=False)
        with engine_errors("open"):
            self._own_directory()
            try:
                self._recover()
            except BaseException:
                self._owner.release()
                raise

    @property
    def watermark(self) -> int:
        return -1 if self.is_damaged else self._state.watermark

    def check_files(self) -> None:
        """Notice what has been deleted from under the open engines, which would carry on."""
        with engine_errors("check its files"), self._upkeep:
            self._check_open()
            shards = [slot.directory for slot in list(self._slots.values()) if slot.directory]
            if not all((self._root / name).is_dir() for name in (".", *shards)):
                self._note_damage()
            elif not self.is_damaged:
                self._own_directory()
                if self._state != State(self._dimension) and not _state.exists(self._root):
                    self._save(self._state)

    def open_shards(self) -> None:
        """Spare the first searches the wait. Qdrant builds its keyword index as a shard opens."""
        for slot in list(self._slots.values()):
            with engine_errors("open a shard"), slot.engine:
                self._load(slot)

    def put(self, points: Sequence[Point]) -> None:
        by_scope: defaultdict[str, list[Point]] = defaultdict(list)
        for page in paced(points, self._points_a_step):
            self._check_points(page)
            for point in page:
                by_scope[point.scope].append(point)
        with engine_errors("store points"):
            self._check_room(len(points))
            for scope, group in by_scope.items():
                slot, replaced = self._slot(scope), set[int]()
                for page in paced(group, self._points_a_step):
                    keys = {point.key for point in page} - replaced
                    replaced |= keys
                    with slot.changing, slot.engine:
                        shard = self._load(slot) or self._create(slot)
                        slot.dirty = True
                        if keys:
                            shard.delete(scope, list(keys))
                        shard.add(page)

    def remove(self, scope: str, memories: Sequence[str]) -> None:
        # An engine reads an empty filter as "everything".
        if memories:
            self._delete(scope, [memory_key(memory) for memory in memories])

    def remove_scope(self, scope: str) -> int:
        return self._delete(scope, None)

    def vacuum(self, scopes: Sequence[str]) -> None:
        for slot in {slot.name: slot for slot in map(self._slot, scopes)}.values():
            with engine_errors("vacuum"), self._upkeep, slot.changing:
                self._rewrite(slot)

    def flush(self, watermark: int) -> None:
        with engine_errors("flush"), self._upkeep:
            self._check_open()
            self._flush(watermark)

    def inventory(self) -> Iterator[Label]:
        self._check_open()
        for slot in list(self._slots.values()):
            with engine_errors("list its points"), slot.changing:
                with slot.engine:
                    shard = self._load(slot)
                pages = list(_paged(slot, shard.labels())) if shard else []
            for page in pages:
                for scope, memory, version in page:
                    # No search or erasure would ever reach a point in the wrong shard.
                    yield scope, memory, version if self._shard_name(scope) == slot.name else -1

    def points(self, scope: str) -> list[Point]:
        slot = self._slot(scope)
        with engine_errors("read its points"), slot.changing:
            with slot.engine:
                shard = self._load(slot)
            return (
                [point for page in _paged(slot, shard.points(scope)) for point in page]
                if shard
                else []
            )

    def clear(self) -> None:
        with engine_errors("clear"), self._upkeep:
            self._check_open()
            self._own_directory()
            self._empty()

    def close(self) -> None:
        with engine_errors("close"), self._upkeep:
            if self._closed:
                return
            self._closed = True
            try:
                if not self.is_damaged:
                    self._flush(self.watermark, closing=True)
            finally:
                for slot in list(self._slots.values()):
                    with slot.changing, slot.engine:
                        _abandon(slot.shard)
                        slot.shard = None
                self._owner.release()

    def _search(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        slot = self._slot(search.scope)
        with engine_errors("search"), slot.engine:
            shard = self._load(slot)
            if shard is None or not queries:
                return [Hits.of() for _ in queries]
            return shard.search(search, queries)

    def _own_directory(self) -> None:
        """A lock on a file that has been deleted keeps nobody out, so it is taken again."""
        if self._owner.is_locked and (self._root / _state.LOCK_FILE).exists():
            return
        self._owner.release()
        make_private_directory(self._root)
        try:
            self._owner.acquire(blocking=False)
        except filelock.Timeout:
            raise CoreError("the core's directory is already in use") from None

    def _recover(self) -> None:
        state = _state.read(self._root, self._dimension)
        if state is None:
            _state.forget(self._root)
            _state.sweep(self._root, ())
            return
        self._state = state
        _state.sweep(self._root, {saved.directory for saved in state.shards.values()})
        for name, saved in state.shards.items():
            slot = self._slots[name] = _Slot(name, saved.directory, saved.seal)
            # Files untouched since they were flushed need no check. Any others are opened now,
            # while damage can still be reported through the watermark.
            if _state.signature(self._root / saved.directory) != saved.signature:
                try:
                    self._load(slot)
                except CoreError:
                    self._empty()
                    return

    def _empty(self) -> None:
        _state.forget(self._root)
        self._state = State(self._dimension)
        for slot in list(self._slots.values()):
            with slot.changing, slot.engine:
                _abandon(slot.shard)
                slot.directory, slot.seal, slot.shard, slot.dirty = None, None, None, False
                _state.sweep(self._root, (), slot.name)
        self.is_damaged = False

    def _flush(self, watermark: int, *, closing: bool = False) -> None:
        if self.is_damaged:
            raise CoreError("the core is damaged, and must be rebuilt")
        slots = [s for s in list(self._slots.values()) if s.dirty or (closing and s.shard)]
        if not slots and watermark == self.watermark:
            return
        shards = dict(self._state.shards)
        if slots:
            self._check_room(0)
            _state.write(self._root, replace(self._state, torn=True))
        for slot in slots:
            with slot.changing, slot.engine:
                if slot.shard is None or slot.directory is None:
                    continue
                self._require_directory(slot.directory)
                if slot.dirty or slot.seal is None:
                    slot.seal = slot.shard.flush()
                if closing:
                    slot.shard.close()
                    slot.shard = None
                shards[slot.name] = self._saved(slot.directory, slot.seal)
                slot.dirty = False
            # Kept even if a later shard fails, since this one will not be flushed again.
            self._state = replace(self._state, shards=dict(shards))
        self._save(replace(self._state, watermark=watermark))

    def _rewrite(self, slot: _Slot) -> None:
        """Copy a shard's live points to a new directory, and delete the old one.

        Both engines keep deleted data in places that their own clean-up skips, and Qdrant's
        holds the GIL throughout. A new directory never held the data, and is built in short steps.
        """
        with slot.engine:
            old = self._load(slot)
        shards = {name: saved for name, saved in self._state.shards.items() if name != slot.name}
        new = _Slot(slot.name)
        try:
            for page in _paged(slot, old.points()) if old else ():
                if page:
                    self._check_room(len(page))
                    (new.shard or self._create(new)).add(page)
            if new.shard and new.directory:
                new.seal = new.shard.flush()
                shards[slot.name] = self._saved(new.directory, new.seal)
            if old:
                self._save(replace(self._state, shards=shards))
        except BaseException:
            _abandon(new.shard)
            if new.directory:
                shutil.rmtree(self._root / new.directory, ignore_errors=True)
            raise
        with slot.engine:
            slot.directory, slot.seal, slot.shard = new.directory, new.seal, new.shard
            slot.dirty = False
        _abandon(old)
        # By name rather than by the old directory, to catch what a failed vacuum left too.
        _state.sweep(self._root, [new.directory or ""], slot.name)

    def _delete(self, scope: str, keys: Sequence[int] | None) -> int:
        slot = self._slot(scope)
        with engine_errors("remove points"), slot.changing, slot.engine:
            shard = self._load(slot)
            if shard is None:
                return 0
            was_dirty, slot.dirty = slot.dirty, True
            deleted = shard.delete(scope, keys)
            slot.dirty = was_dirty or deleted > 0
            return deleted

    def _slot(self, scope: str) -> _Slot:
        name = self._shard_name(scope)
        return self._slots.get(name) or self._slots.setdefault(name, _Slot(name))

    def _load(self, slot: _Slot) -> Shard | None:
        self._check_open()
        if slot.directory is None:
            return None
        self._require_directory(slot.directory)
        if slot.shard is None:
            try:
                with engine_errors("open a shard"):
                    path = self._root / slot.directory
                    slot.shard = self._shard_type()(path, self._dimension, slot.seal)
            except CoreError:
                self._note_damage()
                raise
        return slot.shard

    def _require_directory(self, directory: str) -> None:
        if not (self._root / directory).is_dir():
            self._note_damage()
            raise CoreError("a shard has lost its directory")

    def _note_damage(self) -> None:
        self.is_damaged = True
        _state.forget(self._root)

    def _create(self, slot: _Slot) -> Shard:
        directory = f"shard-{slot.name}-{secrets.token_hex(4)}"
        (self._root / directory).mkdir()
        try:
            slot.shard = self._shard_type()(self._root / directory, self._dimension, None)
        except BaseException:
            shutil.rmtree(self._root / directory, ignore_errors=True)
            raise
        slot.directory = directory
        return slot.shard

    def _saved(self, directory: str, seal: Seal) -> Saved:
        return Saved(directory, seal, _state.signature(self._root / directory))

    def _save(self, state: State) -> None:
        _state.write(self._root, state)
        self._state = state
        if self.is_damaged:
            _state.forget(self._root)

    def _check_room(self, points: int) -> None:
        """Qdrant writes through sparse mapped files, so on a full disk it dies of SIGBUS."""
        needed = _SPARE_BYTES + points * (4 * self._dimension + 4096)
        if shutil.disk_usage(self._root).free < needed:
            raise CoreError("the core's disk is full")

    def _check_open(self) -> None:
        if self._closed:
            raise CoreError("the core is closed")


def _paged(slot: _Slot, pages: Iterator[T]) -> Iterator[T]:
    """Read pages, letting searches in between."""
    while True:
        with slot.engine:
            page = next(pages, None)
        if page is None:
            return
        yield page
        give_way()


def _abandon(shard: Shard | None) -> None:
    """Close a shard whose files no longer matter."""
    if shard is not None:
        with suppress(CoreError), engine_errors("close a shard"):
            shard.close()
