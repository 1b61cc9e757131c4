"""From statements to facts over time. No I/O.

Only statements are stored, and none is ever rewritten. Confirming and closing are worked out from
those that exist, so the order of arrival cannot matter, and removing one undoes its effect.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from twincore.schemas.kinds import FactBody
from twincore.schemas.memories import Memory
from twincore.storage.records import Record
from twincore_guard import Content, Masked

Topic = tuple[str, str]

AFFIRMING = ("states", "changes", "adds")
# Each of a pair can end the other, so the two are worked out together.
_RIVALS = {"likes": "dislikes", "dislikes": "likes", "lives_in": "address", "address": "lives_in"}
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_FAVORITE = "favorite_"
_CHANNELS = {
    "phone": re.compile("phone|call|ring|ruf|appel|llam|tel[eé]f|téléph|电话"),
    "text": re.compile("text|sms|短信"),
    "mail": re.compile("mail|courriel|correo|邮"),
}
_PLURAL = re.compile(r"(?<=[a-z]{3})(?:ies|e?s|e|y)$")


def topic_of(relation: str) -> str:
    if relation.startswith(_FAVORITE):
        return "likes"
    return max(relation, _RIVALS.get(relation, ""))


@dataclass(frozen=True, slots=True)
class Statement:
    """One time that something was said. With `valid_to == valid_from` it affirms nothing."""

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
    effect: str
    locality: frozenset[str]
    # The subject and the value as they were spelt.
    masked: Masked = field(compare=False)

    @property
    def topic(self) -> Topic:
        return self.subject, topic_of(self.relation)

    @property
    def affirms(self) -> bool:
        return self.valid_from < self.valid_to


@dataclass(slots=True)
class Span:
    """A fact: one value, from its first statement until something ends it."""

    statements: list[Statement]
    valid_to: float
    ended_by: Statement | None = None
    # Something said since makes a change likely.
    doubted: bool = False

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
    def confidence(self) -> float:
        return max(statement.confidence for statement in self.support) / (2 if self.doubted else 1)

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
        effect=body.effect,
        locality=frozenset(body.locality),
        masked=fact.masked,
    )


def resolve(statements: Iterable[Statement]) -> list[Span]:
    """The facts that one topic's statements make, oldest first."""
    # At one instant, what was stated outlasts what was inferred, and then the later arrival does.
    ordered = sorted(statements, key=lambda s: (s.valid_from, s.stated, s.order))
    single = {statement.relation for statement in ordered if statement.single}
    spans: list[Span] = []
    holding: dict[str, dict[str, Span]] = defaultdict(dict)  # by relation and value
    for said in ordered:
        own = holding[said.relation]
        same = own.get(said.value)
        if same and said.valid_from >= same.valid_to:
            same = None
        replaces = said.affirms and not same and said.relation in single and said.effect != "adds"
        moved = said.effect == "changes" or bool(
            replaces and own and said.relation == "lives_in" and said.locality
        )
        if other := _RIVALS.get(said.relation):
            _bear_on(holding[other], said, moved=moved)
        if said.relation == ("dislikes" if said.affirms else "likes"):
            for favorites in (held for name, held in holding.items() if name.startswith(_FAVORITE)):
                _end(favorites, [one for one in favorites if _gist(one) == _gist(said.value)], said)
        if said.effect == "doubts":
            for span in own.values():
                span.doubted |= span is not same
        elif said.effect == "clears" or replaces:
            _end(own, list(own), said)
        elif said.effect == "ends":
            _end(own, [value for value, span in own.items() if _names(said, span.first)], said)
        elif same:
            same.statements.append(said)
            same.valid_to, same.doubted = said.valid_to, False
        if said.affirms and not same:
            own[said.value] = Span([said], said.valid_to)
            spans.append(own[said.value])
    return spans


def _end(holding: dict[str, Span], values: list[str], said: Statement) -> None:
    for span in map(holding.pop, values):
        if said.valid_from < span.valid_to:
            span.valid_to, span.ended_by = said.valid_from, said


def _bear_on(rivals: dict[str, Span], said: Statement, *, moved: bool) -> None:
    """What a statement does to the facts of the other relation in its topic."""
    if topic_of(said.relation) == "likes":
        if said.affirms:
            _end(rivals, [value for value in rivals if _gist(value) == _gist(said.value)], said)
        return
    for value, span in list(rivals.items()):
        first = span.first
        agree = not said.locality.isdisjoint(first.locality)
        address = said if said.relation == "address" else first
        if said.sources == first.sources or first.effect == "adds":
            continue
        if said.effect == "doubts":
            span.doubted |= not agree
        elif said.effect == "clears":
            # "We don't live there any more" is said of an address as often as of a town.
            _end(rivals, [value] * (address is first), said)
        elif said.effect == "ends":
            _end(rivals, [value] * (agree and address is first), said)
        elif moved and not agree:
            # Where the two cannot be compared, they may well tell of the same move.
            comparable = said.locality and first.locality
            if comparable or (address is first and first.effect != "changes"):
                _end(rivals, [value], said)
            else:
                span.doubted = True


def _names(ending: Statement, fact: Statement) -> bool:
    """ "I quit Acme" ends "Acme Corp". An allergy ends only by its full name."""
    one, other = _gist(ending.value), _gist(fact.value)
    if one == other or ending.relation == "allergic_to":
        return one == other
    if ending.relation == "contact_preference":
        return any(
            way.search(ending.value) and way.search(fact.value) for way in _CHANNELS.values()
        )
    # The guard may have masked a name in one message and not in the other.
    return _nested(one, other) or _nested(ending.locality, fact.locality)


def _nested(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one and other) and (one <= other or other <= one)


def _gist(value: str) -> frozenset[str]:
    """Its words, without articles or plurals. A Chinese character counts as a word."""
    words = _WORD.findall(value.lstrip("吃喝看听玩打"))
    return frozenset(_PLURAL.sub("", word) for word in words if word not in ("the", "a", "an"))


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
