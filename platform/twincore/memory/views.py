"""One owner's live memories, opened and held in memory for filtering and ranking.

A view is only a cache. It is brought up to date before each use, and holds no message's text.
"""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa
from cachetools import LRUCache

from twincore import ranking
from twincore.access.caller import Caller
from twincore.context import tokens
from twincore.layers import timeline
from twincore.memory import catalogue
from twincore.memory.filters import Test
from twincore.memory.memo import Kept, Memo
from twincore.storage.owner import Owner
from twincore.storage.standing import Standing
from twincore.storage.store import Store
from twincore.storage.tables import memories

T = TypeVar("T")

# A card costs about a kilobyte, and more with large metadata.
_CACHED_KILOBYTES = 120_000
_STEP = 500
# A step's body can be half a megabyte.
_STEPS_AT_ONCE = 32
_ANCHOR_START = 100
# Identical memories are one result. A few stay in the ranking, as their contexts differ.
_RANKED_COPIES = 3
_CHANGED = (
    sa.select(memories)
    .where(memories.c.owner == sa.bindparam("owner"), memories.c.entry > sa.bindparam("seen"))
    .order_by(memories.c.entry)
    .limit(_STEP)
)


@dataclass(frozen=True, slots=True)
class Card:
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
    steps: dict[str, Card] = field(default_factory=dict)


@dataclass(frozen=True)
class Lens:
    """What one request may see of one owner's memories."""

    caller: Caller
    owner: Owner
    standing: Standing
    now: float
    tests: Sequence[Test] = ()
    kind: str | None = None
    under: str | None = None  # the hash of a path's beginning

    @property
    def audience(self) -> Hashable | None:
        """All but the time that `shows` depends on. None if the request narrows it further."""
        narrow = self.tests or self.kind or self.under
        return None if narrow else (self.caller.roles, self.standing.withdrawn)

    def shows(self, card: Card) -> bool:
        return (
            self.now < card.expires_at
            and (self.under is None or self.under in card.path)
            and all(self.caller.is_among(roles) for roles in card.readers)
            and not self.standing.has_withdrawn(self.owner, card.purpose)
            and self.kind in (None, card.kind)
            and all(test.passes(card.metadata) for test in self.tests)
        )


def card_of(record: catalogue.Record) -> Card:
    body, row = record.body, record.row
    metadata = json.dumps(body["metadata"], sort_keys=True) if body["metadata"] else ""
    path = body.get("path") or ()
    likeness = f"{path[-1:]}{metadata}\0{body['source'] or ''}\0{body['text']}"
    return Card(
        id=row.id,
        order=row.first_entry,
        kind=body["kind"],
        occurred_at=datetime.fromisoformat(body["occurred_at"]).timestamp(),
        expires_at=catalogue.expiry_of(body) or math.inf,
        purpose=body["purpose"],
        metadata=body["metadata"],
        readers=tuple(roles for roles in (body["readers"], body["rule_readers"]) if roles),
        path=path,
        likeness=hashlib.sha256(likeness.encode()).digest()[:16],
        kilobytes=1 + (body["kind"] == "fact") + len(metadata) // 256,
        session=body["session"],
        pinned=body["pinned"],
        status=body.get("status", ""),
    )


def _oldest_first(topics: Iterable[Kept]) -> list[timeline.Span]:
    spans = (span for topic in topics for span in topic.value)
    return sorted(spans, key=lambda span: (span.first.valid_from, span.first.order))


def _changes(
    connection: sa.Connection, owner: Owner, seen: int
) -> Iterator[Sequence[catalogue.Row]]:
    while rows := connection.execute(_CHANGED, {"owner": owner.id, "seen": seen}).all():
        yield rows
        if len(rows) < _STEP:
            break
        seen = rows[-1].entry


class View:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.seen = -1
        self.kilobytes = 10
        self.cards: dict[str, Card] = {}
        self.shelf = ranking.Shelf()
        self.decaying: set[str] = set()
        self.anchors: dict[str, Anchor] = {}
        self.tasks: dict[str, Task] = {}  # by slot, and only those that were asked for
        self.turns: dict[str | None, set[str]] = {}  # messages, by session
        self.statements = timeline.Statements()
        self._statement_cards: dict[str, Card] = {}
        self._memo = Memo()
        self._limited: set[str] = set()
        self._copies: dict[bytes, set[str]] = {}
        self._repeated: set[bytes] = set()
        self._first_expiry = math.inf
        self._ordered: list[Card] | None = None

    def add(self, record: catalogue.Record) -> None:
        card = card_of(record)
        self.remove(card.id)
        self.kilobytes += card.kilobytes
        if card.kind == "fact":
            self._statement_cards[card.id] = card
            said = timeline.statement_of(card.id, card.order, record.body, card.occurred_at)
            self.statements.add(said)
            self._changed(card)
            return
        self._changed(card)
        self.cards[card.id] = card
        if card.kind == "message":
            self.turns.setdefault(card.session, set()).add(card.id)
        if kind := record.body.get("anchor"):
            masked = record.masked
            size, least = len(masked.text.encode()), tokens.count(masked.text[:_ANCHOR_START])
            self.anchors[card.id] = Anchor(
                kind, masked.speaker, size, least, bool(masked.value_ids)
            )
        self.shelf.add(card.id, card.order, record.masked, card.occurred_at, record.body["session"])
        self._first_expiry = min(self._first_expiry, card.expires_at)
        self._ordered = None
        if card.readers:
            self._limited.add(card.id)
        if record.body["decay"]:
            self.decaying.add(card.id)
        copies = self._copies.setdefault(card.likeness, set())
        copies.add(card.id)
        if len(copies) > 1:
            self._repeated.add(card.likeness)

    def remove(self, memory: str) -> None:
        if card := self._statement_cards.pop(memory, None):
            self.kilobytes -= card.kilobytes
            self._changed(card)
            self.statements.remove(memory)
        elif card := self.cards.pop(memory, None):
            self.kilobytes -= card.kilobytes
            if card.kind == "message":
                timeline.discard(self.turns, card.session, memory)
            self._changed(card)
            self.anchors.pop(memory, None)
            self.shelf.remove(memory)
            self._limited.discard(memory)
            self.decaying.discard(memory)
            self._ordered = None
            copies = self._copies[card.likeness]
            copies.discard(memory)
            if len(copies) < 2:
                self._repeated.discard(card.likeness)
            if not copies:
                del self._copies[card.likeness]

    def _changed(self, card: Card) -> None:
        """Drop what was worked out from this card."""
        if card.kind == "message":
            self._memo.drop("conversations", ("conversation", card.session))
        statement = self.statements.by_id.get(card.id)
        for topic in [statement.topic] if statement else self.statements.topics_of([card.id]):
            self._memo.drop("facts", ("topic", topic))

    def ordered(self) -> list[Card]:
        if self._ordered is None:
            self._ordered = sorted(self.cards.values(), key=lambda card: card.order)
        return self._ordered

    def conversation(self, lens: Lens, session: str | None) -> Sequence[Card]:
        """The messages of a session that `lens` shows, in the order that they were said."""
        turns: Sequence[Card] = self._conversation(lens, session).value
        return turns

    def _conversation(self, lens: Lens, session: str | None) -> Kept:
        def build() -> Kept:
            cards = [self.cards[memory] for memory in self.turns.get(session, ())]
            turns = sorted(filter(lens.shows, cards), key=lambda one: (one.occurred_at, one.order))
            return Kept(turns, lens.now, [card.expires_at for card in cards])

        # A session that does not exist has nothing whose removal would drop it again.
        audience = lens.audience if session in self.turns else None
        return self._memo.get(("conversation", session), audience, lens.now, build)

    def of_conversation(
        self, lens: Lens, session: str | None, derive: Callable[[Sequence[Card]], T]
    ) -> T:
        """What `derive` makes of a conversation. It is kept and shared, so do not change it."""
        return self._conversation(lens, session).derived(derive)

    def of_conversations(self, lens: Lens, derive: Callable[[list[Sequence[Card]]], T]) -> T:
        """The same, of every conversation."""

        def build() -> Kept:
            parts = [self._conversation(lens, session) for session in self.turns]
            times = [time for part in parts for time in (part.since, part.until)]
            return Kept([part.value for part in parts], lens.now, times)

        return self._memo.get("conversations", lens.audience, lens.now, build).derived(derive)

    def _topic(self, lens: Lens, topic: timeline.Topic) -> Kept:
        """A statement counts only for a request that may see it and every source of it."""

        def build() -> Kept:
            counted, times = [], []
            for memory in self.statements.by_topic[topic]:
                said = self.statements.by_id[memory]
                cards = [self._statement_cards[memory], *map(self.cards.get, said.sources)]
                times += [said.valid_from, said.valid_to, *(c.expires_at for c in cards if c)]
                if all(card and lens.shows(card) for card in cards):
                    counted.append(said)
            return Kept(timeline.resolve(counted), lens.now, times)

        return self._memo.get(("topic", topic), lens.audience, lens.now, build)

    def facts(self, lens: Lens, topics: Iterable[timeline.Topic]) -> list[timeline.Span]:
        return _oldest_first(self._topic(lens, topic) for topic in topics)

    def of_facts(self, lens: Lens, derive: Callable[[float, list[timeline.Span]], T]) -> T:
        """What `derive` makes of the time and of all the facts, kept until one begins or ends."""

        def build() -> Kept:
            parts = [self._topic(lens, topic) for topic in self.statements.by_topic]
            times = [time for part in parts for time in (part.since, part.until)]
            return Kept(_oldest_first(parts), lens.now, times)

        return self._memo.get("facts", lens.audience, lens.now, build).derived(derive, lens.now)

    def hidden(self, lens: Lens) -> set[str]:
        """The ids that `lens` does not show. A plain request looks at no ordinary card."""
        if lens.now >= self._first_expiry:
            expiries = (card.expires_at for card in self.cards.values())
            self._first_expiry = min(expiries, default=math.inf)
        narrow = lens.tests or lens.kind or lens.under or lens.standing.withdrawn
        suspects = self.cards if narrow or lens.now >= self._first_expiry else self._limited
        return {memory for memory in suspects if not lens.shows(self.cards[memory])}

    def thin_copies(self, hidden: set[str], periods: Sequence[tuple[float, float]]) -> int:
        """Hide all but a few of each set of copies, and count the repeats left.

        Those of a time that the query names stay first, and then the latest.
        """

        def worth(memory: str) -> tuple[bool, float, int]:
            card = self.cards[memory]
            named = any(start <= card.occurred_at < end for start, end in periods)
            return named, card.occurred_at, card.order

        repeats = 0
        for likeness in self._repeated:
            shown = sorted(self._copies[likeness] - hidden, key=worth, reverse=True)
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
        with self._lock:
            return self._views.get(owner.id) or self._views.setdefault(owner.id, View())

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
            for rows in _changes(connection, owner, view.seen):
                live = [r for r in rows if r.state == catalogue.LIVE and r.kind in (None, "fact")]
                for record in catalogue.records(self._store, connection, owner, live):
                    view.add(record)
                for row in rows:
                    if row.state != catalogue.LIVE:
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
        mine = memories.c.owner == owner.id
        with self._store.ledger.snapshot() as connection:
            if task.steps:
                rows = [row for some in _changes(connection, owner, task.seen) for row in some]
                task.seen = rows[-1].entry if rows else task.seen
            else:
                these = (memories.c.kind == "step") & (memories.c.slot == slot)
                rows = list(connection.execute(sa.select(memories).where(mine, these)))
                task.seen = (
                    connection.scalar(sa.select(sa.func.max(memories.c.entry)).where(mine)) or -1
                )
            for row in rows:
                if row.state != catalogue.LIVE:
                    task.steps.pop(row.id, None)
            live = [row for row in rows if (row.kind, row.slot) == ("step", slot)]
            live.sort(key=lambda row: row.first_entry)
            for some in catalogue.chunks(live, _STEPS_AT_ONCE):
                for record in catalogue.records(self._store, connection, owner, some):
                    task.steps[record.row.id] = replace(card_of(record), metadata={})

    def forget(self, owner: str) -> None:
        with self._lock:
            self._views.pop(owner, None)

    def forget_all(self) -> None:
        with self._lock:
            self._views.clear()
