"""One owner's live memories, opened and held in memory for filtering and ranking.

A view is only a cache. It is brought up to date before each use, and holds no message's text.
"""

import json
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from cachetools import LRUCache

from twincore.engine import likeness, ranking, timeline, tokens
from twincore.engine.filters import Test, Within
from twincore.engine.memo import Kept, Memo
from twincore.schemas.kinds import Body, FactBody, MemoryBody, SealedId, StepBody
from twincore.storage import shortenings
from twincore.storage.caller import Caller
from twincore.storage.database import chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Record, open_rows
from twincore.storage.store import Store
from twincore.storage.tables import catalogue
from twincore.storage.tables.statuses import SubjectStatus

T = TypeVar("T")

# A memory's info costs about a kilobyte, and more with large metadata.
_CACHED_KILOBYTES = 120_000
# A step's body can be half a megabyte.
_STEPS_AT_ONCE = 32
_ANCHOR_START = 100
# Near-repeats are one result. A few stay in the ranking, as their contexts differ.
_RANKED_COPIES = 3


@dataclass(frozen=True, slots=True)
class MemoryInfo:
    """What it takes to filter and order a memory without opening it."""

    id: str
    order: int
    kind: str
    occurred_at: float
    expires_at: float
    purpose: str | None
    metadata: dict[str, Any]
    readers: tuple[Sequence[str], ...]
    likeness: bytes
    kilobytes: int
    path: Sequence[str]
    session: str | None
    pinned: bool
    status: str  # of a step


@dataclass(frozen=True, slots=True)
class Anchor:
    """Enough to order anchors, and to see that one has no room, without its text."""

    kind: str
    speaker: str | None
    size: int
    least_tokens: int
    has_values: bool


@dataclass
class Task:
    """A task's steps, oldest first, as of the entry `seen`."""

    seen: int = -1
    steps: dict[str, MemoryInfo] = field(default_factory=dict)


@dataclass(frozen=True)
class Visibility:
    """What one request may see of one owner's memories."""

    caller: Caller
    owner: Owner
    status: SubjectStatus
    now: float
    tests: Sequence[Test | Within] = ()
    kind: str | None = None
    under: frozenset[str] = frozenset()  # the hashes of a path's beginning

    @property
    def audience(self) -> Hashable | None:
        """All but the time that `shows` depends on. None if the request narrows it further."""
        narrow = self.tests or self.kind or self.under
        return None if narrow else (self.caller.roles, self.status.withdrawn)

    def shows(self, info: MemoryInfo) -> bool:
        return (
            self.now < info.expires_at
            and not (self.under and self.under.isdisjoint(info.path))
            and all(self.caller.is_among(roles) for roles in info.readers)
            and not self.status.has_withdrawn(self.owner, info.purpose)
            and self.kind in (None, info.kind)
            and all(test.passes(info) for test in self.tests)
        )


def info_of(record: Record[Body]) -> MemoryInfo:
    body, content = record.body, record.masked.content
    metadata = json.dumps(content.metadata, sort_keys=True) if content.metadata else ""
    path = body.path if isinstance(body, MemoryBody) else ()
    return MemoryInfo(
        id=record.id,
        order=record.row.first_entry,
        kind=body.kind,
        occurred_at=body.occurred.timestamp(),
        expires_at=body.expiry or math.inf,
        purpose=body.purpose,
        metadata=content.metadata,
        readers=tuple(roles for roles in (body.readers, body.rule_readers) if roles),
        path=path,
        likeness=likeness.of(content, path) if isinstance(body, MemoryBody) else b"",
        kilobytes=1 + isinstance(body, FactBody) + len(metadata) // 256,
        session=body.session,
        pinned=body.pinned,
        status=body.status if isinstance(body, StepBody) else "",
    )


def _oldest_first(topics: Iterable[Kept]) -> list[timeline.Span]:
    spans = (span for topic in topics for span in topic.value)
    return sorted(spans, key=lambda span: (span.first.valid_from, span.first.order))


class View:
    def __init__(self, shortened: shortenings.Shortenings = ()) -> None:
        self.shortened = shortened
        self.lock = threading.Lock()
        self.seen = -1
        self.kilobytes = 10
        self.infos: dict[str, MemoryInfo] = {}
        self.corpus = ranking.Corpus()
        self.decaying: set[str] = set()
        self.anchors: dict[str, Anchor] = {}
        self.tasks: dict[str, Task] = {}  # by slot, and only those that were asked for
        self.turns: dict[str | None, set[str]] = {}  # messages, by session
        self.session_ids: dict[str | None, SealedId] = {}  # of those that some memory has
        self.statements = timeline.Statements()
        self._statement_infos: dict[str, MemoryInfo] = {}
        self._memo = Memo()
        self._limited: set[str] = set()
        self._copies: dict[bytes, set[str]] = {}
        self._repeated: set[bytes] = set()
        self._first_expiry = math.inf
        self._ordered: list[MemoryInfo] | None = None

    def add(self, record: Record[Body]) -> None:
        info = info_of(record)
        self.remove(info.id)
        self.kilobytes += info.kilobytes
        if fact := record.of_kind(FactBody):
            self._statement_infos[info.id] = info
            self.statements.add(timeline.statement_of(fact))
            self._changed(info)
            return
        self._changed(info)
        self.infos[info.id] = info
        if record.body.session_id:
            self.session_ids[info.session] = record.body.session_id
        if info.kind == "message":
            self.turns.setdefault(info.session, set()).add(info.id)
        if isinstance(record.body, MemoryBody) and (kind := record.body.anchor):
            masked = record.masked
            size, least = len(masked.text.encode()), tokens.count(masked.text[:_ANCHOR_START])
            has_values = bool(masked.value_ids)
            self.anchors[info.id] = Anchor(kind, masked.speaker, size, least, has_values)
        self.corpus.add(info.id, info.order, record.masked, info.occurred_at, info.session)
        self._first_expiry = min(self._first_expiry, info.expires_at)
        self._ordered = None
        if info.readers:
            self._limited.add(info.id)
        if record.body.decay:
            self.decaying.add(info.id)
        copies = self._copies.setdefault(info.likeness, set())
        copies.add(info.id)
        if len(copies) > 1:
            self._repeated.add(info.likeness)

    def remove(self, memory: str) -> None:
        if info := self._statement_infos.pop(memory, None):
            self.kilobytes -= info.kilobytes
            self._changed(info)
            self.statements.remove(memory)
        elif info := self.infos.pop(memory, None):
            self.kilobytes -= info.kilobytes
            if info.kind == "message":
                timeline.discard(self.turns, info.session, memory)
            self._changed(info)
            self.anchors.pop(memory, None)
            self.corpus.remove(memory)
            self._limited.discard(memory)
            self.decaying.discard(memory)
            self._ordered = None
            timeline.discard(self._copies, info.likeness, memory)
            if len(self._copies.get(info.likeness, ())) < 2:
                self._repeated.discard(info.likeness)

    def _changed(self, info: MemoryInfo) -> None:
        """Drop what was worked out from this info."""
        if info.kind == "message":
            self._memo.drop("conversations", ("conversation", info.session))
        statement = self.statements.by_id.get(info.id)
        for topic in [statement.topic] if statement else self.statements.topics_of([info.id]):
            self._memo.drop("facts", ("topic", topic))

    def ordered(self) -> list[MemoryInfo]:
        if self._ordered is None:
            self._ordered = sorted(self.infos.values(), key=lambda info: info.order)
        return self._ordered

    def conversation(self, visibility: Visibility, session: str | None) -> Sequence[MemoryInfo]:
        """The messages of a session that `visibility` shows, in the order that they were said."""
        turns: Sequence[MemoryInfo] = self._conversation(visibility, session).value
        return turns

    def _conversation(self, visibility: Visibility, session: str | None) -> Kept:
        def build() -> Kept:
            infos = [self.infos[memory] for memory in self.turns.get(session, ())]
            turns = sorted(filter(visibility.shows, infos), key=attrgetter("occurred_at", "order"))
            return Kept(turns, visibility.now, [info.expires_at for info in infos])

        # A session that does not exist has nothing whose removal would drop it again.
        audience = visibility.audience if session in self.turns else None
        return self._memo.get(("conversation", session), audience, visibility.now, build)

    def of_conversation(
        self,
        visibility: Visibility,
        session: str | None,
        derive: Callable[[Sequence[MemoryInfo]], T],
    ) -> T:
        """What `derive` makes of a conversation. It is kept and shared, so do not change it."""
        return self._conversation(visibility, session).derived(derive)

    def of_conversations(
        self, visibility: Visibility, derive: Callable[[list[Sequence[MemoryInfo]]], T]
    ) -> T:
        """The same, of every conversation."""

        def build() -> Kept:
            parts = [self._conversation(visibility, session) for session in self.turns]
            times = [time for part in parts for time in (part.since, part.until)]
            return Kept([part.value for part in parts], visibility.now, times)

        kept = self._memo.get("conversations", visibility.audience, visibility.now, build)
        return kept.derived(derive)

    def _topic(self, visibility: Visibility, topic: timeline.Topic) -> Kept:
        """A statement counts only for a request that may see it and every source of it."""

        def build() -> Kept:
            counted, times = [], []
            for memory in self.statements.by_topic[topic]:
                said = self.statements.by_id[memory]
                infos = [self._statement_infos[memory], *map(self.infos.get, said.sources)]
                times += [said.valid_from, said.valid_to, *(c.expires_at for c in infos if c)]
                if all(info and visibility.shows(info) for info in infos):
                    counted.append(said)
            return Kept(timeline.resolve(counted), visibility.now, times)

        return self._memo.get(("topic", topic), visibility.audience, visibility.now, build)

    def facts(
        self, visibility: Visibility, topics: Iterable[timeline.Topic]
    ) -> list[timeline.Span]:
        return _oldest_first(self._topic(visibility, topic) for topic in topics)

    def of_facts(
        self, visibility: Visibility, derive: Callable[[float, list[timeline.Span]], T]
    ) -> T:
        """What `derive` makes of the time and of all the facts, kept until one begins or ends."""

        def build() -> Kept:
            parts = [self._topic(visibility, topic) for topic in self.statements.by_topic]
            times = [time for part in parts for time in (part.since, part.until)]
            return Kept(_oldest_first(parts), visibility.now, times)

        kept = self._memo.get("facts", visibility.audience, visibility.now, build)
        return kept.derived(derive, visibility.now)

    def hidden(self, visibility: Visibility) -> set[str]:
        """The ids that `visibility` hides. A plain request looks only at the limited ones."""
        if visibility.now >= self._first_expiry:
            expiries = (info.expires_at for info in self.infos.values())
            self._first_expiry = min(expiries, default=math.inf)
        narrow = visibility.audience is None or visibility.status.withdrawn
        suspects = self.infos if narrow or visibility.now >= self._first_expiry else self._limited
        return {memory for memory in suspects if not visibility.shows(self.infos[memory])}

    def thin_copies(self, hidden: set[str], periods: Sequence[tuple[float, float]]) -> int:
        """Hide all but a few of each set of copies, and count the repeats left.

        Those of a time that the query names stay first, and then the latest.
        """

        def worth(memory: str) -> tuple[bool, float, int]:
            info = self.infos[memory]
            named = any(start <= info.occurred_at < end for start, end in periods)
            return named, info.occurred_at, info.order

        repeats = 0
        for alike in self._repeated:
            shown = sorted(self._copies[alike] - hidden, key=worth, reverse=True)
            hidden.update(shown[_RANKED_COPIES:])
            repeats += len(shown[1:_RANKED_COPIES])
        return repeats


class Views:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._views: LRUCache[str, View] = LRUCache(
            _CACHED_KILOBYTES, lambda view: min(view.kilobytes, _CACHED_KILOBYTES // 2)
        )

    def _view(self, owner: Owner) -> View:
        # A shortening changes expiries with no new version, so a view from before it is dropped.
        shortened = self._store.ledger.query(shortenings.read)
        with self._lock:
            view = self._views.get(owner.id)
            if view is None or view.shortened != shortened:
                view = self._views[owner.id] = View(shortened)
            return view

    def _weigh_again(self, owner: Owner, view: View) -> None:
        with self._lock:
            # One that was forgotten meanwhile, as by an erasure, must not come back.
            if self._views.get(owner.id) is view:
                self._views[owner.id] = view

    @contextmanager
    def current(self, owner: Owner) -> Iterator[View]:
        view = self._view(owner)
        with view.lock:
            if self._refresh(owner, view):
                self._weigh_again(owner, view)
            yield view

    def _refresh(self, owner: Owner, view: View) -> bool:
        before = view.seen
        with self._store.ledger.snapshot() as connection:
            for rows in catalogue.changed_for_owner(connection, owner.id, view.seen):
                live = [r for r in rows if r.is_live and r.kind in (None, FactBody.kind)]
                for record in open_rows(self._store, connection, owner, live, Body):
                    view.add(record)
                for row in rows:
                    if not row.is_live:
                        view.remove(row.id)
                view.seen = rows[-1].entry
        return view.seen != before

    @contextmanager
    def task(self, owner: Owner, slot: str) -> Iterator[Task]:
        """Loaded apart from the rest, so a recall opens no step, and a list of steps no message."""
        view = self._view(owner)
        with view.lock:
            task = view.tasks.pop(slot, None) or Task()
            before = len(task.steps)
            view.kilobytes -= before
            self._refresh_task(owner, slot, task)
            if task.steps:
                view.tasks[slot] = task
                view.kilobytes += len(task.steps)
            if len(task.steps) != before:
                self._weigh_again(owner, view)
            yield task

    def _refresh_task(self, owner: Owner, slot: str, task: Task) -> None:
        with self._store.ledger.snapshot() as connection:
            if task.steps:
                rows = list(chain(*catalogue.changed_for_owner(connection, owner.id, task.seen)))
                task.seen = rows[-1].entry if rows else task.seen
            else:
                rows = catalogue.in_slot(connection, owner.id, StepBody.kind, slot, None)
                task.seen = catalogue.last_entry(connection, owner.id)
            for row in rows:
                if not row.is_live:
                    task.steps.pop(row.id, None)
            live = [row for row in rows if (row.kind, row.slot) == (StepBody.kind, slot)]
            live.sort(key=lambda row: row.first_entry)
            for some in chunks(live, _STEPS_AT_ONCE):
                for record in open_rows(self._store, connection, owner, some, Body):
                    task.steps[record.id] = replace(info_of(record), metadata={})

    def forget(self, owner: str) -> None:
        with self._lock:
            self._views.pop(owner, None)

    def forget_all(self) -> None:
        with self._lock:
            self._views.clear()
