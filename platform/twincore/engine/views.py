"""What a process keeps open of an owner: their metadata index, their facts and their tasks.

A view is only a cache. It is brought up to date before each use, and holds no message's text.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from cachetools import Cache, LRUCache

from twincore.clock import Clock
from twincore.engine import metadata, timeline
from twincore.engine.memo import Kept, Memo
from twincore.engine.metadata import Columns, MetadataIndex, Positions
from twincore.engine.visibility import MemoryInfo, Visibility, info_of
from twincore.schemas.kinds import Body, FactBody, StepBody
from twincore.storage import shortenings
from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Record, open_rows
from twincore.storage.store import Store
from twincore.storage.tables import catalogue

T = TypeVar("T")

_CACHED_KILOBYTES = 120_000
# A step's body can be half a megabyte.
_STEPS_AT_ONCE = 32
_NOTHING = MetadataIndex(Columns.of([]))


@dataclass
class Task:
    """A task's steps, oldest first, as of the entry `seen`."""

    seen: int = -1
    steps: dict[str, MemoryInfo] = field(default_factory=dict)


def _oldest_first(topics: Iterable[Kept]) -> list[timeline.Span]:
    spans = (span for topic in topics for span in topic.value)
    return sorted(spans, key=lambda span: (span.first.valid_from, span.first.order))


class View:
    """`index` is replaced whole, so it can be read with no lock. All else needs `lock`."""

    def __init__(self, tenant: str, shortened: shortenings.Shortenings) -> None:
        self.shortened = shortened
        self.lock = threading.Lock()
        self.tenant = tenant
        self.used_at = 0.0
        self.seen = -1
        self.index = _NOTHING
        self.tasks: dict[str, Task] = {}  # by slot, and only those that were asked for
        self.statements = timeline.Statements()
        self._statement_infos: dict[str, MemoryInfo] = {}
        self._infos: dict[int, MemoryInfo] = {}  # those that were asked for, by their order
        self._memo = Memo()

    @property
    def kilobytes(self) -> int:
        steps = sum(len(task.steps) for task in list(self.tasks.values()))
        return 10 + self.index.kilobytes + len(self._infos) + 2 * len(self._statement_infos) + steps

    def info(self, memory: str) -> MemoryInfo | None:
        position = self.index.position(memory)
        return None if position is None else self.infos([position])[0]

    def infos(self, positions: Sequence[int] | Positions) -> list[MemoryInfo]:
        known, index = self._infos, self.index
        orders = index.columns.cues["order"][positions].tolist()
        for order, position in zip(orders, positions, strict=True):
            if order not in known:
                known[order] = index.info(position)
        return [known[order] for order in orders]

    def replace_index(self, index: MetadataIndex, changed: Sequence[catalogue.Row]) -> None:
        """Drop what was worked out from the memories that have changed, as they were and are."""
        sides = (self.index, index) if self._memo else ()
        for row in changed:
            self._infos.pop(row.first_entry, None)
            for side in sides:
                if (position := side.position(row.id)) is not None:
                    self._memo.drop("conversations", ("conversation", side.session(position)))
        self._drop_topics(self.statements.topics_of(row.id for row in changed))
        self.index = index

    def add_fact(self, fact: Record[FactBody]) -> None:
        self.remove_fact(fact.id)
        self._statement_infos[fact.id] = info_of(fact)
        self.statements.add(statement := timeline.statement_of(fact))
        self._drop_topics([statement.topic])

    def remove_fact(self, memory: str) -> None:
        if self._statement_infos.pop(memory, None):
            self._drop_topics([self.statements.by_id[memory].topic])
            self.statements.remove(memory)

    def _drop_topics(self, topics: Iterable[timeline.Topic]) -> None:
        for topic in topics:
            self._memo.drop("facts", ("topic", topic))

    def conversation(self, visibility: Visibility, session: str | None) -> Sequence[MemoryInfo]:
        """The messages of a session that `visibility` shows, in the order that they were said."""
        turns: Sequence[MemoryInfo] = self._conversation(visibility, session).value
        return turns

    def _conversation(
        self, visibility: Visibility, session: str | None, positions: Positions | None = None
    ) -> Kept:
        def build() -> Kept:
            infos = self.infos(self.index.turns(session) if positions is None else positions)
            turns = sorted(filter(visibility.shows, infos), key=attrgetter("occurred_at", "order"))
            return Kept(turns, visibility.now, [info.expires_at for info in infos])

        name = "conversation", session
        kept = self._memo.get(name, visibility.audience, visibility.now, build)
        if not kept.value:  # a session that does not exist has nothing whose removal would drop it
            self._memo.drop(name)
        return kept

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
            every = self.index.conversations().items()
            parts = [self._conversation(visibility, *one) for one in every]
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
                infos = [self._statement_infos[memory], *map(self.info, said.sources)]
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


class Views:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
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
                view = self._views[owner.id] = View(owner.tenant, shortened)
            view.used_at = self._clock().timestamp()
            return view

    def _weigh_again(self, owner: Owner, view: View) -> None:
        with self._lock:
            # One that was forgotten meanwhile, as by an erasure, must not come back.
            if self._views.get(owner.id) is view:
                self._views[owner.id] = view

    def level(self, owner: Owner) -> View:
        """Up to date, and not locked. If nothing has changed, this waits for no other request."""
        view = self._view(owner)
        if self._store.ledger.query(catalogue.last_entry, owner.id) > (seen := view.seen):
            with view.lock:
                self._refresh(owner, view)
        if view.seen != seen:
            self._weigh_again(owner, view)
        return view

    @contextmanager
    def current(self, owner: Owner) -> Iterator[View]:
        view = self.level(owner)
        with view.lock:
            before = view.kilobytes
            yield view
            if view.kilobytes != before:
                self._weigh_again(owner, view)

    def _refresh(self, owner: Owner, view: View) -> None:
        store, columns, seen = self._store, view.index.columns, view.seen
        changed, new = list[catalogue.Row](), []
        with store.ledger.snapshot() as connection:
            if seen < 0:
                columns, seen = metadata.load(connection, owner)
                columns = columns.shortened(view.shortened)
                if seen >= 0 and owner.subject:
                    facts = catalogue.in_slot(connection, owner.id, FactBody.kind, "", None)
                    self._take_facts(connection, owner, view, facts)
            for rows in catalogue.changed_for_owner(connection, owner.id, seen):
                self._take_facts(connection, owner, view, rows)
                if memories := [row for row in rows if row.core != catalogue.NO_CORE]:
                    changed += memories
                    new.append(metadata.opened(store, connection, owner, memories))
                seen = rows[-1].entry
        if changed:
            columns = columns.changed([row.first_entry for row in changed], new)
        if columns is not view.index.columns:
            view.replace_index(MetadataIndex(columns), changed)
        view.seen = seen

    def _take_facts(
        self, connection: Connection, owner: Owner, view: View, rows: Sequence[catalogue.Row]
    ) -> None:
        for some in chunks(row for row in rows if row.kind == FactBody.kind):
            for fact in open_rows(self._store, connection, owner, some, FactBody):
                view.add_fact(fact)
        for row in rows:
            if not row.is_live:
                view.remove_fact(row.id)

    @contextmanager
    def task(self, owner: Owner, slot: str) -> Iterator[Task]:
        """Loaded apart from the rest, so a recall opens no step, and a list of steps no message."""
        view = self._view(owner)
        with view.lock:
            task = view.tasks.pop(slot, None) or Task()
            before = len(task.steps)
            self._refresh_task(owner, slot, task)
            if task.steps:
                view.tasks[slot] = task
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

    def hot(self) -> dict[str, View]:
        """By owner. Looking does not count as a use."""
        with self._lock:
            return {owner: Cache.__getitem__(self._views, owner) for owner in self._views}

    @property
    def has_room(self) -> bool:
        return 2 * self._views.currsize < _CACHED_KILOBYTES

    def forget(self, owner: str) -> None:
        with self._lock:
            self._views.pop(owner, None)

    def forget_all(self) -> None:
        with self._lock:
            self._views.clear()
