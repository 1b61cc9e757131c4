"""A core that is one collection on a server: retries and the watermark, for both engines."""

import re
import secrets
import threading
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, TypeVar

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
from twincore.storage.cores.endpoint import Endpoint
from twincore.storage.database import Residue, chunks

T = TypeVar("T")

# Two reserved points, above every passage's id, so the watermark is lost with the collection.
ORIGIN, WATERMARK = 2**63 - 2, 2**63 - 3
# Milvus's limit on a search.
MAX_HITS = 16384
MAX_ID_BYTES = 256
PAGE = 1024
_POINTS_A_CALL = 256
_QUERIES_A_CALL = 32
_PAUSES = (0.05, 0.25)


class CollectionGone(CoreError):
    """The collection was dropped. Reading the watermark creates it again."""


class Note(NamedTuple):
    """A watermark, and the random name that its collection was given when it was created."""

    origin: str
    watermark: int


class Failure(NamedTuple):
    """Why a call failed, in the adapter's own words: the server's may quote a vector."""

    cause: str
    may_pass: bool = False


class RemoteCore(Core):
    """Serves many processes at once. It connects on first use.

    Changes to one memory must not overlap: the last to arrive wins, whatever its version.
    """

    server: ClassVar[str]
    least_version: ClassVar[tuple[int, int]]
    residue: ClassVar[Residue]
    _client: Any = None  # until `_connect` has made one

    def __init__(self, endpoint: Endpoint, dimension: int) -> None:
        self._endpoint, self._name, self._dimension = endpoint, endpoint.name, dimension
        self._preparing = threading.Lock()
        self._ready = self._closed = False
        # What the caller was last told, and so what its next flush builds on.
        self._seen: Note | None = None

    @property
    def watermark(self) -> int:
        """Asks the server. A lost collection is created again here, and reads as -1."""
        self._seen = self._call("read its mark", self._current, create=True)
        return self._seen.watermark

    def ping(self) -> None:
        """Raise unless the collection answers. Unlike `watermark`, this accepts no loss."""
        self._call("answer", self._notes)

    def put(self, points: Sequence[Point]) -> None:
        self._check_points(points)
        # The Milvus server counts bytes, where Milvus Lite counts characters.
        if any(len(id.encode()) > MAX_ID_BYTES for p in points for id in (p.scope, p.memory)):
            raise CoreError(f"a scope's or memory's id has at most {MAX_ID_BYTES} bytes")
        # Milvus refuses a batch that names one id twice.
        distinct = sorted({point.id: point for point in points}.values(), key=lambda p: p.id)
        # New passages go in before old ones leave, so a replay never hides a memory from a search.
        # A memory's first passage goes in last, which tells `versions` that the rest are there.
        for part in ([p for p in distinct if p.passage], [p for p in distinct if not p.passage]):
            for page in chunks(part, _POINTS_A_CALL):
                self._call("store points", partial(self._upsert, page))
        memories = [list(group) for _, group in groupby(distinct, key=lambda p: p.key)]
        for some in chunks(memories, _POINTS_A_CALL):
            keys, kept = [group[0].key for group in some], [p.id for group in some for p in group]
            self._call("store points", partial(self._trim, keys, kept))

    def versions(
        self, memories: Sequence[str], scopes: Mapping[str, str] | None = None
    ) -> dict[str, int]:
        """The stored version of each. One that is absent, or was put only in part, is left out.

        So is one that is in another scope than `scopes` gives for it.
        """
        stored: defaultdict[str, set[int]] = defaultdict(set)
        whole = set()
        for keys in chunks(map(memory_key, memories), PAGE):
            for point_id, (scope, memory, version) in self._scan(keys):
                if scopes and scopes.get(memory) != scope:
                    continue
                stored[memory].add(version)
                if point_id == memory_key(memory):
                    whole.add(memory)
        return {memory: min(stored[memory]) for memory in whole if len(stored[memory]) == 1}

    def remove(self, scope: str, memories: Sequence[str]) -> None:
        for keys in chunks(map(memory_key, memories), PAGE):
            self._call("remove points", partial(self._delete, scope, keys))

    def remove_scope(self, scope: str) -> int:
        count = self._call("remove points", partial(self._count, scope))
        self._call("remove points", partial(self._delete, scope, None))
        return count

    def vacuum(self, scopes: Sequence[str]) -> None:
        """A server clears its files in its own time: `residue` says what stays until then."""
        if scopes:
            self._call("vacuum", self._seal)

    def compact(self) -> None:
        """Ask the server to rewrite its files. That costs every tenant, so it is scheduled."""
        self._call("compact", self._compact)

    def flush(self, watermark: int) -> None:
        """Refuses if the collection lost anything since `watermark` was read. Never moves back.

        A server logs each change before it answers, so only the watermark is left to write.
        """
        seen = self._seen
        now = self._call("flush", self._current)
        seen = seen or self._seen or now
        if now.origin != seen.origin or now.watermark < seen.watermark:
            raise CoreError(f"the {self.server} collection was replaced, and must be replayed")
        if watermark > now.watermark:
            now = Note(seen.origin, watermark)
            self._call("flush", partial(self._write_note, WATERMARK, now))
        self._seen = now

    def inventory(self) -> Iterator[Label]:
        return (label for id, label in self._scan(None) if id not in (ORIGIN, WATERMARK))

    def clear(self) -> None:
        self._call("clear", self._drop, prepare=False)
        self._ready = False
        self._seen = self._call("clear", self._current, create=True)

    def close(self) -> None:
        with self._preparing:
            was_closed, self._closed = self._closed, True
            if self._client is not None and not was_closed:
                self._client.close()

    def _search(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        if search.limit > MAX_HITS:
            raise CoreError(f"a search returns at most {MAX_HITS:,} points")
        found = []
        for page in chunks(queries, _QUERIES_A_CALL):
            found += self._call("search", partial(self._query, search, page))
        if search.using == "dense":
            return found
        # A server may fill its answer with points that share no term.
        return [Hits(hits.ids[hits.scores > 0], hits.scores[hits.scores > 0]) for hits in found]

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
        if WATERMARK in notes and notes[WATERMARK].origin == notes[ORIGIN].origin:
            return notes[WATERMARK]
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
            self._require_version()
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

    def _require_version(self) -> None:
        # A hosted or home-made build may give no number, and is let through.
        found = re.search(r"(\d+)\.(\d+)", self._version())
        if found and (int(found[1]), int(found[2])) < self.least_version:
            least = ".".join(map(str, self.least_version))
            raise CoreError(
                f"the {self.server} server is version {found[0]}, and must be {least} or later"
            )

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _version(self) -> str: ...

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
    def _query(self, search: Search, queries: Sequence[Query]) -> list[Hits]: ...

    @abstractmethod
    def _labels(self, keys: Sequence[int] | None, cursor: Any) -> tuple[dict[object, Label], Any]:
        """A page by point id, of those memories or all, and the next page's cursor, if any."""

    @abstractmethod
    def _seal(self) -> None:
        """Put the latest deletions where a compaction will find them."""

    @abstractmethod
    def _compact(self) -> None: ...
