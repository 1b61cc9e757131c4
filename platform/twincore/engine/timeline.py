"""From statements to facts over time. No I/O.

Only statements are stored, and none is ever rewritten. Confirming and closing are worked out from
those that exist, so the order of arrival cannot matter, and removing one undoes its effect.
"""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from twincore.schemas.kinds import FactBody
from twincore.schemas.memories import Memory
from twincore.storage.records import Record
from twincore_guard import Content, Masked

Topic = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Statement:
    """One time that something was said. With `valid_to == valid_from` it only ends a fact."""

    id: str
    order: int
    subject: str
    relation: str
    value: str
    single: bool
    valid_from: float
    valid_to: float
    said_at: float
    confidence: float
    stated: bool
    sources: tuple[str, ...]
    # The subject and the value as they were spelt.
    masked: Masked = field(compare=False)

    @property
    def topic(self) -> Topic:
        return self.subject, self.relation

    @property
    def affirms(self) -> bool:
        return self.valid_from < self.valid_to


@dataclass(slots=True)
class Span:
    """A fact: one value, from its first statement until something ends it."""

    statements: list[Statement]
    valid_to: float

    @property
    def first(self) -> Statement:
        return self.statements[0]

    @property
    def support(self) -> list[Statement]:
        return [one for one in self.statements if one.affirms or one is self.first]

    @property
    def confirmed_at(self) -> float:
        return max(statement.said_at for statement in self.support)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for one in self.support for source in one.sources))

    @property
    def stated(self) -> bool:
        return any(statement.stated for statement in self.support)

    def holds_at(self, time: float) -> bool:
        return self.first.valid_from <= time < self.valid_to


def key(text: str) -> str:
    """What two spellings of one subject or value share."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parts(fact: Content | Memory) -> tuple[str, str]:
    """The subject and the value. The value lies under its relation, which guides the guard."""
    (value,) = fact.metadata.values()
    return fact.text, value


def statement_of(fact: Record[FactBody]) -> Statement:
    body, (subject, value) = fact.body, parts(fact.masked.content)
    return Statement(
        id=fact.id,
        order=fact.row.first_entry,
        subject=key(subject),
        relation=body.relation,
        value=key(value),
        single=body.single,
        valid_from=body.valid_from,
        valid_to=math.inf if body.valid_to is None else body.valid_to,
        said_at=body.occurred.timestamp(),
        confidence=body.confidence,
        stated=body.origin == "stated",
        sources=tuple(body.sources),
        masked=fact.masked,
    )


def resolve(statements: Iterable[Statement]) -> list[Span]:
    """The facts that one topic's statements make, oldest first."""
    # At one instant, what was stated outlasts what was inferred, and then the later arrival does.
    ordered = sorted(statements, key=lambda s: (s.valid_from, s.stated, s.order))
    single = any(statement.single for statement in ordered)
    spans: list[Span] = []
    latest: dict[str, Span] = {}
    for statement in ordered:
        span = latest.get(statement.value)
        if span and statement.valid_from < span.valid_to:
            span.statements.append(statement)
            span.valid_to = statement.valid_to
        elif statement.affirms:
            if single and spans:
                spans[-1].valid_to = min(spans[-1].valid_to, statement.valid_from)
            latest[statement.value] = Span([statement], statement.valid_to)
            spans.append(latest[statement.value])
    return spans


class Statements:
    """One owner's statements, by topic and by source."""

    def __init__(self) -> None:
        self.by_id: dict[str, Statement] = {}
        self.by_topic: dict[Topic, set[str]] = {}
        self.by_source: dict[str, set[str]] = {}

    def add(self, statement: Statement) -> None:
        self.by_id[statement.id] = statement
        self.by_topic.setdefault(statement.topic, set()).add(statement.id)
        for source in statement.sources:
            self.by_source.setdefault(source, set()).add(statement.id)

    def remove(self, memory: str) -> None:
        if statement := self.by_id.pop(memory, None):
            discard(self.by_topic, statement.topic, memory)
            for source in statement.sources:
                discard(self.by_source, source, memory)

    def topics_of(self, sources: Iterable[str]) -> set[Topic]:
        cited = (memory for source in sources for memory in self.by_source.get(source, ()))
        return {self.by_id[memory].topic for memory in cited}


def discard(index: dict[Any, set[str]], name: object, memory: str) -> None:
    index[name].discard(memory)
    if not index[name]:
        del index[name]
