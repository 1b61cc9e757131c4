"""A core that is one collection on a server: retries and the mark, the same for both engines."""

import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from twincore.cores import _checks
from twincore.cores._shard import Label
from twincore.cores.contract import CoreError, Hits, Point, memory_key
from twincore.cores.endpoint import Endpoint

T = TypeVar("T")

# Two reserved points, above every passage's id, so that the mark is lost with the collection.
ORIGIN, MARK = 2**63 - 2, 2**63 - 3
# Milvus's limit on a search.
MAX_HITS = 16384
MAX_ID_BYTES = 256
PAGE = 1024
_POINTS_A_CALL = 256
_QUERIES_A_CALL = 32
_PAUSES = (0.05, 0.25)


class CollectionGone(CoreError):
    """The collection was dropped. Reading the mark creates it again."""


class Note(NamedTuple):
    """A mark, and the random name of the collection's life that it belongs to."""

    origin: str
    mark: int


class Failure(NamedTuple):
    """Why a call failed, in the adapter's own words: the server's may quote a vector."""

    cause: str
    may_pass: bool = False


class RemoteCore(ABC):
    """Implements `Core` for many processes at once. It connects on first use.

    Changes to one memory must not overlap: the last to arrive wins, whatever its version.
    """

    server: ClassVar[str]
    # What a purge leaves on the server, for the receipt: the store, what, and why.
    residue: ClassVar[tuple[tuple[str, str, str], ...]]

    def __init__(self, endpoint: Endpoint, dimension: int) -> None:
        self._endpoint, self._name, self._dimension = endpoint, endpoint.name, dimension
        self._preparing = threading.Lock()
        self._ready = self._closed = False
        # What the caller was last told, and so what its next flush builds on.
        self._seen: Note | None = None

    @property
    def mark(self) -> int:
        """Asks the server. A lost collection is created again here, and reads as -1."""
        self._seen = self._call("read its mark", self._current, create=True)
        return self._seen.mark

    def ping(self) -> None:
        """Raise unless the collection answers. Unlike `mark`, this accepts no loss."""
        self._call("answer", self._notes)

    def put(self, points: Sequence[Point]) -> None:
        _checks.points(points, self._dimension)
        for point in points:
            _check_ids(point.scope, point.memory)
        # Milvus refuses a batch that names one id twice.
        distinct = sorted({point.id: point for point in points}.values(), key=lambda p: p.id)
        # New passages go in before old ones leave, so a replay never hides a memory from a search.
        # A memory's first passage goes in last, which tells `versions` that the rest are there.
        for part in ([p for p in distinct if p.passage], [p for p in distinct if not p.passage]):
            for page in _pages(part, _POINTS_A_CALL):
                self._call("store points", partial(self._upsert, page))
        memories = [list(group) for _, group in groupby(distinct, key=lambda p: p.key)]
        for some in _pages(memories, _POINTS_A_CALL):
            keys, kept = [group[0].key for group in some], [p.id for group in some for p in group]
            self._call("store points", partial(self._trim, keys, kept))

    def versions(self, memories: Sequence[str]) -> dict[str, int]:
        """The stored version of each. One that is absent, or was put only in part, is left out."""
        stored: defaultdict[str, set[int]] = defaultdict(set)
        whole = set()
        for keys in _pages([memory_key(memory) for memory in memories], PAGE):
            for point_id, (_, memory, version) in self._scan(keys):
                stored[memory].add(version)
                if point_id == memory_key(memory):
                    whole.add(memory)
        return {memory: min(stored[memory]) for memory in whole if len(stored[memory]) == 1}

    def remove(self, scope: str, memories: Sequence[str]) -> None:
        for keys in _pages([memory_key(memory) for memory in memories], PAGE):
            self._call("remove points", partial(self._delete, scope, keys))

    def remove_scope(self, scope: str) -> int:
        count = self._call("remove points", partial(self._count, scope))
        self._call("remove points", partial(self._delete, scope, None))
        return count

    def nearest(
        self,
        scope: str,
        vector: NDArray[np.float32],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> Hits:
        _checks.vector(vector, self._dimension)
        if _asks_nothing(limit, among):
            return Hits.of()
        return self._call("search", partial(self._nearest, scope, vector.tolist(), limit, among))

    def match(
        self,
        scope: str,
        queries: Sequence[Mapping[int, float]],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> list[Hits]:
        for query in queries:
            _checks.terms(query)
        if _asks_nothing(limit, among):
            return [Hits.of() for _ in queries]
        answers = (
            # A server may fill its answer with points that share no term.
            Hits(hits.ids[hits.scores > 0], hits.scores[hits.scores > 0])
            for page in _pages([query for query in queries if query], _QUERIES_A_CALL)
            for hits in self._call("search", partial(self._match, scope, page, limit, among))
        )
        return [next(answers) if query else Hits.of() for query in queries]

    def vacuum(self, scopes: Sequence[str]) -> None:
        """A server clears its files in its own time: `residue` says what stays until then."""
        if scopes:
            self._call("vacuum", self._compact)

    def flush(self, mark: int) -> None:
        """Refuses if the collection has lost anything since `mark` was read. Never moves back.

        A server logs each change before it answers, so only the mark is left to write.
        """
        seen = self._seen
        now = self._call("flush", self._current)
        seen = seen or self._seen or now
        if now.origin != seen.origin or now.mark < seen.mark:
            raise CoreError(f"the {self.server} collection was replaced, and must be replayed")
        if mark > now.mark:
            now = Note(seen.origin, mark)
            self._call("flush", partial(self._write_note, MARK, now))
        self._seen = now

    def inventory(self) -> Iterator[Label]:
        return (label for point_id, label in self._scan(None) if point_id not in (ORIGIN, MARK))

    def clear(self) -> None:
        self._call("clear", self._drop, prepare=False)
        self._ready = False
        self._seen = self._call("clear", self._current, create=True)

    def close(self) -> None:
        with self._preparing:
            if not self._closed:
                self._closed = True
                self._disconnect()

    def _scan(self, keys: Sequence[int] | None) -> Iterator[tuple[object, Label]]:
        cursor = None
        while True:
            labels, cursor = self._call("list its points", partial(self._labels, keys, cursor))
            yield from labels.items()
            if cursor is None:
                return

    def _current(self) -> Note:
        notes = self._notes()
        if ORIGIN not in notes:
            notes[ORIGIN] = Note(secrets.token_hex(16), -1)
            self._write_note(ORIGIN, notes[ORIGIN])
        # A flush that raced with the collection's replacement names an origin that is gone.
        if MARK in notes and notes[MARK].origin == notes[ORIGIN].origin:
            return notes[MARK]
        return notes[ORIGIN]

    def _call(
        self, doing: str, step: Callable[[], T], *, create: bool = False, prepare: bool = True
    ) -> T:
        """Every step can be repeated. No new attempt starts once the timeout has passed."""
        deadline = time.monotonic() + self._endpoint.timeout_seconds
        pauses = iter(_PAUSES)
        while True:
            if self._closed:
                raise CoreError("the core is closed")
            try:
                if not (prepare and self._ready):
                    self._get_ready(create=create, prepare=prepare)
                return step()
            except CoreError:
                raise
            except Exception as error:  # noqa: BLE001 - the clients have no common error
                failure = self._diagnose(error)
            self._ready = False
            pause = next(pauses, None)
            if not failure.may_pass or pause is None or time.monotonic() + pause > deadline:
                raise CoreError(f"the {self.server} server could not {doing}: {failure.cause}")
            time.sleep(pause)

    def _get_ready(self, *, create: bool, prepare: bool) -> None:
        if not self._preparing.acquire(timeout=self._endpoint.timeout_seconds):
            raise TimeoutError
        try:
            if self._ready or self._closed:
                return
            self._connect()
            if not prepare:
                return
            if not self._exists():
                # An empty collection in its place would answer searches as if nothing were wrong.
                if self._seen and not create:
                    raise CollectionGone(
                        f"the {self.server} collection is gone, and must be replayed"
                    )
                self._create()
            if self._stored_dimension() != self._dimension:
                raise CoreError(
                    f"the {self.server} collection {self._name} was not made for this embedder; "
                    "`twincore reindex` replaces it"
                )
            self._complete()
            self._seen = self._seen or self._current()
            self._ready = True
        finally:
            self._preparing.release()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _diagnose(self, error: Exception) -> Failure: ...

    @abstractmethod
    def _exists(self) -> bool: ...

    @abstractmethod
    def _create(self) -> None: ...

    @abstractmethod
    def _stored_dimension(self) -> int | None: ...

    @abstractmethod
    def _complete(self) -> None:
        """Add what the collection's creator may not have lived to, such as its indexes."""

    @abstractmethod
    def _drop(self) -> None: ...

    @abstractmethod
    def _notes(self) -> dict[int, Note]: ...

    @abstractmethod
    def _write_note(self, point_id: int, note: Note) -> None: ...

    @abstractmethod
    def _upsert(self, points: Sequence[Point]) -> None: ...

    @abstractmethod
    def _trim(self, keys: Sequence[int], kept: Sequence[int]) -> None:
        """Delete the points of those memories, but for the ids in `kept`."""

    @abstractmethod
    def _delete(self, scope: str, keys: Sequence[int] | None) -> None: ...

    @abstractmethod
    def _count(self, scope: str) -> int: ...

    @abstractmethod
    def _nearest(
        self, scope: str, vector: list[float], limit: int, among: Sequence[int] | None
    ) -> Hits: ...

    @abstractmethod
    def _match(
        self,
        scope: str,
        queries: Sequence[Mapping[int, float]],
        limit: int,
        among: Sequence[int] | None,
    ) -> list[Hits]: ...

    @abstractmethod
    def _labels(self, keys: Sequence[int] | None, cursor: Any) -> tuple[dict[object, Label], Any]:
        """A page by point id, of those memories or all, and the next page's cursor, if any."""

    @abstractmethod
    def _compact(self) -> None: ...


def _pages(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _asks_nothing(limit: int, among: Sequence[int] | None) -> bool:
    if limit > MAX_HITS:
        raise CoreError(f"a search returns at most {MAX_HITS:,} points")
    return limit <= 0 or (among is not None and not among)


def _check_ids(*ids: str) -> None:
    # The Milvus server counts bytes, where Milvus Lite counts characters.
    if any(len(one.encode()) > MAX_ID_BYTES for one in ids):
        raise CoreError(f"a scope's or memory's id has at most {MAX_ID_BYTES} bytes")
