"""Who read one user's data in a period."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from twincore.interfaces.console.page_context import PageContext
from twincore.interfaces.console.periods import Days
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.audit import Entry
from twincore.schemas.stored import Operation
from twincore.storage.records import Entries

LATEST = 50
_READS = Action.that(Does.READS)
_IN_CLEAR = Action.that(Does.IN_CLEAR)


@dataclass(frozen=True)
class Read:
    entry: Entry
    purpose: str | None
    memories: int
    types: Sequence[str] = ()
    upstream: str | None = None
    withheld: bool = False


@dataclass
class Reader:
    actor: str
    name: str
    last: datetime
    actions: Counter[str] = field(default_factory=Counter)
    withheld: int = 0
    purposes: set[str] = field(default_factory=set)  # an empty one stands for none
    revealed: set[str] = field(default_factory=set)  # types

    @property
    def in_clear(self) -> int:
        return sum(self.actions[action] for action in _IN_CLEAR)


def tally(ctx: PageContext, subject: str, days: Days) -> tuple[list[Reader], list[Read]]:
    """Every reader, the busiest first, and the latest reads."""
    readers: dict[str, Reader] = {}
    latest: list[Read] = []
    both = _direct(ctx, subject, days), _through_the_trail(ctx, subject, days)
    for read in heapq.merge(*both, key=lambda read: -read.entry.index):
        entry = read.entry
        first = Reader(entry.actor, entry.actor_name or entry.actor, entry.time)
        reader = readers.setdefault(entry.actor, first)
        reader.withheld += read.withheld
        reader.actions[entry.action] += not read.withheld
        reader.purposes.add(read.purpose or "")
        reader.revealed.update(read.types if entry.action in _IN_CLEAR else ())
        if len(latest) < LATEST:
            latest.append(read)
    return sorted(readers.values(), key=lambda reader: -reader.actions.total()), latest


def _operations(ctx: PageContext, **wanted: object) -> Iterator[Entry]:
    return ctx.every(routes.SEARCH, log="operation", newest_first=True, **wanted)


def _direct(ctx: PageContext, subject: str, days: Days) -> Iterator[Read]:
    for entry in _operations(ctx, subject=subject, **days.bounds):
        if entry.action in _READS and entry.body:
            body = Operation.load(entry.body)
            shown = len(body.returned)
            yield Read(entry, body.purpose, shown, body.types, body.upstream, body.is_withheld)


def _through_the_trail(ctx: PageContext, subject: str, days: Days) -> Iterator[Read]:
    """Showing a semantic entry is a read, which is logged by index and not by subject."""
    theirs = {
        Entries.starting(entry.index).semantic
        for action in Action.that(Does.STORES)
        for entry in _operations(ctx, subject=subject, action=action)
    }
    for entry in _operations(ctx, action=Action.AUDIT, **days.bounds):
        if shown := theirs.intersection(Operation.load(entry.body or {}).entries):
            yield Read(entry, None, len(shown))
